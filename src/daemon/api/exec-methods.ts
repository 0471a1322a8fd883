import { type Failure, FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Params } from "../../protocol/methods.ts";
import { EXEC_LANES, type ExecProgress } from "../../protocol/processes.ts";
import type { Source } from "../../protocol/stream.ts";
import { recordSource } from "../../protocol/stream-records.ts";
import { askedBy } from "../audit/entries.ts";
import { acceptStream, NO_FILES, type Principal, situationOf } from "../auth/principal.ts";
import { admitRepeat, admitTerminal, admitWork } from "../gate/admission.ts";
import { judge } from "../gate/judge.ts";
import type { Exec, Execs } from "../processes/execs.ts";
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
  const { machine, access, store, sessions, subscriptions, execs, shells, processes, audit } = deps;

  function start(params: Params<"exec.run">, principal: Principal): void {
    const { session, command, unconfined, input, shell, mode, timeout } = params;
    const receipt = { caller: principal.person.id, id: session, subject: `command ${sha256(command)}` };
    if (store.recall(receipt) !== undefined) return;
    admitRepeat(machine, params.age);
    if (command.length > LIMITS.commandBytes)
      throw new FarhandError("too_large", "A command can be 120 kB at most.");
    if (shell !== undefined) {
      admitTerminal(machine, principal);
      processes.tie(shells.find(shell, principal.person.id).process, principal.lease);
    }
    const row = access.open({ session, kind: "exec", mode }, principal);
    if (isChat(row) || row.head > 1) throw new FarhandError("conflict", `${session} has been used already.`);
    const typed = params.typed === true && !principal.via && !principal.unattended && shell === undefined;
    const wanted = params.limit ?? (typed ? undefined : LIMITS.fleetOutputBytes);
    const limit = wanted === undefined ? undefined : Math.min(wanted, LIMITS.savedOutputBytes);
    const exec = { typed, unconfined, input, shell, limit };
    sessions.accept(row, { id: "exec", text: command, principal, timeout, exec }, receipt);
  }

  /** A record for each change of the open cards, and a last one for the command's end. */
  function progressOf(
    { session, cards = [], output }: Params<"exec.run">,
    principal: Principal,
    exec: Exec,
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
        if (!over) return { cards: open, ended };
        const end = endOf(events, machine.hostname(), () => exec.kept);
        const excerpt = output === "excerpt" && (await exec.excerpt(end.printed));
        return { cards: open, ended, end: { ...end, ...excerpt } };
      }
      return undefined;
    });
  }

  return {
    "exec.run"(params, principal) {
      // The stream comes first, so that no call fails once its command has been taken.
      const stream = acceptStream(principal, params.stream);
      try {
        start(params, principal);
        const row = access.find(params.session, principal);
        const exec = execs.of(row.id);
        const admit = () => admitWork(machine, principal, { session: row.id });
        exec.serve(stream, admit, {
          limit: params.output ? 0 : params.limit,
          // A hub that asks for an excerpt only says that there is input. Its run's caller brings that.
          feeds: params.input === "data" && params.output !== "excerpt",
        });
        if (isOver(row)) exec.endTurn();
        stream.serve(stream.send(EXEC_LANES.progress, progressOf(params, principal, exec)));
      } catch (error) {
        stream.close(error);
        throw error;
      }
      return {};
    },

    async "exec.judge"({ commands, mode }, principal) {
      await machine.probe();
      const situation = situationOf(principal, {
        ...admitWork(machine, principal, { mode }, audit),
        ownFiles: NO_FILES,
      });
      for (const command of commands) {
        const tool = "execute_command";
        const call = { tool, accesses: [{ kind: "command", command } as const], typed: true };
        const { decision, source, reason } = (await judge(call, situation, machine.policy())).decision;
        if (decision !== "deny") continue;
        audit.append({ ...askedBy(principal), tool, command, decision, source, reason });
        const title = titleOf(machine.masker.maskCommand(command));
        throw new FarhandError("denied", `"${title}" would be refused. ${machine.masker.mask(reason)}`);
      }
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
  const { exit_code = null, confinement, note, digest, printed = kept() } = call ?? {};
  if (exit_code !== null) return { effect: "done", exit_code, confinement, note, digest, printed };
  const failure = events.findLast((event) => event.type === "error");
  const interrupted = events.some((event) => event.type === "done" && event.status === "interrupted");
  const approval = events.findLast((event) => event.type === "card" && event.kind === "approval");
  const answer = events.findLast((event) => event.type === "card_end" && event.id === Object(approval).id);
  const isUntouched =
    !events.some(({ type }) => type === "tool_start") || Object(answer).outcome === "cancelled";
  const neverStarted = interrupted && isUntouched;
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
  const error = errors.find((error) => !!error);
  return {
    effect: isUntouched || call?.status === "denied" ? "none" : "maybe",
    stopped: !error || undefined,
    exit_code,
    confinement,
    note,
    digest,
    printed,
    refused: call?.status === "denied" || neverStarted || undefined,
    error: error ?? { kind: "conflict", message: "It was stopped." },
  };
}
