import type { Params } from "../../protocol/api.ts";
import { FarhandError } from "../../protocol/errors.ts";
import type { MessageTerms } from "../../protocol/events.ts";
import { machineOf } from "../../protocol/ids.ts";
import { admitWork } from "../gate/admission.ts";
import type { Caller, DaemonParts } from "../methods.ts";
import type { SessionRow } from "./summary.ts";

/**
 * A chat is private: to anyone remote but its author, it does not exist.
 * A machine that calls on the author's behalf sees only the sessions that it began.
 */
export function findVisible({ store, machine }: DaemonParts, session: string, caller: Caller): SessionRow {
  const row = store.find(session);
  const own = row?.author === caller.person.id && (!caller.via || caller.via === row.via);
  if (row && (caller.role === "local" || own)) return row;
  throw new FarhandError("not_found", `${machine.hostname()} has no session ${session}.`);
}

export function findSession(parts: DaemonParts, session: string, caller: Caller): SessionRow {
  const row = findVisible(parts, session, caller);
  if (row.deleted) throw new FarhandError("not_found", `The session ${session} was deleted.`);
  return row;
}

/** Makes a session, or finds the one that an earlier attempt made. */
export function openSession(
  parts: DaemonParts,
  { session, kind, targets, ...asked }: Params<"session.create">,
  caller: Caller,
): SessionRow {
  const { machine, store, subscriptions, audit } = parts;
  if (machineOf(session) !== machine.id || store.find(session)) return findSession(parts, session, caller);
  const { directory, mode, lowered } = admitWork(machine, caller, { session, ...asked }, audit);
  const origin = { workspace: caller.role === "local" ? null : caller.workspace, via: caller.via ?? null };
  const first = {
    type: "session",
    kind,
    directory,
    mode: lowered?.from ?? mode,
    author: caller.person,
    targets,
  } as const;
  const created = store.create(session, origin, first);
  subscriptions.publish(created);
  return created.row;
}

export function writerTerms({ role, approver, via }: Caller): MessageTerms {
  return { role, approver, via };
}
