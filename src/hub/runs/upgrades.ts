import { pause } from "../../base/async.ts";
import { type Failure, FarhandError, toFailure } from "../../base/errors.ts";
import { VERSION } from "../../base/version.ts";
import type { Assignment } from "../../fleet/executor.ts";
import { notSent } from "../../fleet/run-on-machine.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import type { Attempt } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import {
  UPGRADE_COMMAND,
  type UpgradeAnswer,
  type UpgradeCall,
  type UpgradeOrder,
  type UpgradeReport,
} from "../../protocol/upgrade.ts";
import { requireAgents, requirePermission } from "../auth/permissions.ts";
import { type Origin, principalOf } from "../auth/principal.ts";
import type { HubContext } from "../context/context.ts";
import { announceMachine, requireMachine } from "../machines/registry.ts";
import { deleteRows, findRow, updateRows } from "../store/rows.ts";
import type { Tables } from "../store/tables.ts";
import { exclusively, isOutage } from "../store/transactions.ts";
import type { RunRow } from "./store.ts";

// An upgrade's order waits in the database, where any hub can hand it to its machine and take the report.

const POLL_MS = 250;
const NUDGE_MS = 2_000;
/** A daemon whose link is refused asks at each of its heartbeats, so it has this long to come for an order. */
const PICK_UP_MS = LIMITS.heartbeatMs * LIMITS.missedHeartbeats;
/** Longer than a machine gives its download and its trial together. */
const REPORT_MS = 15 * 60_000;

const NO_OUTPUT = { stdout: "", stderr: "" };

type Machine = Tables["machines"];

/** The hub's end of the exchange in `protocol/upgrade.ts`. */
export async function exchangeUpgrade(
  hub: HubContext & { actor: Origin },
  { build, version, report }: UpgradeCall,
): Promise<UpgradeAnswer> {
  const { machine_id, workspace_id } = hub.actor.credential;
  const machine = machine_id ?? "";
  const known = await requireMachine(hub.db, workspace_id, machine);
  const order = await exclusively(hub.db, `machine ${machine}`, async (db) => {
    // A machine whose link is refused is known only by this.
    if (known.hub_id === null)
      await updateRows(db, "machines", { id: machine }, { build, version, last_seen: Date.now() });
    if (report)
      await updateRows(
        db,
        "upgrades",
        { machine_id: machine, id: report.order },
        { report: JSON.stringify(report) },
      );
    const waiting = await db
      .selectFrom("upgrades")
      .selectAll()
      .where("machine_id", "=", machine)
      .where("report", "is", null)
      .where("ordered", ">", Date.now() - PICK_UP_MS)
      .orderBy("ordered")
      .executeTakeFirst();
    if (waiting) await updateRows(db, "upgrades", { id: waiting.id }, { taken: 1 });
    return waiting && (JSON.parse(waiting.body) as UpgradeOrder);
  });
  if (known.build !== build) announceMachine(hub, workspace_id, machine);
  return { order };
}

export interface UpgradeHost {
  hub: HubContext;
  run: RunRow;
  stopping: AbortSignal;
  /** Aborts when this hub no longer drives the run. */
  dismissed: AbortSignal;
  /** True once the machine's password has been given. */
  unlock(): Promise<boolean>;
}

/** Makes one attempt at upgrading a machine, for a run. */
export async function upgradeMachine(
  host: UpgradeHost,
  { target, session, sentAt }: Assignment,
): Promise<Attempt> {
  const { db } = host.hub;
  async function once(): Promise<Attempt> {
    if (!(await findRow(db, "upgrades", { id: session }))) {
      const refusal = await place(host, target.id, session, sentAt === 0).catch((error) =>
        error instanceof FarhandError && !isOutage(error) ? toFailure(error) : Promise.reject(error),
      );
      if (refusal) return untouched(refusal);
    }
    return follow(host, session);
  }

  const outcome = await once();
  if (outcome.error?.kind !== "password_required") return outcome;
  if ((await findRow(db, "machines", { id: target.id }))?.hub_id === null) {
    const message = `${outcome.error.message} That can't be given while its link is refused, so run the install line there.`;
    return untouched({ kind: "password_required", message });
  }
  const given = await host.unlock().catch(toFailure);
  if (given !== true) return given ? untouched(given) : outcome;
  await deleteRows(db, "upgrades", { id: session });
  return once();
}

function untouched(error: Failure): Attempt {
  return notSent({ command: UPGRADE_COMMAND }, error);
}

/** Stores the order, as the run's person with the rights that they have now. Throws if it can't be given. */
async function place({ hub: { db, site }, run }: UpgradeHost, id: string, order: string, onlyAsks: boolean) {
  if (onlyAsks) throw new FarhandError("not_found", "The machine was never given this order.");
  const actor = await principalOf(db, { ...JSON.parse(run.origin), lease: run.lease_id });
  await requireAgents(db);
  await requirePermission(db, actor, "run");
  const { hostname, hub_id, last_seen, build, version } = await requireMachine(db, actor.workspace.id, id);
  if (build === null && version !== null) {
    const line = `curl -fsSL ${site.sharedUrl ?? site.localUrl}install.sh | sh`;
    const advice = `Run this there once, as its daemon's account or, for a system unit, as root, and it stays the same machine: ${line}`;
    throw new FarhandError(
      "unsupported",
      `The Farhand on ${hostname} is too old to upgrade itself. ${advice}`,
    );
  }
  if (hub_id === null && (last_seen ?? 0) < Date.now() - PICK_UP_MS)
    throw new FarhandError("offline", `${hostname} is offline.`);
  const caller = { id: actor.user.id, name: actor.user.name, admin: actor.workspaceAdmin };
  const body = JSON.stringify({
    id: order,
    caller,
    build: OWN_BUILD,
    version: VERSION,
  } satisfies UpgradeOrder);
  const row = {
    id: order,
    run_id: run.id,
    machine_id: id,
    body,
    ordered: Date.now(),
    taken: 0,
    report: null,
  } as const;
  await db.insertInto("upgrades").values(row).execute();
  return undefined;
}

/** Waits for an order's report. Until its machine has taken the order, it can be withdrawn. */
async function follow({ hub, stopping, dismissed }: UpgradeHost, id: string): Promise<Attempt> {
  const { db } = hub;
  for (let nudgedAt = 0; ; await pause(POLL_MS, dismissed)) {
    dismissed.throwIfAborted();
    const row = await findRow(db, "upgrades", { id });
    const machine = row && (await findRow(db, "machines", { id: row.machine_id }));
    if (!row || !machine) return unknown("The machine was removed.");
    if (row.report) return outcomeOf(JSON.parse(row.report), JSON.parse(row.body));
    const age = Date.now() - row.ordered;
    if (row.taken && stopping.aborted)
      return unknown(`${machine.hostname} had begun, and finishes or goes back by itself.`);
    if (age > REPORT_MS) return unknown(`${machine.hostname} has not said how its upgrade ended.`);
    if (!row.taken && (stopping.aborted || age > PICK_UP_MS)) {
      const withdraw = () =>
        exclusively(db, `machine ${machine.id}`, (db) => deleteRows(db, "upgrades", { id, taken: 0 }));
      if (!(await withdraw()).numDeletedRows) continue;
      if (stopping.aborted)
        return { ...untouched({ kind: "conflict", message: "It was stopped." }), status: "stopped" };
      return untouched({ kind: "offline", message: `${machine.hostname} did not come for its order.` });
    }
    if (age > PICK_UP_MS || Date.now() - nudgedAt < NUDGE_MS) continue;
    nudgedAt = Date.now();
    nudge(hub, machine);
  }
}

/** A nudge may be lost, and is repeated. */
function nudge({ bus }: HubContext, { id: machine, hub_id: hub, epoch }: Machine): void {
  if (hub !== null)
    bus.request({ hub, machine, epoch }, { method: "link.upgrade", params: {} }).catch(() => undefined);
}

function unknown(message: string): Attempt {
  return {
    ...NO_OUTPUT,
    exit_code: null,
    status: "unknown",
    effect: "maybe",
    error: { kind: "lost", message },
  };
}

/** An upgrade reads as a command would: one that was taken back has run, and failed. */
function outcomeOf({ restarted, error }: UpgradeReport, { version, build }: UpgradeOrder): Attempt {
  if (error && !restarted) return untouched(error);
  if (error)
    return { ...NO_OUTPUT, status: "failed", effect: "done", exit_code: 1, stderr: `${error.message}\n` };
  const stdout = `${restarted ? "Upgraded to" : "Already runs"} Farhand ${version} (build ${build}).\n`;
  return { ...NO_OUTPUT, status: "ok", effect: restarted ? "done" : "none", exit_code: 0, stdout };
}
