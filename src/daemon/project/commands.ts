import { nearestWord } from "../../platform/spelling.ts";
import { FarhandError } from "../../protocol/errors.ts";
import { slashCommand } from "../../protocol/messages.ts";
import type { CommandInfo } from "../../protocol/records.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { BUILT_INS, type Command, type Invocation } from "./built-ins.ts";
import { type Definition, findDefinitions } from "./definitions.ts";
import { findSkills, skillText } from "./skills.ts";

const PLACEHOLDER = /\$(ARGUMENTS\b|[1-9](?!\d))/g;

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
  const custom = findDefinitions("commands", gate, ({ name: file }) =>
    /\.md$/i.test(file) ? { name: file.slice(0, -3), file } : undefined,
  );
  const all = [
    ...BUILT_INS,
    ...custom.map((definition) => commandFor(definition, (argument) => fill(definition.body, argument))),
    ...findSkills(gate).map((skill) =>
      commandFor(skill, (argument) => `${skillText(skill)}\n\n${argument || "Use this skill now."}`),
    ),
  ];
  return all.filter(({ name }, at) => all.findIndex((other) => other.name === name) === at);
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

/** One pass and no shell, so an argument is only ever text. With no place marked for it, it goes at the end. */
function fill(template: string, argument: string): string {
  const words = [...argument.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
  if (!template.match(PLACEHOLDER)) return `${template}\n\n${argument}`.trim();
  return template.replace(PLACEHOLDER, (_mark, which) =>
    which === "ARGUMENTS" ? argument : (words[which - 1] ?? ""),
  );
}
