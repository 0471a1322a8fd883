import { type Failure, FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params, Result } from "../../protocol/methods.ts";
import type { Leases } from "../auth/leases.ts";
import type { Principal } from "../auth/principal.ts";
import { admitTerminal } from "../gate/admission.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { readOutput } from "../processes/exec-output.ts";
import type { Shells } from "../processes/shells.ts";
import type { ActiveSessions } from "../sessions/active-sessions.ts";
import type { Subscriptions } from "../sessions/subscriptions.ts";
import { isChat } from "../store/session-row.ts";
import type { SessionStore } from "../store/store.ts";
import { filesOf } from "../store/store.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

type Progress = Result<"exec.run">;

interface Dependencies {
  machine: ThisMachine;
  access: SessionAccess;
  store: SessionStore;
  sessions: ActiveSessions;
  subscriptions: Subscriptions;
  shells: Shells;
  leases: Leases;
}

/** A command is a session of one turn, which gives it the gate, cards, a deadline and recovery. */
export function execMethods(deps: Dependencies): Methods<"exec.run"> {
  const { machine, access, store, sessions, subscriptions, shells, leases } = deps;

  function start(
    { session, command, typed, unconfined, shell, mode, timeout, limit }: Params<"exec.run">,
    principal: Principal,
  ): void {
    const receipt = { caller: principal.person.id, id: session, subject: `command ${sha256(command)}` };
    if (store.recall(receipt) !== undefined) return;
    if (command.length > LIMITS.commandBytes)
      throw new FarhandError("too_large", "A command can be 120 kB at most.");
    if (shell !== undefined) {
      admitTerminal(machine, principal);
      const { pty } = shells.find(shell, principal.person.id);
      leases.tie(pty, pty.exited, principal.lease);
    }
    const row = access.open({ session, kind: "exec", mode }, principal);
    if (isChat(row) || row.head > 1) throw new FarhandError("conflict", `${session} has been used already.`);
    const exec = {
      typed: typed === true && !principal.via && shell === undefined,
      unconfined,
      shell,
      streamed: limit === undefined,
    };
    sessions.accept(row, { id: "exec", text: command, principal, timeout, exec }, receipt);
  }

  function progress(
    { session, read, cards: known, limit }: Params<"exec.run">,
    principal: Principal,
  ): Progress {
    const row = access.find(session, principal);
    const over = row.turn_seq === null && row.queued === 0;
    const events = over || known.length > 0 ? store.read(session) : [];
    const folder = filesOf(session, machine.paths);
    // A caller who wants the output whole gets none before the end, since the command may yet start again.
    const wanted = over || limit === undefined ? limit : 0;
    const [stdout, stderr] = [
      readOutput(folder, "stdout", read.stdout, wanted),
      readOutput(folder, "stderr", read.stderr, wanted),
    ];
    const truncated = stdout.truncated || stderr.truncated || undefined;
    return {
      stdout: stdout.base64,
      stderr: stderr.base64,
      cards: sessions.find(session)?.cards.all ?? [],
      ended: events.filter((event) => event.type === "card_end").filter(({ id }) => known.includes(id)),
      end:
        over && !stdout.more && !stderr.more
          ? { ...endOf(events, machine.hostname()), truncated }
          : undefined,
    };
  }

  return {
    async "exec.run"(params, principal) {
      start(params, principal);
      const { session, cards: known, limit } = params;
      const deadline = performance.now() + LIMITS.heartbeatMs;
      for (;;) {
        const row = access.find(session, principal);
        const cards = sessions.find(session)?.cards.all.map(({ id }) => id) ?? [];
        const due = row.turn_seq === null || cards.join() !== known.join() || performance.now() >= deadline;
        // A caller who set a limit wants the output whole, and isn't woken for each piece.
        const now = due || limit === undefined ? progress(params, principal) : undefined;
        if (now && (due || now.stdout || now.stderr)) return now;
        await subscriptions.nextChange(session, deadline - performance.now());
      }
    },
  };
}

function endOf(events: LoggedEvent[], hostname: string): NonNullable<Progress["end"]> {
  const call = events.findLast((event) => event.type === "tool_end");
  const { exit_code = null, confinement, note } = call ?? {};
  if (exit_code !== null) return { exit_code, confinement, note };
  const failure = events.findLast((event) => event.type === "error");
  const interrupted = events.some((event) => event.type === "done" && event.status === "interrupted");
  const errors: (Failure | false | undefined)[] = [
    failure && { kind: failure.kind, message: failure.message },
    interrupted && {
      kind: "lost",
      message: `The daemon on ${hostname} stopped during the command, so its outcome is unknown.`,
    },
    call?.status === "denied" && { kind: "denied", message: call.output },
    call?.status === "error" && { kind: "invalid", message: call.output },
  ];
  return {
    exit_code,
    confinement,
    refused: call?.status === "denied" || undefined,
    error: errors.find((error) => !!error) ?? { kind: "conflict", message: "It was stopped." },
  };
}
