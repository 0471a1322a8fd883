import { type Failure, FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params, Result } from "../../protocol/methods.ts";
import { admitTerminal } from "../gate/admission.ts";
import type { Caller, DaemonParts, MachineMethods } from "../methods.ts";
import { filesOf } from "../sessions/files.ts";
import { findSession, openSession, writerTerms } from "../sessions/lookup.ts";
import { readOutput } from "./output.ts";

type Progress = Result<"exec.run">;

/** A command is a session of one turn, which gives it the gate, cards, a deadline and recovery. */
export function execMethods(parts: DaemonParts): Pick<MachineMethods, "exec.run"> {
  const { machine, store, sessions, subscriptions, shells, leases } = parts;

  function start(
    { session, command, typed, unconfined, shell, mode, timeout, limit }: Params<"exec.run">,
    caller: Caller,
  ): void {
    const receipt = { caller: caller.person.id, id: session, subject: `command ${sha256(command)}` };
    if (store.recall(receipt) !== undefined) return;
    if (command.length > LIMITS.commandBytes)
      throw new FarhandError("too_large", "A command can be 120 kB at most.");
    if (shell !== undefined) {
      admitTerminal(machine, caller);
      const { pty } = shells.find(shell, caller.person.id);
      leases.tie(pty, pty.exited, caller.lease);
    }
    const row = openSession(parts, { session, kind: "exec", mode }, caller);
    if (row.kind !== "exec" || row.head > 1)
      throw new FarhandError("conflict", `${session} has been used already.`);
    const exec = {
      typed: typed === true && !caller.via && shell === undefined,
      unconfined,
      shell,
      streamed: limit === undefined,
    };
    const message = {
      id: "exec",
      text: command,
      author: caller.person,
      terms: { ...writerTerms(caller), timeout, exec },
    };
    sessions.accept(row, message, receipt);
  }

  function progress({ session, read, cards: known, limit }: Params<"exec.run">, caller: Caller): Progress {
    const row = findSession(parts, session, caller);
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
      cards: sessions.find(session)?.cards.open ?? [],
      ended: events.filter((event) => event.type === "card_end").filter(({ id }) => known.includes(id)),
      end:
        over && !stdout.more && !stderr.more
          ? { ...endOf(events, machine.hostname()), truncated }
          : undefined,
    };
  }

  return {
    async "exec.run"(params, caller) {
      start(params, caller);
      const { session, cards: known, limit } = params;
      const deadline = performance.now() + LIMITS.heartbeatMs;
      for (;;) {
        const row = findSession(parts, session, caller);
        const cards = sessions.find(session)?.cards.open.map(({ id }) => id) ?? [];
        const due = row.turn_seq === null || cards.join() !== known.join() || performance.now() >= deadline;
        // A caller who set a limit wants the output whole, and isn't woken for each piece.
        const now = due || limit === undefined ? progress(params, caller) : undefined;
        if (now && (due || now.stdout || now.stderr)) return now;
        await subscriptions.change(session, deadline - performance.now());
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
