import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { trustedDirectories } from "../../config/trust.ts";
import { parseYaml, yesOrNo } from "../../config/yaml-file.ts";
import { readBytes, realPath } from "../../platform/files.ts";
import { isUnder, isUnderAny } from "../../policy/paths.ts";
import { slashCommand, titleOf } from "../../protocol/messages.ts";
import type { CommandInfo } from "../../protocol/records.ts";
import { formatOf } from "../../tools/files/format.ts";
import { regularFileSize } from "../../tools/files/path.ts";
import { decodeFile } from "../../tools/output/text.ts";
import { locatePath } from "../gate/judge.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { entriesOf } from "./list-files.ts";

const MAX_FILE_BYTES = 100_000;
export const MAX_PER_FOLDER = 200;
const MAX_DESCRIPTION_LENGTH = 1_024;

const FRONT_MATTER = /^\s*?---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/;
/** Values to quote before parsing, since people write `description: Deploy: the app` and mean plain text. */
const ONE_LINE_TEXT = /^(description|argument-hint):[ \t]+(?!["'|>])(.*\S)(?![^\n]*\n[ \t]+\S)[ \t]*$/gm;

/** Unknown keys are ignored, since files that were written for other tools have their own. */
const FrontMatter = z.object({
  description: z.string().optional(),
  "argument-hint": z.string().optional(),
  "disable-model-invocation": yesOrNo.optional(),
});

/** A custom command or a skill: Markdown, with front matter if it likes. */
export interface Definition extends CommandInfo {
  file: string;
  body: string;
  /** It is the project's, so each file is read through the gate. */
  gated: boolean;
  /** Only a person may invoke it, so the model is not told of it. */
  forPeopleOnly?: boolean;
  /** Why it can't be used. */
  problem?: string;
}

/** A definition's name, and its file relative to the folder of its kind. */
export interface Located {
  name: string;
  file: string;
}

/** The project's definitions and the machine's, in that order of precedence. `locate` says what a folder defines. */
export function findDefinitions(
  kind: "commands" | "skills",
  gate: PathGate,
  locate: (folder: string) => Located[],
): Definition[] {
  const folders = [
    ...projectDirectories(gate).map((directory) => ({
      folder: join(directory, ".farhand", kind),
      gated: true,
    })),
    { folder: gate.machine.paths[kind], gated: false },
  ];
  const found = folders.flatMap(({ folder, gated }) =>
    locate(folder).flatMap((located) => {
      const name = slashCommand(`/${located.name.normalize().replaceAll(" ", "-")}`)?.name;
      return name ? (define(name, join(folder, located.file), gated, gate) ?? []) : [];
    }),
  );
  return found.filter(({ name }, at) => found.findIndex((other) => other.name === name) === at);
}

/** Gives `undefined` for a file that is missing, or that the caller may not read. */
function readDefinitionFile(file: string, gated: boolean, gate: PathGate): string | undefined {
  const access = locatePath("read", file, "/");
  if (gated && !gate.allows(access)) return undefined;
  if ((regularFileSize(access.path) ?? 0) > MAX_FILE_BYTES)
    throw new FarhandError("too_large", `${file} is over 100 kB.`);
  const bytes = readBytes(access.path);
  if (!bytes) return undefined;
  const format = formatOf(bytes, file);
  if (format.type !== "text") throw new FarhandError("invalid", `${file} is ${format.description}`);
  const { text, lossy } = decodeFile(bytes);
  if (lossy)
    throw new FarhandError(
      "config",
      `${file} is not UTF-8, so some of its letters can't be read. Save it as UTF-8.`,
    );
  return text;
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
    const [firstLine = ""] = body.replace(/^#+\s*/, "").split("\n", 1);
    const description = described || titleOf(firstLine);
    const forPeopleOnly = front["disable-model-invocation"] ?? false;
    return { name, description, hint: front["argument-hint"], file, body, gated, forPeopleOnly };
  } catch (error) {
    const problem = messageOf(error);
    return { name, description: problem, problem, file, body: "", gated };
  }
}

/** The skills that a person can invoke. */
export function everySkill(gate: PathGate): Definition[] {
  return findDefinitions("skills", gate, (folder) =>
    entriesOf(folder)
      .slice(0, MAX_PER_FOLDER)
      .flatMap((entry) => (entry.isFile() ? [] : { name: entry.name, file: join(entry.name, "SKILL.md") })),
  );
}

/** The skills that the model may be told of. */
export function forModel(skills: Definition[]): Definition[] {
  return skills.filter(({ forPeopleOnly }) => !forPeopleOnly);
}

export function skillText({ name, body, file, gated }: Definition): string {
  const where = gated
    ? `Its files are in ${dirname(file)}.`
    : "Read the files that it names with the skill tool.";
  return `The skill "${name}". ${where}\n\n${body}`;
}

export function loadSkill(gate: PathGate, name: string, file?: string): string {
  const skills = everySkill(gate);
  const skill = skills.find((known) => known.name === name.toLowerCase());
  if (!skill) {
    const names = forModel(skills).map((known) => known.name);
    const listed = names.join(", ") || "none";
    throw new FarhandError("not_found", `There is no skill "${name}". The skills are: ${listed}.`);
  }
  if (skill.problem) throw new FarhandError("config", skill.problem);
  const folder = realPath(dirname(skill.file));
  const path = realPath(resolve(folder, file ?? skill.file));
  // The skill's other files stay readable, since the model needs them once a person has invoked it.
  if (skill.forPeopleOnly && path === realPath(skill.file))
    throw new FarhandError(
      "denied",
      `The skill "${name}" is for people only. They start it with /${skill.name}.`,
    );
  if (file === undefined) return skillText(skill);
  const text = isUnder(path, folder) ? readDefinitionFile(path, skill.gated, gate) : undefined;
  if (text === undefined)
    throw new FarhandError("not_found", `The skill "${name}" has no file ${file} that may be read.`);
  return text;
}
