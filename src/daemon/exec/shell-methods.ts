import { FarhandError } from "../../base/errors.ts";
import { decide } from "../../policy/decide/decide.ts";
import { askedBy } from "../audit/entries.ts";
import { admitTerminal, admitWork } from "../gate/admission.ts";
import type { DaemonParts, MachineMethods } from "../methods.ts";

type ShellMethods = Pick<MachineMethods, "shell.open" | "shell.read" | "shell.close" | "shell.list">;

/** Typing into a shell is an `exec.run`, so that each send passes the gate. */
export function shellMethods({ machine, shells, audit, leases }: DaemonParts): ShellMethods {
  return {
    async "shell.open"({ shell, mode: asked }, caller) {
      const { person, role, approver } = caller;
      const { directory, mode } = admitWork(machine, caller, { mode: asked }, audit);
      admitTerminal(machine, caller, audit);
      // Opening needs no card, but there is no use in a shell that no send could reach.
      const call = {
        tool: "ssh_session",
        accesses: [{ kind: "command", command: "", keystrokes: true } as const],
      };
      const judged = decide(
        call,
        { role, approver, mode, directory, ownFiles: "/dev/null" },
        machine.policy(),
      );
      const denied = judged.decision === "deny";
      const reason = denied ? judged.reason : "A shell was opened.";
      audit.append({
        ...askedBy(person, role, shell),
        tool: "ssh_session",
        decision: denied ? "deny" : "allow",
        source: judged.source,
        reason,
      });
      if (denied) throw new FarhandError("denied", reason);
      const { pty } = await shells.start(shell, person.id, directory);
      leases.tie(pty, pty.exited, caller.lease);
      return {};
    },

    "shell.read"({ shell, offset, wait = 0 }, caller) {
      admitTerminal(machine, caller);
      return shells.find(shell, caller.person.id).read(offset, wait);
    },

    "shell.close": ({ shell }, { person }) => shells.end(shell, person.id).then(() => ({})),

    "shell.list": (_params, { person }) =>
      shells.of(person.id).map(({ id, length, exitCode }) => ({ shell: id, length, exit_code: exitCode })),
  };
}
