import { runTurn, runTyped } from "../agent/loop.ts";
import { systemPrompt } from "../agent/prompt.ts";
import type { Tool } from "../agent/tool.ts";
import { realPath } from "../platform/real-path.ts";
import { leastOf } from "../policy/limits.ts";
import { typedCommand } from "../protocol/messages.ts";
import type { Mode } from "../protocol/modes.ts";
import type { AuditLog } from "./audit/log.ts";
import { chooseModel } from "./choose-model.ts";
import { admitWork } from "./gate/admission.ts";
import { type Standing, TurnGate } from "./gate/gate.ts";
import type { ThisMachine } from "./machine.ts";
import { promptFacts } from "./prompt-facts.ts";
import type { TurnRunner } from "./sessions/active-sessions.ts";
import { filesOf } from "./sessions/files.ts";
import type { SessionLog } from "./sessions/log.ts";
import type { Message } from "./sessions/turn-queue.ts";

/** Gives the agent loop this machine's model, tools and gate. */
export function turnRunner(machine: ThisMachine, tools: readonly Tool[], audit: AuditLog): TurnRunner {
  return {
    admit({ id, directory, mode: sessionMode }, message) {
      const asked = { session: id, directory, mode: message.terms.mode ?? sessionMode };
      const { mode, lowered } = admitWork(machine, writerOf(message), asked, audit);
      return { mode, lowered };
    },

    async run(session, { message, signal, joined, takeQueued }) {
      const { row, log } = session;
      const standing: Standing = () => ({
        ...leastOf(writerOf(message), ...joined.map(writerOf)),
        mode: currentMode(log),
        directory: realPath(row.directory),
        ownFiles: realPath(filesOf(row.id, machine.paths)),
      });
      const bench = {
        tools,
        journal: log,
        signal,
        gate: new TurnGate({ machine, session, signal }, standing, audit),
      };
      const command = typedCommand(message.text);
      if (command !== undefined) return runTyped(command, bench);
      const system = systemPrompt(promptFacts(machine, standing()));
      const model = () => chooseModel(machine, log.summary().model);
      return runTurn({ ...bench, session: row.id, system, takeQueued, model });
    },
  };
}

function writerOf({ author: person, terms: { role, approver } }: Message) {
  return { person, role, approver };
}

/** The mode that the running turn was last given. One that was lowered stays lowered, as its windows show it. */
function currentMode(log: SessionLog): Mode {
  const latest = log
    .history()
    .findLast((event) => event.type === "turn" || (event.type === "settings" && event.mode));
  return (latest && "mode" in latest && latest.mode) || "plan";
}
