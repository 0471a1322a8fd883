import { join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { nearestWord } from "../../base/spelling.ts";
import type { BuiltInName, MessageTerms } from "../../protocol/events.ts";
import { slashCommand } from "../../protocol/messages.ts";
import type { CommandInfo } from "../../protocol/records.ts";
import type { PathGate } from "../gate/path-gate.ts";
import {
  type Definition,
  everySkill,
  findDefinitions,
  type Located,
  MAX_PER_FOLDER,
  skillText,
} from "./definitions.ts";
import { entriesOf } from "./list-files.ts";
import { fillTemplate } from "./template.ts";

/** The most folders of commands that are read, since one may hold a loop of links. */
const MAX_FOLDERS = 50;

export interface Invocation {
  /** What the model reads. Absent: nothing, because the machine does the work. */
  prompt?: string;
  builtIn?: MessageTerms["builtIn"];
}

type Command = CommandInfo & { invoke(argument: string): Invocation };

const INIT = `Write AGENTS.md in the working directory, or improve the one that is there. It is read at the start of every
session, so keep it under 60 lines. Look first at the README, the build files, the CI and a few sources. Say what the project is,
how to build, test and lint it (one test too), how it is laid out, and which conventions a newcomer would get wrong.
If there is a CLAUDE.md, carry over what still holds, since AGENTS.md is read in its place.
Include only what you have seen, and no secrets.`;

const REVIEW = `Read the code around each change. Report bugs, security holes and missing tests, the worst first, each with its
file and line and how it would show. Leave out matters of taste, and say so if you find nothing.
This turn is read-only: change nothing, and propose no plan.`;

const BUILT_INS: Command[] = [
  { ...machineCommand("compact", "Summarise the conversation to free context"), hint: "[what to keep]" },
  machineCommand("undo", "Take back the last turn's file changes"),
  machineCommand("redo", "Put back what /undo took"),
  {
    name: "review",
    description: "Review uncommitted changes or a branch, read-only",
    hint: "[branch]",
    invoke: (argument) => ({
      builtIn: { name: "review", argument },
      prompt: `${changesToReview(argument)}\n${REVIEW}`,
    }),
  },
  {
    name: "init",
    description: "Write AGENTS.md for this project",
    invoke: (argument) => ({ prompt: `${INIT}\n\n${argument}`.trim() }),
  },
];

/** A command that the machine carries out itself, with no prompt. */
function machineCommand(name: BuiltInName, description: string): Command {
  return { name, description, invoke: (argument) => ({ builtIn: { name, argument } }) };
}

export function listCommands(gate: PathGate): CommandInfo[] {
  return commandsOf(gate).map(({ name, description, hint }) => ({ name, description, hint }));
}

/** Runs a /command's template. Undefined: the text is no command, as in "/tmp is full". */
export function invokeCommand(text: string, gate: PathGate): Invocation | undefined {
  const typed = slashCommand(text);
  if (!typed) return undefined;
  const commands = commandsOf(gate);
  const command = commands.find(({ name }) => name === typed.name);
  if (command) return command.invoke(typed.argument);
  const names = commands.map(({ name }) => name);
  const near = nearestWord(typed.name, names, 1);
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

function changesToReview(branch: string): string {
  if (!branch)
    return "Review the uncommitted changes, new files too. Start with `git status --short` and `git diff HEAD`.";
  // Neither the shell nor git may take the name for anything but a name.
  const name = branch.startsWith("-") ? `heads/${branch}` : branch;
  const diff = (range: string) => `git diff '${range.replaceAll("'", "'\\''")}'`;
  return `Review what a branch adds: ${diff(`HEAD...${name}`)}
If that is empty, it is the base of the current branch, so review this: ${diff(`${name}...HEAD`)}`;
}
