import { spawn } from "node:child_process";
import { once } from "node:events";
import { fitsModel } from "../../agent/clip.ts";
import { FarhandError } from "../../protocol/errors.ts";
import { showNuls, withRemark } from "../text.ts";

const MAX_RESULTS = 500;
const MAX_ERROR_LENGTH = 2_000;
const SEARCH_SECONDS = 60;

export interface Search {
  args: string[];
  directory: string;
  signal: AbortSignal;
  /** Matches one record at the start of ripgrep's output. */
  record: RegExp;
  /** The line to show for a record, or `undefined` to leave it out. */
  show(record: RegExpExecArray): string | undefined;
}

/** Runs ripgrep until it ends or has found as much as a model can be given. It follows no links. */
export async function ripgrep({ args, directory, signal, record, show }: Search): Promise<string> {
  const { rgPath } = await import("@vscode/ripgrep");
  const child = spawn(rgPath, ["--no-config", "--no-messages", "--null", "--hidden", ...args], {
    cwd: directory,
    signal,
    timeout: SEARCH_SECONDS * 1000,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const lines: string[] = [];
  let unread = "";
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    complaint = (complaint + text).slice(0, MAX_ERROR_LENGTH);
  });
  child.stdout.setEncoding("utf8").on("data", (text) => {
    unread += text;
    for (let found = record.exec(unread); found && lines.length <= MAX_RESULTS; found = record.exec(unread)) {
      unread = unread.slice(found[0].length);
      const line = show(found);
      if (line !== undefined) lines.push(showNuls(line));
    }
    if (lines.length > MAX_RESULTS) child.kill();
  });
  const [code] = await once(child, "close");
  if (code === 2 && lines.length === 0 && complaint) throw new FarhandError("invalid", complaint.trim());

  let shown = lines.slice(0, MAX_RESULTS).sort(new Intl.Collator("en", { numeric: true }).compare);
  while (!fitsModel(shown.join("\n"))) shown = shown.slice(0, Math.floor(shown.length * 0.9));
  if (shown.length < lines.length) return withRemark(shown.join("\n"), "There are more. Narrow the search");
  if (child.killed) return withRemark(shown.join("\n"), `The search was stopped after ${SEARCH_SECONDS} s`);
  return shown.join("\n") || "Nothing found.";
}
