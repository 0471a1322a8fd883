import { isKind } from "../../base/errors.ts";
import { firstNames } from "../../base/lists.ts";
import { outcomeOf, wordsOf } from "../../fleet/grouping.ts";
import { resultOf } from "../../fleet/run.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { endedAmong } from "../auth/leases.ts";
import type { HubContext } from "../context/context.ts";
import { loadRun } from "../runs/store.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { describeChanges } from "./changes.ts";
import { addNotice } from "./notices.ts";
import { lastOutcomeOf, type OccurrenceRow, type RoutineRow, withRoutine } from "./store.ts";

/** How many machines that have left a schedule are remembered, so that their return is news. */
const KEPT_DEPARTED = 1_000;

/** Records how each run of a routine has ended, and says so where it is news. Any hub may be the one to do that. */
export async function settleEndedRuns(hub: HubContext): Promise<void> {
  const ended = await hub.db
    .selectFrom("occurrences")
    .leftJoin("runs", "runs.id", "run_id")
    .select(["occurrences.routine_id", "number"])
    .where("occurrences.status", "=", "running")
    .where((row) => row.or([row("ended", "is not", null), row("run_id", "is", null)]))
    .execute();
  for (const place of ended) {
    await withRoutine(hub, place.routine_id, async (locked, routine) => {
      const occurrence = await findRow(locked.db, "occurrences", { ...place, status: "running" });
      if (!occurrence) return;
      const results = await resultsOf(locked, occurrence.run_id);
      const settle = routine.kind === "schedule" ? compare : report;
      const status = results ? await settle(locked, routine, occurrence, results) : "stopped";
      // The alerts of a run that was stopped are new when they are sent again.
      const alerts = results ? undefined : "[]";
      await updateRows(locked.db, "occurrences", place, { status, alerts });
    });
  }
}

/** Undefined: the run was stopped, or can no longer be read. */
async function resultsOf({ db, vault }: HubContext, id: string | null): Promise<FleetResult[] | undefined> {
  const row = id === null ? undefined : await findRow(db, "runs", { id });
  if (!row || row.status === "stopped") return undefined;
  const run = await loadRun(db, vault, row).catch((error) =>
    isKind(error, "config") ? undefined : Promise.reject(error),
  );
  return run?.targets.map((target) => resultOf(run.plan, target, false));
}

async function compare(
  hub: HubContext,
  schedule: RoutineRow,
  { run_id, quiet }: OccurrenceRow,
  results: FleetResult[],
) {
  const before = (await resultsOf(hub, schedule.last_run)) ?? [];
  const departed = new Set<string>(JSON.parse(schedule.departed));
  const changes = describeChanges(before, results, departed);
  for (const { id } of before) departed.add(id);
  for (const { id } of results) departed.delete(id);
  await updateRows(
    hub.db,
    "routines",
    { id: schedule.id },
    { last_run: run_id, departed: JSON.stringify([...departed].slice(-KEPT_DEPARTED)) },
  );
  if (quiet) return "done";
  const runsAgain = (await lastOutcomeOf(hub.db, schedule))?.status === "failed";
  if (!changes && !runsAgain) return "same";
  const headline = [
    runsAgain ? "runs again" : [],
    changes ? `changed on ${firstNames(changes.machines, 3)}` : [],
  ]
    .flat()
    .join(", and has ");
  const body = changes?.text ?? "Nothing has changed since it last ran.";
  await addNotice(hub, schedule, { headline, body, run_id });
  return "changed";
}

async function report(
  hub: HubContext,
  trigger: RoutineRow,
  { run_id, detail, quiet }: OccurrenceRow,
  results: FleetResult[],
) {
  for (const result of results) {
    const isFinding = result.status === "ok";
    if (quiet && !isFinding) continue;
    await addNotice(hub, trigger, {
      headline: `${detail} on ${nameOf(result)}`,
      body: isFinding
        ? wordsOf(result)
        : `It could not be looked into (${outcomeOf(result)}).\n${wordsOf(result)}`,
      run_id,
      session: isFinding || result.effect !== "none" ? result.session : undefined,
    });
  }
  return results.some(({ status }) => status === "ok") ? "done" : "failed";
}

/** Stops each routine whose author's access has ended, and tells them, so that its silence isn't taken for good news. */
export async function endRoutinesWithoutAccess(hub: HubContext): Promise<void> {
  const active = await hub.db
    .selectFrom("routines")
    .select(["id", "lease_id"])
    .where("state", "=", "active")
    .execute();
  const ended = await endedAmong(hub.db, [...new Set(active.map(({ lease_id }) => lease_id))]);
  for (const { id, lease_id } of active.filter(({ lease_id }) => ended.includes(lease_id))) {
    await withRoutine(hub, id, async (locked, routine) => {
      if (routine.state !== "active" || routine.lease_id !== lease_id) return;
      await updateRows(locked.db, "routines", { id }, { state: "ended" });
      const why = "The key or sign-in that it worked with has ended, or the hub was restored from a backup.";
      const body = `${why} "farhand ${routine.kind}s resume ${routine.name}" starts it again.`;
      await addNotice(locked, routine, { headline: "has stopped", body, outlasts_access: 1 });
    });
  }
}
