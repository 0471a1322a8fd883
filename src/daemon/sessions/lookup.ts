import { FarhandError } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { realDirectory, realPath } from "../../platform/files.ts";
import type { MessageTerms } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Mode } from "../../protocol/modes.ts";
import { admitWork } from "../gate/admission.ts";
import { PathGate } from "../gate/path-gate.ts";
import type { ThisMachine } from "../machine.ts";
import type { Caller, DaemonParts } from "../methods.ts";
import { filesOf } from "./files.ts";
import type { SessionRow } from "./summary.ts";

/**
 * A chat is private to its author, and a terminal session to its audience, until they share it on the hub.
 * A machine that calls on the author's behalf sees only the sessions that it began.
 */
export function mayDrive(
  { listing }: DaemonParts,
  row: SessionRow,
  { role, person, approver, via, guest }: Caller,
): boolean {
  if (role === "local" || (row.author === person.id && (!via || via === row.via))) return true;
  if (guest && row.workspace !== null) return true;
  listing.refresh();
  const audience = via ? undefined : listing.audienceOf(row);
  return !!audience && (guest || audience.sharer === person.id || (audience.approvers && approver));
}

/** To anyone who may not drive it, a session does not exist. */
export function findVisible(parts: DaemonParts, session: string, caller: Caller): SessionRow {
  const row = parts.store.find(session);
  if (row && mayDrive(parts, row, caller)) return row;
  throw new FarhandError("not_found", `${parts.machine.hostname()} has no session ${session}.`);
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
  if (kind !== "exec" && store.count() >= LIMITS.storedSessions) {
    const advice = "Delete some, or set retention.transcripts in its config.yaml.";
    throw new FarhandError("too_large", `${machine.hostname()} holds ${store.count()} sessions. ${advice}`);
  }
  const origin =
    caller.role === "local"
      ? { workspace: null, via: null, enrolment: enrolmentOf(machine) }
      : { workspace: caller.workspace, via: caller.via ?? null };
  const first = {
    type: "session",
    kind,
    directory: realDirectory(directory),
    mode: lowered?.from ?? mode,
    author: caller.person,
    targets,
  } as const;
  const created = store.create(session, origin, first);
  subscriptions.publish(created);
  return created.row;
}

function enrolmentOf(machine: ThisMachine): string | null {
  return machine.credentials()?.machine?.enrolment ?? null;
}

/** Lets today's hub have a terminal session from before the machine was enrolled there, if `remote:` covers it. */
export function publishSession({ machine, store, sessions, listing }: DaemonParts, row: SessionRow): void {
  const enrolment = enrolmentOf(machine);
  if (row.workspace !== null || row.enrolment === enrolment) return;
  store.setEnrolment(row.id, enrolment);
  const active = sessions.find(row.id);
  if (active) active.row = { ...active.row, enrolment };
  listing.emit("change");
}

export function writerTerms({ role, approver, via, lease, share }: Caller): MessageTerms {
  return { role, approver, via, lease, share };
}

/** Admits a caller to a session's directory or, with no session, to where a new direct chat would start. */
export function enterPlace(parts: DaemonParts, session: string | undefined, caller: Caller, mode?: Mode) {
  const row = session === undefined ? undefined : findSession(parts, session, caller);
  const machine = row ? parts.listing.machineFor(row, () => caller.person.id) : parts.machine;
  const asked = { session, directory: row?.directory, mode: mode ?? row?.mode };
  // Only looking around isn't worth a line in the audit log for each key that is pressed.
  const admitted = admitWork(machine, caller, asked, mode && parts.audit);
  const { role, approver, person } = caller;
  const ownFiles = realPath(filesOf(session ?? "none", machine.paths));
  const situation = { role, approver, mode: admitted.mode, directory: admitted.directory, ownFiles };
  return {
    ...admitted,
    gate: new PathGate(machine, situation, { person, session: session ?? "" }, parts.audit),
  };
}
