import type { HubAuditEntry } from "../../protocol/routes/admin.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import type { Bus } from "../bus/bus.ts";
import { type Db, isoTime, newEntry } from "../store/tables.ts";

/** Who the audit log names. `name` is empty until the caller is known to be a person. */
export interface Actor {
  name: string;
  /** Absent: the hub itself, or its shell. */
  address?: string;
}

/** What it takes to change the hub and record who did, from a request or from the hub's shell. */
export interface ActorContext {
  db: Db;
  bus: Bus;
  actor: Actor;
}

type Recorder = Pick<ActorContext, "db" | "actor">;

type Entry = Pick<HubAuditEntry, "kind" | "action" | "target"> & { detail?: object; once?: string };

/** Adds an entry to the audit log. Never give it a secret or a chat's text: every admin can read the log. */
export function record(recorder: Recorder, entry: Entry): Promise<void> {
  return recordAll(recorder, [entry]);
}

export async function recordAll({ db, actor }: Recorder, entries: readonly Entry[]): Promise<void> {
  const rows = entries.map(({ detail = {}, once, ...entry }) => ({
    ...newEntry(),
    ...entry,
    actor: actor.name,
    address: actor.address ?? null,
    detail: JSON.stringify(detail),
    once: once ?? null,
  }));
  if (rows.length === 0) return;
  await db
    .insertInto("audit")
    .values(rows)
    .onConflict((conflict) => conflict.column("once").doNothing())
    .execute();
}

/** The `once` of a call that starts work, which its repeats share. */
export function dispatchKey(user: string, method: string, session?: string, id?: string): string {
  return [user, method, session, id].join(" ");
}

export function recordChange(
  context: Recorder,
  action: string,
  target: string,
  detail?: object,
): Promise<void> {
  return record(context, { kind: "change", action, target, detail });
}

/** Records a sign-in or a sign-out of the user `name`, who is also its actor unless someone else is known to be. */
export function recordSignIn({ db, actor }: Recorder, name: string, action: string, detail?: object) {
  return record(
    { db, actor: { ...actor, name: actor.name || name } },
    { kind: "sign-in", action, target: name, detail },
  );
}

export async function readAudit(
  db: Db,
  { before, limit, kind }: Parsed<"audit.list">,
): Promise<HubAuditEntry[]> {
  let query = db.selectFrom("audit").selectAll().orderBy("id", "desc").limit(limit);
  if (before) query = query.where("id", "<", before);
  if (kind) query = query.where("kind", "=", kind);
  return (await query.execute()).map(({ once: _once, at, detail, ...row }) => ({
    ...row,
    at: isoTime(at),
    detail: JSON.parse(detail),
  }));
}
