import { FarhandError } from "../../base/errors.ts";
import { firstNames } from "../../base/lists.ts";
import type { Nameable } from "../../fleet/targets-index.ts";
import type { Output } from "../../protocol/routes/table.ts";
import { hashSecret } from "../auth/credentials.ts";
import { endedAmong } from "../auth/leases.ts";
import type { HubContext } from "../context/context.ts";
import { masked } from "../runs/masking.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { flag } from "../store/tables.ts";
import { type Alert, alertsIn, lotsOf, machineFor, namesIn, promptFor } from "./alerts.ts";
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
/** The least time between further tries at an alert that could not be looked into. */
const RETRY_MS = 10 * 60 * 1000;
const ALERTS_PER_REQUEST = 1_000;
const DEPTH = 64;

type Tally = Output<"triggers.fire">;

/** Each kind has an hourly allowance of its own, so that the other two can't keep a new alert from being looked into. */
type Kind = "new" | "retry" | "unmatched";

/** The alerts of one entry in the history. */
interface Lot {
  kind: Kind;
  machine?: Nameable;
  alerts: Alert[];
}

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
  const { lots, repeated } = await sortOut(hub, trigger, alerts, history);
  const tally = { started: 0, unmatched: 0, repeated };
  const room = { new: PER_HOUR, retry: PER_HOUR, unmatched: PER_HOUR };
  for (const { status, quiet } of recent)
    if (status !== "capped") room[status === "unmatched" ? status : quiet ? "retry" : "new"]--;
  for (const lot of lots) {
    if (room[lot.kind]-- > 0) {
      await take(hub, trigger, lot);
      tally[lot.machine ? "started" : "unmatched"] += lot.alerts.length;
    } else if (lot.kind === "retry") tally.repeated += lot.alerts.length;
  }
  const capped = alerts.length - tally.started - tally.unmatched - tally.repeated;
  if (capped > 0) await noteCapped(hub, trigger, capped, recent);
  return { ...tally, capped };
}

/** Counts the alerts that call for nothing, and parts the rest into lots. Every machine's first lot comes before any second. */
async function sortOut(hub: HubContext, trigger: RoutineRow, alerts: Alert[], history: OccurrenceRow[]) {
  const wasTaken = among(history.filter(({ status }) => status === "running" || status === "done"));
  const wasUnmatched = among(history.filter(({ status }) => status === "unmatched"));
  const hasFailed = among(history.filter(({ status }) => status === "failed"));
  const wasJustRetried = among(history.filter(({ quiet, at }) => quiet && at > Date.now() - RETRY_MS));
  const waiting = [...new Map(alerts.map((alert) => [alert.key, alert])).values()].filter(
    (alert) => !wasTaken(alert) && !wasJustRetried(alert),
  );
  let repeated = alerts.length - waiting.length;

  const machines = await machinesOf(hub.db, trigger);
  const byMachine = new Map<Nameable | undefined, Alert[]>();
  // Those that have been seen before come last, so that they can't crowd out the new.
  const isKnown = (alert: Alert) => Number(wasUnmatched(alert) || hasFailed(alert));
  waiting.sort((one, other) => isKnown(one) - isKnown(other));
  repeated += waiting.splice(ALERTS_PER_REQUEST).filter(isKnown).length;
  for (const alert of waiting) {
    const machine = machineFor(alert, machines);
    if (!machine && wasUnmatched(alert)) repeated++;
    else if (!byMachine.get(machine)?.push(alert)) byMachine.set(machine, [alert]);
  }

  const rounds: Lot[][] = [];
  for (const [machine, own] of byMachine) {
    const isPointless = machine && own.some(hasFailed) && !(await isOnline(hub, machine));
    const wanted = isPointless ? own.filter((alert) => !hasFailed(alert)) : own;
    repeated += own.length - wanted.length;
    for (const [round, lot] of (machine ? lotsOf(wanted) : [wanted]).entries()) {
      const kind = !machine ? "unmatched" : lot.every(hasFailed) ? "retry" : "new";
      rounds[round] ??= [];
      rounds[round].push({ kind, machine, alerts: lot });
    }
  }
  return { lots: rounds.flat(), repeated };
}

/** Tests whether an alert is among those of these entries. One with no start time is so only for an hour. */
function among(occurrences: OccurrenceRow[]): (alert: Alert) => boolean {
  const ever = keysIn(occurrences);
  const lately = keysIn(occurrences.filter(({ at }) => at > Date.now() - HOUR_MS));
  return ({ key, isDated }) => (isDated ? ever : lately).has(key);
}

async function isOnline({ db }: HubContext, { id }: Nameable): Promise<boolean> {
  return Boolean((await findRow(db, "machines", { id }))?.hub_id);
}

function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((part) => isDeeperThan(part, depth - 1));
}

function keysIn(occurrences: OccurrenceRow[]): Set<string> {
  return new Set(occurrences.flatMap(({ alerts }) => JSON.parse(alerts)));
}

async function take(hub: HubContext, trigger: RoutineRow, { kind, machine, alerts }: Lot): Promise<void> {
  const detail = await masked(firstNames([...new Set(alerts.map(({ name }) => name))], 3));
  const occurrence = { detail, count: alerts.length, alerts: JSON.stringify(alerts.map(({ key }) => key)) };
  const task = taskOf(hub, trigger);
  if (machine && "prompt" in task) {
    const run_id = await startRunOf(hub, trigger, { prompt: promptFor(task.prompt, alerts) }, [machine]);
    return addOccurrence(hub.db, trigger, {
      ...occurrence,
      status: "running",
      run_id,
      quiet: flag(kind === "retry"),
    });
  }
  await addOccurrence(hub.db, trigger, { ...occurrence, status: "unmatched" });
  const named = [...new Set(alerts.flatMap(namesIn).map((pair) => pair.join("=").slice(0, 100)))];
  const body = `Nobody looked into it, since it is about no single one of "${trigger.machines}". ${
    named.length > 0
      ? `It has ${firstNames(named, 5)}. "farhand connect label" can give a machine that label.`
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
