import { isKind } from "../../base/errors.ts";
import type { Handlers, Params } from "../../protocol/methods.ts";
import type { TERMINAL_METHODS } from "../../protocol/terminal.ts";
import { askedBy } from "../audit/entries.ts";
import { admitTerminal } from "../gate/admission.ts";
import type { Caller, DaemonParts } from "../methods.ts";
import { enterPlace, findSession } from "../sessions/lookup.ts";

/** Nothing here passes the gate, and nothing that is typed or shown is stored. */
export function terminalMethods(parts: DaemonParts): Handlers<typeof TERMINAL_METHODS, Caller> {
  const reach = (terminal: string, caller: Caller) => {
    admitTerminal(parts.machine, caller);
    return parts.terminals.find(terminal, caller.person.id);
  };
  return {
    "terminal.open": (params, caller) => open(parts, params, caller),

    async "terminal.read"({ terminal, offset, wait = 0 }, caller) {
      const output = await reach(terminal, caller).read(offset, wait);
      // The right to it may have been taken away during the wait.
      admitTerminal(parts.machine, caller);
      return output;
    },

    "terminal.write"(params, caller) {
      reach(params.terminal, caller).write(params);
      return {};
    },

    "terminal.command": ({ terminal, number }, caller) =>
      reach(terminal, caller).screen.commands.find(number) ?? null,

    async "terminal.close"({ terminal }, caller) {
      await reach(terminal, caller).pty.end();
      return {};
    },
  };
}

async function open(
  parts: DaemonParts,
  { id, session, name, size }: Params<"terminal.open">,
  caller: Caller,
) {
  const { person, role } = caller;
  const record = (decision: string, reason: string, path?: string) => {
    const who = askedBy(person, role, session);
    parts.audit.append({ ...who, tool: "terminal", path, decision, source: "limits", reason });
  };
  try {
    const { directory } = enterPlace(parts, session, caller);
    admitTerminal(parts.machine, caller);
    // A direct chat has no id until its first message, and a new one when it starts afresh. Its shell stays.
    const direct = session === undefined || findSession(parts, session, caller).kind === "direct";
    const chat = direct ? directory : session;
    const opened = await parts.terminals.open(
      { window: id, person: person.id, chat, name, directory, size },
      (started) =>
        record("allow", started ? "A terminal was opened." : "A terminal was attached to again.", directory),
    );
    const { pty } = parts.terminals.find(opened.terminal, person.id);
    parts.leases.tie(pty, pty.exited, caller.lease);
    return opened;
  } catch (error) {
    if (isKind(error, "denied")) record("deny", error.message);
    throw error;
  }
}
