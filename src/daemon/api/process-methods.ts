import { type Failure, FarhandError, isKind } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import { decide } from "../../policy/decide/decide.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params, Result } from "../../protocol/methods.ts";
import { askedBy } from "../audit/entries.ts";
import type { Leases } from "../auth/leases.ts";
import { NO_FILES, type Principal, situationOf } from "../auth/principal.ts";
import { admitTerminal, admitWork } from "../gate/admission.ts";
import { readOutput } from "../processes/exec-output.ts";
import type { Shells } from "../processes/shells.ts";
import type { Terminal } from "../processes/terminal.ts";
import type { Terminals } from "../processes/terminals.ts";
import type { SessionServices } from "../sessions/services.ts";
import { isChat, type SessionRow } from "../store/session-row.ts";
import { filesOf } from "../store/store.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

type Progress = Result<"exec.run">;

interface Dependencies extends SessionServices {
  access: SessionAccess;
  shells: Shells;
  terminals: Terminals;
  leases: Leases;
}

/** The methods that start and drive processes: single commands, agents' shells and people's terminals. */
export function processMethods(deps: Dependencies): Methods<"exec" | "shell" | "terminal"> {
  return { ...execMethods(deps), ...shellMethods(deps), ...terminalMethods(deps) };
}

/** A command is a session of one turn, which gives it the gate, cards, a deadline and recovery. */
function execMethods(deps: Dependencies): Methods<"exec"> {
  const { machine, access, store, sessions, subscriptions, shells, leases } = deps;

  function start(params: Params<"exec.run">, principal: Principal): void {
    const { session, command, typed, unconfined, shell, mode, timeout, limit } = params;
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

  function progress(row: SessionRow, { session, read, cards: known, limit }: Params<"exec.run">): Progress {
    const over = row.turn_seq === null && row.queued === 0;
    const events = over || known.length > 0 ? store.read(session) : [];
    const folder = filesOf(session, machine.paths);
    // A caller who wants the output whole gets none before the end, since the command may yet start again.
    const wanted = over || limit === undefined ? limit : 0;
    const stdout = readOutput(folder, "stdout", read.stdout, wanted);
    const stderr = readOutput(folder, "stderr", read.stderr, wanted);
    const complete = over && !stdout.more && !stderr.more;
    const truncated = stdout.truncated || stderr.truncated || undefined;
    return {
      stdout: stdout.base64,
      stderr: stderr.base64,
      cards: sessions.find(session)?.cards.all ?? [],
      ended: events.filter((event) => event.type === "card_end").filter(({ id }) => known.includes(id)),
      end: complete ? { ...endOf(events, machine.hostname()), truncated } : undefined,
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
        const now = due || limit === undefined ? progress(row, params) : undefined;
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

/** An agent's shells. Typing into one is an `exec.run`, so that each send passes the gate. */
function shellMethods({ machine, shells, leases, audit }: Dependencies): Methods<"shell"> {
  return {
    async "shell.open"({ shell, mode }, principal) {
      await machine.probe();
      const admitted = admitWork(machine, principal, { mode }, audit);
      admitTerminal(machine, principal, audit);
      // Opening needs no card, but it is refused if every send to the shell would be.
      const tool = "ssh_session";
      const send = { tool, accesses: [{ kind: "command", command: "", keystrokes: true } as const] };
      const situation = situationOf(principal, { ...admitted, ownFiles: NO_FILES });
      const verdict = decide(send, situation, machine.policy());
      const decision = verdict.decision === "deny" ? "deny" : "allow";
      const reason = decision === "deny" ? verdict.reason : "A shell was opened.";
      audit.append({ ...askedBy(principal, shell), tool, decision, source: verdict.source, reason });
      if (decision === "deny") throw new FarhandError("denied", reason);
      const { pty } = await shells.start(shell, principal.person.id, admitted.directory);
      leases.tie(pty, pty.exited, principal.lease);
      return {};
    },

    "shell.read"({ shell, offset, wait = 0 }, principal) {
      admitTerminal(machine, principal);
      return shells.find(shell, principal.person.id).read(offset, wait);
    },

    "shell.close": ({ shell }, { person }) => shells.end(shell, person.id).then(() => ({})),

    "shell.list": (_params, { person }) =>
      shells.of(person.id).map(({ id, length, exitCode }) => ({ shell: id, length, exit_code: exitCode })),
  };
}

/** A person's terminals. Nothing here passes the gate, and nothing that is typed or shown is stored. */
function terminalMethods({ machine, access, terminals, leases, audit }: Dependencies): Methods<"terminal"> {
  function find(terminal: string, principal: Principal): Terminal {
    admitTerminal(machine, principal);
    return terminals.find(terminal, principal.person.id);
  }

  return {
    async "terminal.open"({ id, session, name, size }, principal) {
      const person = principal.person.id;
      const entry = { ...askedBy(principal, session), tool: "terminal" };
      const record = (decision: string, reason: string, path?: string) =>
        audit.append({ ...entry, path, decision, source: "limits", reason });
      try {
        const { directory } = access.enter(session, principal);
        admitTerminal(machine, principal);
        // A direct chat's terminal goes by its directory, since the chat has no id at first, and a new one at each fresh start.
        const direct = session === undefined || access.find(session, principal).kind === "direct";
        const opening = { id, person, chat: direct ? directory : session, name, directory, size };
        const opened = await terminals.open(opening, (started) =>
          record("allow", `A terminal was ${started ? "opened" : "attached to again"}.`, directory),
        );
        const { pty } = terminals.find(opened.terminal, person);
        leases.tie(pty, pty.exited, principal.lease);
        return opened;
      } catch (error) {
        if (isKind(error, "denied")) record("deny", error.message);
        throw error;
      }
    },

    async "terminal.read"({ terminal, offset, wait = 0 }, principal) {
      const output = await find(terminal, principal).read(offset, wait);
      // The right to a terminal may have been taken away during the wait.
      admitTerminal(machine, principal);
      return output;
    },

    "terminal.write"(params, principal) {
      find(params.terminal, principal).write(params);
      return {};
    },

    "terminal.command": ({ terminal, number }, principal) =>
      find(terminal, principal).screen.commands.kept.get(number) ?? null,

    async "terminal.close"({ terminal }, principal) {
      await find(terminal, principal).pty.end();
      return {};
    },
  };
}
