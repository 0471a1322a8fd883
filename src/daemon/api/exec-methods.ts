import { type Failure, FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods.ts";
import { EXEC_LANES, type ExecProgress } from "../../protocol/processes.ts";
import type { Source } from "../../protocol/stream.ts";
import { recordSource } from "../../protocol/stream-records.ts";
import { acceptStream, type Principal } from "../auth/principal.ts";
import { admitTerminal, admitWork } from "../gate/admission.ts";
import type { Execs } from "../processes/execs.ts";
import type { Processes } from "../processes/processes.ts";
import type { Shells } from "../processes/shells.ts";
import type { SessionServices } from "../sessions/services.ts";
import { isChat, type SessionRow } from "../store/session-row.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

interface Dependencies extends SessionServices {
  access: SessionAccess;
  execs: Execs;
  shells: Shells;
  processes: Processes;
}

/** A command is a session of one turn, which gives it the gate, cards, a deadline and recovery. */
export function execMethods(deps: Dependencies): Methods<"exec"> {
  const { machine, access, store, sessions, subscriptions, execs, shells, processes } = deps;

  function start(params: Params<"exec.run">, principal: Principal): void {
    const { session, command, unconfined, input, shell, mode, timeout } = params;
    const receipt = { caller: principal.person.id, id: session, subject: `command ${sha256(command)}` };
    if (store.recall(receipt) !== undefined) return;
    if (command.length > LIMITS.commandBytes)
      throw new FarhandError("too_large", "A command can be 120 kB at most.");
    if (shell !== undefined) {
      admitTerminal(machine, principal);
      processes.tie(shells.find(shell, principal.person.id).process, principal.lease);
    }
    const row = access.open({ session, kind: "exec", mode }, principal);
    if (isChat(row) || row.head > 1) throw new FarhandError("conflict", `${session} has been used already.`);
    const typed = params.typed === true && !principal.via && shell === undefined;
    const wanted = params.limit ?? (typed ? undefined : LIMITS.fleetOutputBytes);
    const limit = wanted === undefined ? undefined : Math.min(wanted, LIMITS.savedOutputBytes);
    const exec = { typed, unconfined, input, shell, limit };
    sessions.accept(row, { id: "exec", text: command, principal, timeout, exec }, receipt);
  }

  /** A record for each change of the open cards, and a last one for the command's end. */
  function progressOf(
    { session, cards = [] }: Params<"exec.run">,
    principal: Principal,
    kept: () => number[],
  ): Source {
    let known = cards;
    let told = false;
    return recordSource<ExecProgress>(async (signal) => {
      for (; !told; await subscriptions.nextChange(session, signal)) {
        const over = isOver(access.find(session, principal));
        const open = sessions.find(session)?.cards.all ?? [];
        if (!over && open.map(({ id }) => id).join() === known.join()) continue;
        const events = over || known.length > 0 ? store.read(session) : [];
        const ended = events
          .filter((event) => event.type === "card_end")
          .filter(({ id }) => known.includes(id));
        known = open.map(({ id }) => id);
        told = over;
        return { cards: open, ended, end: over ? endOf(events, machine.hostname(), kept) : undefined };
      }
      return undefined;
    });
  }

  return {
    "exec.run"(params, principal) {
      start(params, principal);
      const row = access.find(params.session, principal);
      const stream = acceptStream(principal, params.stream);
      const exec = execs.of(row.id);
      exec.serve(stream, () => admitWork(machine, principal, { session: row.id }), params.limit);
      if (isOver(row)) exec.endTurn();
      const progress = progressOf(params, principal, () => exec.kept);
      stream.serve(stream.send(EXEC_LANES.progress, progress));
      return {};
    },
  };
}

function isOver({ turn_seq, queued }: SessionRow): boolean {
  return turn_seq === null && queued === 0;
}

function endOf(
  events: LoggedEvent[],
  hostname: string,
  kept: () => number[],
): NonNullable<ExecProgress["end"]> {
  const call = events.findLast((event) => event.type === "tool_end");
  const { exit_code = null, confinement, note, printed = kept() } = call ?? {};
  if (exit_code !== null) return { exit_code, confinement, note, printed };
  const failure = events.findLast((event) => event.type === "error");
  const interrupted = events.some((event) => event.type === "done" && event.status === "interrupted");
  const approval = events.findLast((event) => event.type === "card" && event.kind === "approval");
  const answer = events.findLast((event) => event.type === "card_end" && event.id === Object(approval).id);
  const neverStarted = interrupted && (!call || Object(answer).outcome === "cancelled");
  const errors: (Failure | false | undefined)[] = [
    failure && { kind: failure.kind, message: failure.message },
    neverStarted && {
      kind: "offline",
      message: `The daemon on ${hostname} stopped before the command had started, so it did not run.`,
    },
    interrupted && {
      kind: "lost",
      message: `Farhand lost track of the command on ${hostname}, as in a reboot, so its outcome is unknown.`,
    },
    call?.status === "unknown" && { kind: "lost", message: call.output },
    call?.status === "denied" && { kind: "denied", message: call.output },
    call?.status === "error" && { kind: "invalid", message: call.output },
  ];
  return {
    exit_code,
    confinement,
    note,
    printed,
    refused: call?.status === "denied" || neverStarted || undefined,
    error: errors.find((error) => !!error) ?? { kind: "conflict", message: "It was stopped." },
  };
}
