import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import { dueAfter } from "../../fleet/cron.ts";
import type { HubContext } from "../context/context.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { addNotice } from "./notices.ts";
import {
  addOccurrence,
  lastOutcomeOf,
  machinesOf,
  type OccurrenceRow,
  type RoutineRow,
  startRunOf,
  taskOf,
  withRoutine,
} from "./store.ts";

/** A time that is later than this, as after a long outage of the hub, is missed rather than made up. */
const LATE_MS = 5 * 60 * 1000;
const MOST_COUNTED = 1_000;

/** Starts each schedule whose time has come. Every hub does this, and the first to lock a schedule moves its time on. */
export async function startDueSchedules(hub: HubContext): Promise<void> {
  const now = Date.now();
  const due = await hub.db
    .selectFrom("routines")
    .select("id")
    .where("state", "=", "active")
    // The second finds a time that was worked out by a clock that has since been put back.
    .where((row) => row.or([row("next_at", "<=", now), row("planned_at", ">", now + LATE_MS)]))
    .execute();
  for (const { id } of due) await withRoutine(hub, id, (locked, schedule) => catchUp(locked, schedule, now));
}

async function catchUp(hub: HubContext, schedule: RoutineRow, now: number): Promise<void> {
  const { id, state, next_at, planned_at } = schedule;
  if (state !== "active" || next_at === null || (next_at > now && planned_at <= now + LATE_MS)) return;
  const after = dueAfter(schedule);
  let latest: number | undefined;
  for (let time = Math.max(next_at, after(now - LATE_MS)); time <= now; time = after(time)) latest = time;
  let missed = 0;
  for (let time = next_at; time < (latest ?? now) && missed < MOST_COUNTED; time = after(time)) missed++;
  await updateRows(hub.db, "routines", { id }, { next_at: after(now), planned_at: now });
  if (missed > 0) {
    const detail = "No hub was running at the time.";
    await addOccurrence(hub.db, schedule, { at: next_at, status: "missed", count: missed, detail });
  }
  // After a clock has been put back, a time can come round a second time.
  if (latest === undefined || (await findRow(hub.db, "occurrences", { routine_id: id, at: latest }))) return;
  try {
    await runSchedule(hub, schedule, { at: latest });
  } catch (error) {
    if (!isKind(error, "conflict", "not_found", "config")) throw error;
    await noteUnstarted(hub, schedule, latest, error);
  }
}

/** Starts a run of a schedule that has none going, and gives its id. Call it inside `withRoutine`. */
export async function runSchedule(
  hub: HubContext,
  schedule: RoutineRow,
  occurrence: Partial<Pick<OccurrenceRow, "at" | "quiet" | "detail">>,
): Promise<string> {
  const going = await findRow(hub.db, "occurrences", { routine_id: schedule.id, status: "running" });
  if (going) throw new FarhandError("conflict", `Its run ${going.run_id} had not ended.`);
  const machines = await machinesOf(hub.db, schedule);
  if (machines.length === 0)
    throw new FarhandError(
      "not_found",
      `No machine matches "${schedule.machines}" any more, or a name in it fits several.`,
    );
  const run_id = await startRunOf(hub, schedule, taskOf(hub, schedule), machines, {
    byHand: occurrence.at === undefined,
  });
  await addOccurrence(hub.db, schedule, { ...occurrence, status: "running", run_id });
  return run_id;
}

async function noteUnstarted(
  hub: HubContext,
  schedule: RoutineRow,
  at: number,
  error: unknown,
): Promise<void> {
  const previous = await lastOutcomeOf(hub.db, schedule);
  const [status, detail] = [isKind(error, "conflict") ? "skipped" : "failed", messageOf(error)] as const;
  await addOccurrence(hub.db, schedule, { at, status, detail });
  if (status === "failed" && previous?.detail !== detail)
    await addNotice(hub, schedule, { headline: "could not run", body: detail });
}
