import { join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { nearestWord } from "../../base/spelling.ts";
import { slashCommand } from "../../protocol/messages.ts";
import type { CommandInfo } from "../../protocol/records.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { BUILT_INS, type Command, type Invocation } from "./built-ins.ts";
import { type Definition, findDefinitions, type Located, MAX_PER_FOLDER } from "./definitions.ts";
import { entriesOf } from "./list-files.ts";
import { everySkill, skillText } from "./skills.ts";
import { fillTemplate } from "./template.ts";

/** A folder of commands may hold a loop of links. */
const MAX_FOLDERS = 50;

export function listCommands(gate: PathGate): CommandInfo[] {
  return commandsOf(gate).map(({ name, description, hint }) => ({ name, description, hint }));
}

/** Undefined: the text is no command, as in "/tmp is full". */
export function invokeCommand(text: string, gate: PathGate): Invocation | undefined {
  const typed = slashCommand(text);
  if (!typed) return undefined;
  const commands = commandsOf(gate);
  const command = commands.find(({ name }) => name === typed.name);
  if (command) return command.invoke(typed.argument);
  const near = nearestWord(
    typed.name,
    commands.map(({ name }) => name),
    1,
  );
  if (!near && typed.argument) return undefined;
  const advice = near ? `Did you mean /${near}?` : "A project's commands load only where it is trusted.";
  throw new FarhandError(
    "not_found",
    `There is no command /${typed.name}. ${advice} To send it as text, start with a space.`,
  );
}

function commandsOf(gate: PathGate): Command[] {
  const custom = findDefinitions("commands", gate, commandFilesIn);
  const all = [
    ...BUILT_INS,
    ...custom.map((definition) =>
      commandFor(definition, (argument) => fillTemplate(definition.body, argument)),
    ),
    ...everySkill(gate).map((skill) =>
      commandFor(skill, (argument) => `${skillText(skill)}\n\n${argument || "Use this skill now."}`),
    ),
  ];
  return all.filter(({ name }, at) => all.findIndex((other) => other.name === name) === at);
}

/** `db/backup.md` is the command `db:backup`. */
function commandFilesIn(top: string): Located[] {
  const found: Located[] = [];
  const folders = [""];
  for (const folder of folders) {
    for (const entry of entriesOf(join(top, folder)).slice(0, MAX_PER_FOLDER)) {
      const file = join(folder, entry.name);
      if (/\.md$/i.test(file)) found.push({ name: file.slice(0, -3).replaceAll("/", ":"), file });
      else if (!entry.isFile() && !entry.name.startsWith(".") && folders.length < MAX_FOLDERS)
        folders.push(file);
    }
  }
  return found;
}

function commandFor(definition: Definition, promptFor: (argument: string) => string): Command {
  return {
    ...definition,
    invoke(argument) {
      if (definition.problem) throw new FarhandError("config", definition.problem);
      const prompt = promptFor(argument);
      if (!prompt.trim()) throw new FarhandError("invalid", `/${definition.name} needs an argument.`);
      return { prompt };
    },
  };
}
