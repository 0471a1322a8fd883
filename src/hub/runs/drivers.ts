import { isKind } from "../../base/errors.ts";
import { endedAmong } from "../auth/leases.ts";
import type { Topics } from "../bus/bus.ts";
import type { HubContext } from "../context/context.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { exclusively, isOutage } from "../store/transactions.ts";
import { type Connect, RunDriver } from "./driver.ts";

/** The runs that this hub drives. The database says which those are, so a lost message only delays a start or a stop. */
export class RunDrivers {
  private readonly drivers = new Map<string, { driver: RunDriver; done: Promise<void> }>();

  constructor(
    private readonly hub: HubContext,
    private readonly connect: Connect,
  ) {
    hub.closing.addEventListener("abort", () => {
      for (const { driver } of this.drivers.values()) driver.dismissed.abort();
    });
  }

  /** Starts and stops this hub's runs as the database has them, and takes over those whose hub has gone. */
  async review(): Promise<void> {
    const { db, id: own } = this.hub;
    const running = await db
      .selectFrom("runs")
      .leftJoin("hubs", "hubs.id", "runs.hub_id")
      .select(["runs.id", "hub_id", "round", "status", "lease_id", "hubs.id as living"])
      .where("ended", "is", null)
      .execute();
    const ours = running.filter(({ hub_id, living }) => hub_id === own || living === null);
    for (const [id, { driver }] of this.drivers) {
      // One that is not listed has just ended, or has gone with its starter.
      const row = running.find((run) => run.id === id);
      if (row ? row.round !== driver.row.round : true) driver.dismissed.abort();
    }
    const ended = await endedAmong(
      db,
      ours.map(({ lease_id }) => lease_id),
    );
    for (const { id, hub_id, round, status, lease_id } of ours) {
      const current = this.drivers.get(id)?.driver;
      const isStopping = status === "stopping" || ended.includes(lease_id);
      if (current?.row.round !== round)
        await this.start(id, round, { takenOver: hub_id !== own, isStopping });
      else if (isStopping) current.stopping.abort();
    }
  }

  unlock({ run, machine, refusal }: NonNullable<Topics["runs"]>): void {
    this.drivers.get(run)?.driver.unlocks.get(machine)?.(refusal);
  }

  async settled(): Promise<void> {
    await Promise.all([...this.drivers.values()].map(({ done }) => done));
  }

  private async start(
    id: string,
    round: number,
    { takenOver, isStopping }: Record<"takenOver" | "isStopping", boolean>,
  ) {
    const { hub } = this;
    const row = await exclusively(hub.db, `run ${id}`, async (db) => {
      if (takenOver) await updateRows(db, "runs", { id, round }, { hub_id: hub.id, round: round + 1 });
      return findRow(db, "runs", { id, hub_id: hub.id });
    });
    if (!row || row.ended !== null || hub.closing.aborted) return;
    const driver = new RunDriver(hub, row, { takenOver });
    if (isStopping) driver.stopping.abort();
    const done = driver
      .drive(this.connect)
      .catch((error) => this.fail(driver, error))
      .finally(() => this.drivers.get(id)?.driver === driver && this.drivers.delete(id));
    this.drivers.set(id, { driver, done });
  }

  /** After an outage, the next review drives the run again. A fault would only repeat, so it ends the run. */
  private async fail({ row: { id, round }, dismissed }: RunDriver, error: unknown): Promise<void> {
    if (dismissed.signal.aborted || isOutage(error) || isKind(error, "conflict")) return;
    this.hub.log.error(`Could not carry out the run ${id}`, error);
    await updateRows(this.hub.db, "runs", { id, round }, { status: "failed", ended: Date.now() }).catch(
      () => undefined,
    );
  }
}
