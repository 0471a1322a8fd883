import { runTurn, runTyped } from "../agent/loop.ts";
import { systemPrompt } from "../agent/prompt.ts";
import type { Tool } from "../agent/tool.ts";
import { realPath } from "../platform/real-path.ts";
import { lowestRole } from "../policy/limits.ts";
import type { Situation } from "../policy/types.ts";
import { typedCommand } from "../protocol/messages.ts";
import { chooseModel } from "./choose-model.ts";
import { admitWork } from "./gate/admission.ts";
import { TurnGate } from "./gate/gate.ts";
import type { ThisMachine } from "./machine.ts";
import { promptFacts } from "./prompt-facts.ts";
import type { TurnRunner } from "./sessions/active-sessions.ts";
import { filesOf } from "./sessions/files.ts";

/** Gives the agent loop this machine's model, tools and gate. */
export function turnRunner(machine: ThisMachine, tools: readonly Tool[]): TurnRunner {
  return {
    admit({ directory, mode: sessionMode }, { terms }) {
      const { mode, lowered } = admitWork(machine, terms.role, {
        directory,
        mode: terms.mode ?? sessionMode,
      });
      return { mode, lowered };
    },

    async run(session, { message, signal, roles, takeQueued }) {
      const { row, log } = session;
      const situation = (): Situation => ({
        role: lowestRole(roles),
        mode: message.terms.mode ?? row.mode,
        directory: realPath(row.directory),
        ownFiles: realPath(filesOf(row.id, machine.paths)),
      });
      const bench = { tools, journal: log, signal, gate: new TurnGate(machine, session, situation, signal) };
      const command = typedCommand(message.text);
      if (command !== undefined) return runTyped(command, bench);
      const system = systemPrompt(promptFacts(machine, situation()));
      return runTurn({ ...bench, session: row.id, system, takeQueued, model: () => chooseModel(machine) });
    },
  };
}
