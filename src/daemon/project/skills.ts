import { dirname, join, resolve } from "node:path";
import { realPath } from "../../platform/real-path.ts";
import { isUnder } from "../../policy/paths.ts";
import { FarhandError } from "../../protocol/errors.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { type Definition, findDefinitions, readDefinitionFile } from "./definitions.ts";

export function findSkills(gate: PathGate): Definition[] {
  return findDefinitions("skills", gate, (entry) =>
    entry.isFile() ? undefined : { name: entry.name, file: join(entry.name, "SKILL.md") },
  );
}

export function skillText({ name, body, file, gated }: Definition): string {
  const where = gated
    ? `Its files are in ${dirname(file)}.`
    : "Read the files that it names with the skill tool.";
  return `The skill "${name}". ${where}\n\n${body}`;
}

export function loadSkill(gate: PathGate, name: string, file?: string): string {
  const skills = findSkills(gate);
  const skill = skills.find((known) => known.name === name.toLowerCase());
  if (!skill) {
    const names = skills.map((known) => known.name).join(", ") || "none";
    throw new FarhandError("not_found", `There is no skill "${name}". The skills are: ${names}.`);
  }
  if (skill.problem) throw new FarhandError("config", skill.problem);
  if (file === undefined) return skillText(skill);
  const folder = realPath(dirname(skill.file));
  const path = realPath(resolve(folder, file));
  const text = isUnder(path, folder) ? readDefinitionFile(path, skill.gated, gate) : undefined;
  if (text === undefined)
    throw new FarhandError("not_found", `The skill "${name}" has no file ${file} that may be read.`);
  return text;
}
