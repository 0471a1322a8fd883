import { FarhandError, isKind } from "../../base/errors.ts";
import { decide } from "../../policy/decide/decide.ts";
import { askedBy } from "../audit/entries.ts";
import type { PasswordLock } from "../auth/password.ts";
import { acceptStream, NO_FILES, type Principal, situationOf } from "../auth/principal.ts";
import { admitTerminal, admitWork } from "../gate/admission.ts";
import type { Forwards } from "../processes/forwards.ts";
import type { KeptProcess } from "../processes/process.ts";
import type { Processes } from "../processes/processes.ts";
import type { Shells } from "../processes/shells.ts";
import type { Terminal } from "../processes/terminal.ts";
import type { Terminals } from "../processes/terminals.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

interface Dependencies extends SessionServices {
  access: SessionAccess;
  shells: Shells;
  terminals: Terminals;
  forwards: Forwards;
  processes: Processes;
  password: PasswordLock;
}

/** The methods for agents' shells, people's terminals and forwarded connections, and the list of all that runs. */
export function processMethods(deps: Dependencies): Methods<"shell" | "terminal" | "forward" | "jobs"> {
  return { ...shellMethods(deps), ...terminalMethods(deps), ...forwardMethods(deps), ...jobMethods(deps) };
}

/** An agent's shells. Typing into one is an `exec.run`, so that each send passes the gate. */
function shellMethods({ machine, shells, audit }: Dependencies): Methods<"shell"> {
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
      await shells.start(shell, principal, admitted.directory);
      return {};
    },

    "shell.read"({ shell, offset, wait = 0 }, principal) {
      admitTerminal(machine, principal);
      return shells.find(shell, principal.person.id).read(offset, wait);
    },

    "shell.close": ({ shell }, { person }) => shells.end(shell, person.id).then(() => ({})),

    "shell.list": (_params, { person }) =>
      shells
        .of(person.id)
        .map(({ process, length, exitCode }) => ({ shell: process.note.name, length, exit_code: exitCode })),
  };
}

/** A person's terminals. Nothing here passes the gate, and nothing that is typed or shown is stored. */
function terminalMethods({ machine, access, terminals, password, audit }: Dependencies): Methods<"terminal"> {
  function find(terminal: string, principal: Principal): Terminal {
    admitTerminal(machine, principal);
    return terminals.find(terminal, principal.person.id);
  }

  return {
    async "terminal.open"({ id, session, name, size }, principal) {
      const entry = { ...askedBy(principal, session), tool: "terminal" };
      const record = (decision: string, reason: string, path?: string) =>
        audit.append({ ...entry, path, decision, source: "limits", reason });
      try {
        const { directory } = access.enter(session, principal);
        admitTerminal(machine, principal);
        // A direct chat's terminal goes by its directory, since the chat has no id at first, and a new one at each fresh start.
        const direct = session === undefined || access.find(session, principal).kind === "direct";
        const opening = { id, chat: direct ? directory : session, name, directory, size };
        return await terminals.open(opening, principal, (started) =>
          record("allow", `A terminal was ${started ? "opened" : "attached to again"}.`, directory),
        );
      } catch (error) {
        if (isKind(error, "denied")) record("deny", error.message);
        throw error;
      }
    },

    "terminal.attach"({ terminal, stream, client, size, after }, principal) {
      // A terminal can stay attached for days, so the machine's word is asked again for all that passes.
      const admit = () => {
        admitTerminal(machine, principal);
        if (!principal.client) password.require(principal.person.id);
      };
      find(terminal, principal).attach(acceptStream(principal, stream), { client, size, after }, admit);
      return {};
    },

    "terminal.resize"({ terminal, client, size }, principal) {
      find(terminal, principal).resize({ client, size });
      return {};
    },

    "terminal.command": ({ terminal, number }, principal) =>
      find(terminal, principal).screen.commands.find(number) ?? null,

    async "terminal.close"({ terminal }, principal) {
      await find(terminal, principal).process.end();
      return {};
    },
  };
}

/** A forwarded connection reaches whatever a shell could, so it needs what a shell needs. */
function forwardMethods({ machine, forwards, audit }: Dependencies): Methods<"forward"> {
  function admit(principal: Principal, target?: string) {
    const entry = { ...askedBy(principal), tool: "forward", target, source: "limits" };
    try {
      admitWork(machine, principal, {});
      admitTerminal(machine, principal);
    } catch (error) {
      if (isKind(error, "denied")) audit.append({ ...entry, decision: "deny", reason: error.message });
      throw error;
    }
    return () => void audit.append({ ...entry, decision: "allow", reason: "A connection was forwarded." });
  }

  return {
    "forward.check"(_params, principal) {
      admit(principal);
      return {};
    },

    async "forward.open"(params, principal) {
      const record = admit(principal, `${params.host}:${params.port}`);
      const accept = () => acceptStream(principal, params.stream);
      await forwards.serve(params, principal, {
        accept,
        record,
        admit: () => admitTerminal(machine, principal),
      });
      return {};
    },

    "forward.close": ({ id }, { person }) => forwards.close(person.id, id).then(() => ({})),
  };
}

function jobMethods({ machine, access, processes, audit }: Dependencies): Methods<"jobs"> {
  const visibleTo = (principal: Principal): KeptProcess[] =>
    processes
      .all()
      .filter(
        ({ running, note }) =>
          running && access.mayKnowOf({ session: note.session, person: note.person.id }, principal),
      )
      .sort((one, other) => one.note.started - other.note.started);

  return {
    "jobs.list": (_params, principal) =>
      visibleTo(principal).map(
        ({ id, note: { kind, title, person, session, started }, state, exitCode }) => ({
          id,
          kind,
          command: title,
          person,
          session,
          started,
          pid: state.pid,
          exit_code: kind === "forward" ? undefined : exitCode,
        }),
      ),

    async "jobs.stop"({ id }, principal) {
      const process = visibleTo(principal).find((known) => known.id === id);
      if (!process)
        throw new FarhandError("not_found", `Nothing with the id ${id} is running on ${machine.hostname()}.`);
      const { kind, title: command, person, session } = process.note;
      const reason = `The ${kind} that ${person.name} started was stopped.`;
      audit.append({
        ...askedBy(principal, session),
        tool: "jobs",
        command,
        decision: "allow",
        source: "limits",
        reason,
      });
      await process.end();
      return { stopped: !process.running };
    },
  };
}
