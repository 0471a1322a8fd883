import { FarhandError } from "../../base/errors.ts";
import { LOCAL_PERSON, machineOf } from "../../base/ids.ts";
import { realDirectory, realPath } from "../../platform/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { Principal } from "../auth/principal.ts";
import { admitWork } from "../gate/admission.ts";
import { PathGate } from "../gate/path-gate.ts";
import type { SessionServices } from "../sessions/services.ts";
import { isChat, type SessionRow } from "../store/session-row.ts";
import { filesOf } from "../store/store.ts";

/** Finds, opens and enters sessions for a principal. To anyone who may not drive it, a session does not exist. */
export class SessionAccess {
  constructor(private readonly deps: SessionServices) {}

  /**
   * A chat is private to its author, and a terminal session to its audience, until they share it on the hub.
   * A machine that calls on the author's behalf sees only the sessions that it began.
   */
  mayDrive(row: SessionRow, { role, person, approver, via, guest }: Principal): boolean {
    if (role === "local" || (row.author === person.id && (!via || via === row.via))) return true;
    if (guest && row.workspace !== null) return true;
    const { visibility } = this.deps;
    visibility.refresh();
    const audience = via ? undefined : visibility.audienceOf(row);
    return !!audience && (guest || audience.sharer === person.id || (audience.approvers && approver));
  }

  /** Whether a principal may learn what someone did. An approver may, except of a session that is kept off the hub. */
  mayKnowOf({ session, person }: { session?: string; person?: string }, principal: Principal): boolean {
    if (principal.role === "local" || person === principal.person.id) return true;
    if (!principal.approver) return false;
    const row = session === undefined ? undefined : this.deps.store.find(session);
    if (!row) return person !== LOCAL_PERSON;
    return row.workspace === principal.workspace || this.deps.visibility.audienceOf(row)?.approvers === true;
  }

  findEvenIfDeleted(session: string, principal: Principal): SessionRow {
    const row = this.deps.store.find(session);
    if (row && this.mayDrive(row, principal)) return row;
    throw new FarhandError("not_found", `${this.deps.machine.hostname()} has no session ${session}.`);
  }

  find(session: string, principal: Principal): SessionRow {
    const row = this.findEvenIfDeleted(session, principal);
    if (row.deleted) throw new FarhandError("not_found", `The session ${session} was deleted.`);
    return row;
  }

  /** Makes a session, or finds the one that an earlier attempt made. */
  open(
    { session, kind, targets, fan_out, ...asked }: Params<"session.create">,
    principal: Principal,
  ): SessionRow {
    const { machine, store, subscriptions, audit } = this.deps;
    if (machineOf(session) !== machine.id || store.find(session)) return this.find(session, principal);
    const { directory, mode, lowered } = admitWork(machine, principal, { session, ...asked }, audit);
    if (isChat({ kind }) && store.count() >= LIMITS.storedSessions) {
      const advice = "Delete some, or set retention.transcripts in its config.yaml.";
      throw new FarhandError("too_large", `${machine.hostname()} holds ${store.count()} sessions. ${advice}`);
    }
    const { person, role, workspace = null, via = null } = principal;
    const origin = { workspace, via, enrolment: role === "local" ? this.enrolment() : null };
    const created = store.create(session, origin, {
      type: "session",
      kind,
      directory: realDirectory(directory),
      mode: lowered?.from ?? mode,
      author: person,
      targets,
      fan_out,
    });
    subscriptions.publish(created);
    return created.row;
  }

  /**
   * Admits a principal to a session's directory or, with no session, to where a new direct chat would start.
   * A refusal is audited only with a `mode`, which means work. Looking around would add a line for each key pressed.
   */
  enter(session: string | undefined, principal: Principal, mode?: Mode) {
    const { visibility, audit } = this.deps;
    const row = session === undefined ? undefined : this.find(session, principal);
    const machine = row ? visibility.machineFor(row, () => principal.person.id) : this.deps.machine;
    const asked = { session, directory: row?.directory, mode: mode ?? row?.mode };
    const admitted = admitWork(machine, principal, asked, mode && audit);
    const place = { ...admitted, ownFiles: realPath(filesOf(session ?? "none", machine.paths)) };
    return { ...place, gate: new PathGate(machine, audit, principal, place, session) };
  }

  /** Lets the current hub have a terminal session from before the machine was enrolled there, if `remote:` covers it. */
  publish(row: SessionRow): void {
    const { store, sessions, visibility } = this.deps;
    const enrolment = this.enrolment();
    if (row.workspace !== null || row.enrolment === enrolment) return;
    store.setEnrolment(row.id, enrolment);
    const active = sessions.find(row.id);
    if (active) active.row = { ...active.row, enrolment };
    visibility.emit("change");
  }

  private enrolment(): string | null {
    return this.deps.machine.credentials()?.machine?.enrolment ?? null;
  }
}
