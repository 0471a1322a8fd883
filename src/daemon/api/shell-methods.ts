import { FarhandError, isKind } from "../../base/errors.ts";
import { decide } from "../../policy/decide/decide.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import type { Leases } from "../auth/leases.ts";
import type { Principal } from "../auth/principal.ts";
import { situationOf } from "../auth/principal.ts";
import { admitTerminal, admitWork } from "../gate/admission.ts";
import type { ThisMachine } from "../machine/machine.ts";
import type { Shells } from "../processes/shells.ts";
import type { Terminal } from "../processes/terminal.ts";
import type { Terminals } from "../processes/terminals.ts";
import type { MachineMethod, Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

interface Dependencies {
  machine: ThisMachine;
  leases: Leases;
  audit: AuditLog;
}

/** An agent's shells. Typing into one is an `exec.run`, so that each send passes the gate. */
export function shellMethods(
  deps: Dependencies & { shells: Shells },
): Methods<MachineMethod & `shell.${string}`> {
  const { machine, shells, leases, audit } = deps;
  return {
    async "shell.open"({ shell, mode }, principal) {
      const admitted = admitWork(machine, principal, { mode }, audit);
      admitTerminal(machine, principal, audit);
      // Opening needs no card, but it is refused if every send to the shell would be.
      const tool = "ssh_session";
      const send = { tool, accesses: [{ kind: "command", command: "", keystrokes: true } as const] };
      const situation = situationOf(principal, { ...admitted, ownFiles: "/dev/null" });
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
export function terminalMethods(
  deps: Dependencies & { access: SessionAccess; terminals: Terminals },
): Methods<MachineMethod & `terminal.${string}`> {
  const { machine, access, terminals, leases, audit } = deps;

  function find(terminal: string, principal: Principal): Terminal {
    admitTerminal(machine, principal);
    return terminals.find(terminal, principal.person.id);
  }

  return {
    async "terminal.open"({ id, session, name, size }, principal) {
      const person = principal.person.id;
      const record = (decision: string, reason: string, path?: string) =>
        audit.append({
          ...askedBy(principal, session),
          tool: "terminal",
          path,
          decision,
          source: "limits",
          reason,
        });
      try {
        const { directory } = access.enter(session, principal);
        admitTerminal(machine, principal);
        // A direct chat's terminal goes by its directory, since the chat has no id at first, and a new one at each fresh start.
        const direct = session === undefined || access.find(session, principal).kind === "direct";
        const opening = {
          attachmentId: id,
          person,
          chat: direct ? directory : session,
          name,
          directory,
          size,
        };
        const opened = await terminals.open(opening, (started) =>
          record(
            "allow",
            started ? "A terminal was opened." : "A terminal was attached to again.",
            directory,
          ),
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
      find(terminal, principal).screen.commands.find(number) ?? null,

    async "terminal.close"({ terminal }, principal) {
      await find(terminal, principal).pty.end();
      return {};
    },
  };
}
