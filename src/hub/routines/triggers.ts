import { FarhandError } from "../../base/errors.ts";
import type { Nameable } from "../../fleet/targets-index.ts";
import type { Output } from "../../protocol/routes/table.ts";
import { hashSecret } from "../auth/credentials.ts";
import { endedAmong } from "../auth/leases.ts";
import type { HubContext } from "../context/context.ts";
import { masked } from "../runs/masking.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { type Alert, alertsIn, machineFor, namesIn, promptFor } from "./alerts.ts";
import { firstOf } from "./changes.ts";
import { addNotice } from "./notices.ts";
import {
  addOccurrence,
  historyOf,
  machinesOf,
  type OccurrenceRow,
  type RoutineRow,
  startRunOf,
  taskOf,
  withRoutine,
} from "./store.ts";

const HOUR_MS = 60 * 60 * 1000;
/** Each costs a model's turn or a notice, so a storm is held to this many. */
const PER_HOUR = 10;
const ALERTS_PER_REQUEST = 1_000;
const DEPTH = 64;

type Tally = Output<"triggers.fire">;

/** Has a machine's agent look into each new alert of a webhook. */
export async function fireTrigger(hub: HubContext, secret: string, body: unknown): Promise<Tally> {
  const found = await findRow(hub.db, "routines", { secret_hash: hashSecret(secret) });
  const tally = found && (await withRoutine(hub, found.id, (locked, trigger) => fire(locked, trigger, body)));
  if (!tally) throw new FarhandError("not_found", "No trigger has this URL.");
  return tally;
}

async function fire(hub: HubContext, trigger: RoutineRow, body: unknown): Promise<Tally> {
  if (trigger.state !== "active" || (await endedAmong(hub.db, [trigger.lease_id])).length > 0)
    throw new FarhandError("denied", "This trigger is paused, or its author's access has ended.");
  if (body === undefined) throw new FarhandError("invalid", "Send a body of JSON.");
  if (isDeeperThan(body, DEPTH))
    throw new FarhandError("too_large", `The body is nested over ${DEPTH} deep.`);
  const alerts = alertsIn(body);
  const history = await historyOf(hub.db, trigger);
  const recent = history.filter(({ at }) => at > Date.now() - HOUR_MS);
  const [ever, lately] = [keysIn(history), keysIn(recent)];
  const fresh = [...new Map(alerts.map((alert) => [alert.key, alert])).values()].filter(
    ({ key, isDated }) => !(isDated ? ever : lately).has(key),
  );

  const machines = await machinesOf(hub.db, trigger);
  const byMachine = new Map<Nameable | undefined, Alert[]>();
  for (const alert of fresh.slice(0, ALERTS_PER_REQUEST)) {
    const machine = machineFor(alert, machines);
    if (!byMachine.get(machine)?.push(alert)) byMachine.set(machine, [alert]);
  }
  const tally = { started: 0, unmatched: 0, repeated: alerts.length - fresh.length };
  // Alerts that fit no machine are counted apart, so that they can't keep a real one from being looked into.
  const room = {
    started: PER_HOUR - recent.filter(({ status }) => status !== "capped" && status !== "unmatched").length,
    unmatched: PER_HOUR - recent.filter(({ status }) => status === "unmatched").length,
  };
  for (const [machine, own] of byMachine) {
    const fate = machine ? "started" : "unmatched";
    if (room[fate]-- <= 0) continue;
    await take(hub, trigger, machine, own);
    tally[fate] += own.length;
  }
  const capped = fresh.length - tally.started - tally.unmatched;
  if (capped > 0) await noteCapped(hub, trigger, capped, recent);
  return { ...tally, capped };
}

function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((part) => isDeeperThan(part, depth - 1));
}

function keysIn(occurrences: OccurrenceRow[]): Set<string> {
  return new Set(occurrences.flatMap(({ alerts }) => JSON.parse(alerts)));
}

async function take(
  hub: HubContext,
  trigger: RoutineRow,
  machine: Nameable | undefined,
  alerts: Alert[],
): Promise<void> {
  const detail = await masked(firstOf([...new Set(alerts.map(({ name }) => name))], 3).join(", "));
  const occurrence = { detail, count: alerts.length, alerts: JSON.stringify(alerts.map(({ key }) => key)) };
  const task = taskOf(hub, trigger);
  if (machine && "prompt" in task) {
    const run_id = await startRunOf(hub, trigger, { prompt: promptFor(task.prompt, alerts) }, [machine]);
    return addOccurrence(hub.db, trigger, { ...occurrence, status: "running", run_id });
  }
  await addOccurrence(hub.db, trigger, { ...occurrence, status: "unmatched" });
  const named = [...new Set(alerts.flatMap(namesIn).map((pair) => pair.join("=").slice(0, 100)))];
  const body = `Nobody looked into it, since it is about no single one of "${trigger.machines}". ${
    named.length > 0
      ? `It has ${firstOf(named, 5).join(", ")}. "farhand connect label" can give a machine that label.`
      : "Give it a label such as host or instance."
  }`;
  await addNotice(hub, trigger, { headline: `${detail} fits no machine`, body });
}

/** These alerts are not remembered, so one that is sent again later is looked into then. */
async function noteCapped(
  hub: HubContext,
  trigger: RoutineRow,
  count: number,
  recent: OccurrenceRow[],
): Promise<void> {
  const known = recent.find(({ status }) => status === "capped");
  if (known) {
    const { routine_id, number } = known;
    await updateRows(
      hub.db,
      "occurrences",
      { routine_id, number },
      { count: Math.min(known.count + count, 1e9) },
    );
    return;
  }
  const detail = `It takes ${PER_HOUR} an hour, and further alerts are not looked into.`;
  await addOccurrence(hub.db, trigger, { status: "capped", count, detail });
  await addNotice(hub, trigger, { headline: "is getting too many alerts", body: detail });
}
