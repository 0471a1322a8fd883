import { isKind } from "../../base/errors.ts";
import { outcomeOf, wordsOf } from "../../fleet/grouping.ts";
import { resultOf } from "../../fleet/run.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { endedAmong } from "../auth/leases.ts";
import type { HubContext } from "../context/context.ts";
import { loadRun } from "../runs/store.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { describeChanges, firstOf } from "./changes.ts";
import { addNotice } from "./notices.ts";
import { type OccurrenceRow, type RoutineRow, withRoutine } from "./store.ts";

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
      // An alert that nobody has looked into is taken afresh when it is sent again.
      const alerts = results?.some((result) => result.status === "ok") ? undefined : "[]";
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
  const changes = describeChanges((await resultsOf(hub, schedule.last_run)) ?? [], results);
  await updateRows(hub.db, "routines", { id: schedule.id }, { last_run: run_id });
  if (quiet) return "done";
  if (!changes) return "same";
  const headline = `changed on ${firstOf(changes.machines, 3).join(", ")}`;
  await addNotice(hub, schedule, { headline, body: changes.text, run_id });
  return "changed";
}

async function report(
  hub: HubContext,
  trigger: RoutineRow,
  { run_id, detail }: OccurrenceRow,
  results: FleetResult[],
) {
  for (const result of results) {
    const isFinding = result.status === "ok";
    await addNotice(hub, trigger, {
      headline: `${detail} on ${nameOf(result)}`,
      body: isFinding
        ? wordsOf(result)
        : `It could not be looked into (${outcomeOf(result)}).\n${wordsOf(result)}`,
      run_id,
      session: isFinding || result.effect !== "none" ? result.session : undefined,
    });
  }
  return "done" as const;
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
      await addNotice(locked, routine, { headline: "has stopped", body });
    });
  }
}
