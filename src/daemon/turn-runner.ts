import { runSingle, runTurn } from "../agent/loop.ts";
import { systemPrompt } from "../agent/prompt.ts";
import { realPath } from "../platform/real-path.ts";
import { leastOf } from "../policy/limits.ts";
import { typedCommand } from "../protocol/messages.ts";
import type { Mode } from "../protocol/modes.ts";
import { toolbox } from "../tools/toolbox.ts";
import { chooseModel, contextTokens } from "./choose-model.ts";
import { execTool, keystrokesTool } from "./exec/tools.ts";
import { TurnFleet } from "./fleet/turn-fleet.ts";
import { admitWork } from "./gate/admission.ts";
import { type Standing, TurnGate } from "./gate/gate.ts";
import type { DaemonParts } from "./methods.ts";

import { promptFacts } from "./prompt-facts.ts";
import type { TurnRunner } from "./sessions/active-sessions.ts";
import { filesOf } from "./sessions/files.ts";
import type { SessionLog } from "./sessions/log.ts";
import type { Message } from "./sessions/turn-queue.ts";

/** Gives the agent loop this machine's model, tools and gate. */
export function turnRunner(parts: Omit<DaemonParts, "sessions">): TurnRunner {
  const { machine, jobs, audit } = parts;
  return {
    admit({ id, directory, mode: sessionMode }, message) {
      const asked = { session: id, directory, mode: message.terms.mode ?? sessionMode };
      const { mode, lowered } = admitWork(machine, writerOf(message), asked, audit);
      return { mode, lowered };
    },

    async run(session, { message, signal, joined, takeQueued }) {
      const { row, log } = session;
      const writer = () => leastOf(writerOf(message), ...joined.map(writerOf));
      const standing: Standing = () => {
        const { person, role, approver, via } = writer();
        const place = {
          directory: realPath(row.directory),
          ownFiles: realPath(filesOf(row.id, machine.paths)),
        };
        return { person, role, approver, via, mode: currentMode(log), ...place };
      };
      const bench = {
        journal: log,
        signal,
        gate: new TurnGate({ machine, session, signal }, standing, audit),
      };
      const { exec } = message.terms;
      if (exec) {
        const { shell, typed, unconfined = false } = exec;
        const tool =
          shell === undefined ? execTool(parts, unconfined) : keystrokesTool(parts, shell, message.author.id);
        return runSingle(
          { tool: tool.name, input: { command: message.text }, typed },
          { ...bench, tools: [tool] },
        );
      }

      const targets = log.history().find((event) => event.type === "session")?.targets;
      const fleet = new TurnFleet(machine, () => writer().message, targets);
      const tools = toolbox(jobs, fleet, machine.config().search);
      const command = typedCommand(message.text);
      if (command !== undefined)
        return runSingle({ tool: "execute_command", input: { command }, typed: true }, { ...bench, tools });
      const facts = {
        ...promptFacts(machine, standing()),
        targets: targets?.map(({ hostname }) => hostname),
      };
      return runTurn({
        ...bench,
        tools,
        takeQueued,
        session: row.id,
        system: systemPrompt(facts),
        model: () => chooseModel(machine, log.summary().model),
        contextTokens: () => contextTokens(machine, log.summary().model),
      }).finally(() => fleet.close());
    },
  };
}

function writerOf(message: Message) {
  const { role, approver, via } = message.terms;
  return { message, person: message.author, role, approver, via };
}

/** The mode that the running turn was last given. One that was lowered stays lowered, as its windows show it. */
function currentMode(log: SessionLog): Mode {
  const latest = log
    .history()
    .findLast((event) => event.type === "turn" || (event.type === "settings" && event.mode));
  return (latest && "mode" in latest && latest.mode) || "plan";
}
