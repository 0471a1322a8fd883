import { dirname, join, resolve } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { realPath } from "../../platform/files.ts";
import { isUnder } from "../../policy/paths.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { type Definition, findDefinitions, MAX_PER_FOLDER, readDefinitionFile } from "./definitions.ts";
import { entriesOf } from "./list-files.ts";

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
    const names =
      forModel(skills)
        .map((known) => known.name)
        .join(", ") || "none";
    throw new FarhandError("not_found", `There is no skill "${name}". The skills are: ${names}.`);
  }
  if (skill.problem) throw new FarhandError("config", skill.problem);
  const folder = realPath(dirname(skill.file));
  const path = realPath(resolve(folder, file ?? skill.file));
  // Its other files stay open, since the model needs them once a person has invoked it.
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
