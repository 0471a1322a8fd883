import type { Dirent } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { readText } from "../../platform/files.ts";
import { trustedDirectories } from "../../platform/trust.ts";
import { parseYaml } from "../../platform/yaml-file.ts";
import { isUnderAny } from "../../policy/paths.ts";
import { FarhandError, messageOf } from "../../protocol/errors.ts";
import { slashCommand, titleOf } from "../../protocol/messages.ts";
import type { CommandInfo } from "../../protocol/records.ts";
import { regularFileSize } from "../../tools/files/path.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { locatePath } from "../gate/policy.ts";
import { entriesOf } from "./list-files.ts";

const MAX_FILE_BYTES = 100_000;
const MAX_PER_FOLDER = 200;
const MAX_DESCRIPTION_LENGTH = 1_024;

const FRONT_MATTER = /^\s*?---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/;
/** People write `description: Deploy: the app` and `argument-hint: [env] [tag]`, and mean the text. */
const ONE_LINE_TEXT = /^(description|argument-hint):[ \t]+(?!["'|>])(.*\S)(?![^\n]*\n[ \t]+\S)[ \t]*$/gm;

/** Files that were written for other tools have keys of their own. */
const FrontMatter = z.object({ description: z.string().optional(), "argument-hint": z.string().optional() });

/** A custom command or a skill: Markdown, with front matter if it likes. */
export interface Definition extends CommandInfo {
  file: string;
  body: string;
  /** It is the project's, so each file is read through the gate. */
  gated: boolean;
  /** Why it can't be used. */
  problem?: string;
}

/** `locate` says what an entry of a folder defines, if anything. The project's come first, and win. */
export function findDefinitions(
  kind: "commands" | "skills",
  gate: PathGate,
  locate: (entry: Dirent) => { name: string; file: string } | undefined,
): Definition[] {
  const folders = [
    ...projectDirectories(gate).map((directory) => ({
      folder: join(directory, ".farhand", kind),
      gated: true,
    })),
    { folder: gate.machine.paths[kind], gated: false },
  ];
  const found = folders.flatMap(({ folder, gated }) =>
    entriesOf(folder)
      .slice(0, MAX_PER_FOLDER)
      .flatMap((entry) => {
        const located = locate(entry);
        const name = slashCommand(`/${located?.name.replaceAll(" ", "-")}`)?.name;
        return located && name ? (define(name, join(folder, located.file), gated, gate) ?? []) : [];
      }),
  );
  return found.filter(({ name }, at) => found.findIndex((other) => other.name === name) === at);
}

/** Gives `undefined` for a file that is missing, or that the caller may not read. */
export function readDefinitionFile(file: string, gated: boolean, gate: PathGate): string | undefined {
  const access = locatePath("read", file, "/");
  if (gated && !gate.allows(access)) return undefined;
  if ((regularFileSize(access.path) ?? 0) > MAX_FILE_BYTES)
    throw new FarhandError("too_large", `${file} is over 100 kB.`);
  return readText(access.path)?.replace(/\r\n?/g, "\n");
}

/** The session's directory and those above it, as far as they are trusted. */
function projectDirectories({ machine, situation }: PathGate): string[] {
  const trusted = trustedDirectories(machine.paths);
  const directories: string[] = [];
  for (let at = situation.directory; isUnderAny(at, trusted) && !directories.includes(at); at = dirname(at))
    directories.push(at);
  return directories;
}

function define(name: string, file: string, gated: boolean, gate: PathGate): Definition | undefined {
  try {
    const text = readDefinitionFile(file, gated, gate);
    if (text === undefined) return undefined;
    const [head = "", yaml = ""] = FRONT_MATTER.exec(text) ?? [];
    const quoted = yaml.replace(ONE_LINE_TEXT, (_line, key, value) => `${key}: ${JSON.stringify(value)}`);
    // The blank line stands for the `---`, so that a mistake is reported on its own line.
    const front = parseYaml(file, `\n${quoted}`, FrontMatter);
    const body = text.slice(head.length).trim();
    if (!body) throw new FarhandError("config", `${file} has no instructions in it.`);
    const described = front.description
      ?.replace(/[\s\p{Cc}]+/gu, " ")
      .trim()
      .slice(0, MAX_DESCRIPTION_LENGTH);
    const description =
      described ||
      titleOf(
        body
          .replace(/^#+\s*/, "")
          .split("\n", 1)
          .join(""),
      );
    return { name, description, hint: front["argument-hint"], file, body, gated };
  } catch (error) {
    const problem = messageOf(error);
    return { name, description: problem, problem, file, body: "", gated };
  }
}
