import { FarhandError } from "../../base/errors.ts";
import { whyUnusable } from "../../platform/access.ts";
import { realDirectory } from "../../platform/files.ts";
import { isClosed } from "../../policy/floor.ts";
import { callerRefusal, directoryRefusal, effectiveMode } from "../../policy/limits.ts";
import type { EventOf } from "../../protocol/events.ts";
import type { Mode } from "../../protocol/policy.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import type { Principal } from "../auth/principal.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { locatePath } from "./judge.ts";

type Admission = { directory: string } & Pick<EventOf<"turn">, "mode" | "lowered">;

/** Where and in what mode a caller may work, given what they ask for. If they may not, it audits that and throws `denied`. */
export function admitWork(
  machine: ThisMachine,
  principal: Principal,
  asked: { session?: string; directory?: string; mode?: Mode },
  audit?: AuditLog,
): Admission {
  const { role } = principal;
  const policy = machine.policy();
  const { hostname, remote } = policy;
  const refuse = (reason: string | undefined, source = "limits") => {
    if (!reason) return;
    const who = askedBy(principal, asked.session);
    audit?.append({ ...who, tool: "session", path: asked.directory, decision: "deny", source, reason });
    throw new FarhandError("denied", reason);
  };
  refuse(callerRefusal(role, policy));

  const [firstRoot] = remote.roots;
  const named = asked.directory ?? firstRoot;
  if (named === undefined) {
    throw new FarhandError(
      "denied",
      `${hostname} has no remote.roots. Run "farhand remote enable --root DIR" there.`,
    );
  }
  const place = locatePath("read", named, firstRoot ?? "/");
  if (isClosed(place, policy))
    refuse(`${hostname} refused to work in ${place.named}: it is closed to agents.`, "floor");
  // This comes before looking for the directory, so that the answer says nothing of what lies outside the roots.
  refuse(directoryRefusal(place.path, role, policy));
  refuse(whyUnusable(place.path));

  const from = asked.mode ?? machine.config().mode;
  const mode = effectiveMode(from, role, policy);
  const reason = `${hostname} has remote.max_mode set to ${mode}.`;
  return {
    // A session's directory need not exist, so that the session can look elsewhere or make it again.
    directory: asked.session === undefined ? realDirectory(place.path) : place.path,
    mode,
    lowered: mode === from ? undefined : { from, reason },
  };
}

/** Throws `denied` unless the caller may have a shell here, which nothing confines. */
export function admitTerminal(machine: ThisMachine, principal: Principal, audit?: AuditLog): void {
  const { role, person, approver, via } = principal;
  if (role === "local") return;
  const { enabled, terminal, terminal_users } = machine.config().remote;
  const listed = terminal_users.some((name) => name.toLowerCase() === person.name.toLowerCase());
  if (enabled && terminal && !via && (approver || listed)) return;
  const reason = !terminal
    ? `${machine.hostname()} opens no shells. Set remote.terminal to true in its config.yaml, or run "farhand remote enable --terminal" there.`
    : `${machine.hostname()} opens shells only for its approvers and remote.terminal_users.`;
  audit?.append({ ...askedBy(principal), tool: "ssh_session", decision: "deny", source: "limits", reason });
  throw new FarhandError("denied", reason);
}

/** Throws unless work that this machine has no record of can't have been done here already. See `Age`. */
export function admitRepeat(machine: ThisMachine, age: number | undefined): void {
  if (age === undefined || age < performance.now() - machine.started) return;
  const why = "Either it never arrived, or the machine's disk has been restored since.";
  throw new FarhandError(
    "not_found",
    `${machine.hostname()} has no record of it, and has not started it now. ${why}`,
  );
}
