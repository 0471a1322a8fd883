import { shellWord } from "../../base/quoting.ts";
import { Hostname, LabelPart } from "../../protocol/records.ts";

/** What was typed for a new machine. Labels have spaces or commas between them. */
export interface Typed {
  name: string;
  labels: string;
}

function labelsIn(typed: string): string[] {
  return typed
    .replace(/\s*=\s*/g, "=")
    .split(/[\s,]+/)
    .filter(Boolean);
}

/** Why the hub would refuse each field. It is said here, since the line would fail only after it has installed. */
export function problemsOf({ name, labels }: Typed): Partial<Typed> {
  const isLabel = (parts: string[]) =>
    parts.length === 2 && parts.every((part) => LabelPart.safeParse(part).success);
  const bad = labelsIn(labels).find((label) => !isLabel(label.split("=")));
  const isName = name.trim() === "" || Hostname.safeParse(name.trim()).success;
  return {
    name: isName
      ? undefined
      : "Start with a letter or a digit, and use only those, dots, dashes and underscores.",
    labels: bad && `Write "${bad}" as key=value, each of letters, digits and . _ : / -`,
  };
}

/** A reusable key goes in a variable, since the server's other accounts can see a program's arguments. */
export function installLine(hub: string, key: string, { name, labels }: Typed, isReusable: boolean): string {
  const options = [
    isReusable ? [] : ["--key", key],
    name.trim() ? ["--name", name.trim()] : [],
    ...labelsIn(labels).map((label) => ["--label", label]),
  ];
  const script = new URL("install.sh", hub).href;
  const shell = isReusable ? `FARHAND_ENROL_KEY=${shellWord(key)} sh` : "sh";
  return [`curl -fsSL ${shellWord(script)} | ${shell} -s --`, ...options.flat().map(shellWord)].join(" ");
}
