import type { CallContext } from "../../agent/tool-calls.ts";
import { FarhandError } from "../../base/errors.ts";
import { realPath } from "../../platform/files.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { AuditLog } from "../audit/log.ts";
import type { Leases } from "../auth/leases.ts";
import type { Place } from "../auth/principal.ts";
import { admitWork } from "../gate/admission.ts";
import { TurnGate } from "../gate/gate.ts";
import { PathGate } from "../gate/path-gate.ts";
import type { TurnScope } from "../gate/tool-context.ts";
import type { ActiveSession, TurnRunner } from "../sessions/active-sessions.ts";
import { type EngineName, engineOf, type Message, type RunningTurn } from "../sessions/turn-queue.ts";
import type { LocalSessionVisibility } from "../sessions/visibility.ts";
import type { SessionLog } from "../store/log.ts";
import { filesOf } from "../store/store.ts";
import type { CommandTurns } from "./command-turns.ts";

/** Carries out the turns of one kind of message. The queue has started the turn, and records how it ends. */
export interface Engine {
  /** The mode that a message's turn runs in, whatever the session's is. Undefined: it follows the session's. */
  fixedMode?(message: Message): Mode | undefined;
  /** Resolves when the turn is done, and throws if it failed or was stopped. */
  run(turn: Turn): Promise<void>;
}

/** All that an engine is given. It reaches the machine only through the two gates. */
export interface Turn extends TurnScope {
  /** The log to write to, and the gate that tool calls must pass. */
  callContext: Omit<CallContext, "tools">;
  /** A gate for the files that the engine reads or writes itself. */
  pathGate(): PathGate;
}

interface Dependencies {
  visibility: LocalSessionVisibility;
  audit: AuditLog;
  leases: Leases;
  commands: CommandTurns;
}

/** Does what every turn needs whichever engine runs it: admission, authority, leases and the gates. */
export function turnRunner(
  engines: Record<EngineName, Engine>,
  { visibility, audit, leases, commands }: Dependencies,
): TurnRunner {
  const fixedMode = (message: Message) =>
    message.principal.unattended ? "plan" : engines[engineOf(message)].fixedMode?.(message);

  function turnFor(session: ActiveSession, running: RunningTurn): Turn {
    const { row, log } = session;
    const { message, signal, principal } = running;
    const machine = visibility.machineFor(row, () => principal().person.id);
    const place = (): Place => ({
      mode: fixedMode(message) ?? currentMode(log),
      directory: realPath(row.directory),
      ownFiles: realPath(filesOf(row.id, machine.paths)),
    });
    const scope = { ...running, session, machine, place };
    return {
      ...scope,
      callContext: { journal: log, signal, gate: new TurnGate(scope, audit, leases) },
      pathGate: () => new PathGate(machine, audit, principal(), place(), row.id),
    };
  }

  return {
    admit(row, message) {
      const { principal } = message;
      const refusal = leases.refusalOf(principal);
      if (refusal) throw FarhandError.from(refusal);
      const fixed = fixedMode(message);
      const asked = { session: row.id, directory: row.directory, mode: fixed ?? message.mode ?? row.mode };
      const machine = visibility.machineFor(row, () => principal.person.id);
      const { mode, lowered } = admitWork(machine, principal, asked, audit);
      return { mode, lowered, once: fixed && true };
    },

    async run(session, running) {
      const earlier = commands.commandsOf(session.row.id);
      try {
        if (running.outlived) return await commands.finish(session, running);
        // An idle session holds no leases, so the hub has not been asked about those behind its answers of "always".
        if (leases.ofAnswers(session.log.history()).length > 0) {
          await leases.refresh(running.signal);
          running.signal.throwIfAborted();
        }
        await engines[engineOf(running.message)].run(turnFor(session, running));
      } finally {
        commands.endTurn(session, earlier);
      }
    },

    survivors: (session) => commands.survivors(session),
  };
}

/** The mode that the running turn was last given. A lowered mode stays lowered, since that is what its clients show. */
function currentMode(log: SessionLog): Mode {
  const latest = log
    .history()
    .findLast((event) => event.type === "turn" || (event.type === "settings" && event.mode));
  return (latest && "mode" in latest && latest.mode) || "plan";
}
