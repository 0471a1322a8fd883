import { FarhandError, isKind } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { resolveSavedList } from "../../fleet/targets.ts";
import type { Nameable } from "../../fleet/targets-index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Occurrence } from "../../protocol/routes/routines.ts";
import type { RunPlan } from "../../protocol/runs.ts";
import type { Member } from "../auth/users.ts";
import type { HubContext } from "../context/context.ts";
import { candidatesFor } from "../machines/listing.ts";
import { insertRun } from "../runs/start.ts";
import { findRow } from "../store/rows.ts";
import { type Db, isoTime, type Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

const KEPT_OCCURRENCES = 200;
/** An agent that looks into an alert takes more steps than one that answers a question. */
const TRIGGER_SECONDS = 600;

export type RoutineRow = Tables["routines"];
export type OccurrenceRow = Tables["occurrences"];

/** A routine is its author's alone. */
export async function requireRoutine(
  db: Db,
  { user, workspace }: Member,
  kind: RoutineRow["kind"],
  name: string,
) {
  const row = await findRow(db, "routines", { user_id: user.id, workspace_id: workspace.id, kind, name });
  if (row) return row;
  throw new FarhandError(
    "not_found",
    `You have no ${kind} "${name}" in this workspace. "farhand ${kind}s list" shows them.`,
  );
}

/**
 * Works on a routine as it now is, in one transaction that no other hub can share, and then tells those who wait.
 * Gives nothing if it has been removed.
 */
export async function withRoutine<T>(
  hub: HubContext,
  id: string,
  work: (hub: HubContext, routine: RoutineRow) => Promise<T>,
): Promise<T | undefined> {
  const done = await exclusively(hub.db, `routine ${id}`, async (db) => {
    const routine = await findRow(db, "routines", { id });
    return routine && { routine, result: await work({ ...hub, db }, routine) };
  });
  if (done) announceRoutine(hub, done.routine.user_id);
  return done?.result;
}

export function announceRoutine(hub: HubContext, user: string): void {
  hub.bus.publish("runs", hub.id, null);
  hub.bus.publish("user", user, { name: "routines.changed", params: {} });
}

export function taskOf({ vault }: HubContext, { name, task }: RoutineRow): RunPlan["task"] {
  try {
    return JSON.parse(vault.open(task));
  } catch (error) {
    if (!isKind(error, "config")) throw error;
    throw new FarhandError(
      "config",
      `"${name}" was stored with another secret of the hub's. Remove it, and add it again.`,
    );
  }
}

/** Those of a routine's machines that exist now, with their labels. */
export async function machinesOf(db: Db, { workspace_id, machines }: RoutineRow): Promise<Nameable[]> {
  return resolveSavedList(await candidatesFor(db, workspace_id, "*=*"), machines);
}

/** Stores a run of a routine, as its author, and gives its id. Call it inside `withRoutine`. */
export async function startRunOf(
  hub: HubContext,
  routine: RoutineRow,
  task: RunPlan["task"],
  machines: readonly Nameable[],
  { byHand = false } = {},
): Promise<string> {
  const { id: routine_id, kind, workspace_id, user_id, lease_id, origin } = routine;
  const timeout = kind === "trigger" ? TRIGGER_SECONDS : LIMITS.dispatchSeconds;
  const plan = { task, timeout, parallel: LIMITS.parallelMachines, unattended: kind, patient: !byHand };
  const id = randomId();
  await insertRun(hub, { id, workspace_id, user_id, lease_id, origin, routine_id }, plan, machines);
  return id;
}

/** Adds to a routine's history, and drops the oldest of it with the runs that nothing else points to. */
export async function addOccurrence(
  db: Db,
  { id: routine_id, last_run }: RoutineRow,
  occurrence: Pick<OccurrenceRow, "status"> & Partial<OccurrenceRow>,
): Promise<void> {
  const { last } = await db
    .selectFrom("occurrences")
    .select((row) => row.fn.max("number").as("last"))
    .where("routine_id", "=", routine_id)
    .executeTakeFirstOrThrow();
  const number = (last ?? 0) + 1;
  const blank = { at: Date.now(), count: 1, detail: "", run_id: null, alerts: "[]", quiet: 0 } as const;
  await db
    .insertInto("occurrences")
    .values({ ...blank, ...occurrence, routine_id, number })
    .execute();
  const dropped = await db
    .deleteFrom("occurrences")
    .where("routine_id", "=", routine_id)
    .where("number", "<=", number - KEPT_OCCURRENCES)
    .where("status", "!=", "running")
    .returning("run_id")
    .execute();
  for (const { run_id } of dropped) {
    if (run_id === null || run_id === last_run || (await findRow(db, "notices", { run_id }))) continue;
    await db.deleteFrom("runs").where("id", "=", run_id).where("ended", "is not", null).execute();
  }
}

/** Newest first. */
export function historyOf(db: Db, { id }: RoutineRow, limit = KEPT_OCCURRENCES): Promise<OccurrenceRow[]> {
  return db
    .selectFrom("occurrences")
    .selectAll()
    .where("routine_id", "=", id)
    .orderBy("number", "desc")
    .limit(limit)
    .execute();
}

/** A schedule's latest time that either ran to its end or could not run. */
export function lastOutcomeOf(db: Db, { id }: RoutineRow): Promise<OccurrenceRow | undefined> {
  return db
    .selectFrom("occurrences")
    .selectAll()
    .where("routine_id", "=", id)
    .where("status", "in", ["same", "changed", "done", "failed"])
    .orderBy("number", "desc")
    .limit(1)
    .executeTakeFirst();
}

export function describeOccurrence({ at, status, count, detail, run_id }: OccurrenceRow): Occurrence {
  return { at: isoTime(at), status, count, detail, run: run_id };
}
