import { setImmediate as nextPass } from "node:timers/promises";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import type { RunHost } from "../../fleet/executor.ts";
import type { Run } from "../../fleet/run.ts";
import { type RunStatus, type RunTarget, STEPS } from "../../protocol/runs.ts";
import { type Actor, dispatchKey, recordAll } from "../auth/audit.ts";
import type { HubContext } from "../context/context.ts";
import { updateRows } from "../store/rows.ts";
import { type Db, flag } from "../store/tables.ts";
import { exclusively, isOutage } from "../store/transactions.ts";
import { type RunRow, saveTargets, Tally } from "./store.ts";

const OUTAGE_RETRY_MS = 500;

/** Writes one round of a run to the database. Changes that come together share a transaction, and so one wait for the disk. */
export class RunWriter {
  private readonly targets: RunTarget[];
  private readonly tally: Tally;
  private unwritten = new Map<number, RunTarget>();
  /** The dispatches among those, which go into the audit log with them. */
  private dispatches: Parameters<typeof recordAll>[1][number][] = [];
  private rollingBack: boolean;
  private version: number;
  private last: Promise<void> = Promise.resolve();
  private next?: Promise<void>;

  constructor(
    private readonly hub: HubContext,
    private readonly row: RunRow,
    private readonly run: Run,
    private readonly actor: Actor,
    /** Aborts when this hub no longer drives the run. What it then makes of its broken calls must not be written. */
    private readonly dismissed: AbortSignal,
  ) {
    this.targets = [...run.targets];
    this.tally = new Tally(run.plan, run.targets, true);
    this.rollingBack = run.rollingBack;
    this.version = row.version;
  }

  readonly record: RunHost["record"] = ({ targets, rollingBack }) => {
    this.rollingBack = rollingBack;
    for (const [position, target] of targets) {
      this.noteDispatch(this.targets[position], target);
      this.tally.replace(this.targets[position], target);
      this.targets[position] = target;
      this.unwritten.set(position, target);
    }
    this.next ??= this.last.then(() => nextPass()).then(() => this.flush());
    this.last = this.next;
    return this.next;
  };

  async end(status: RunStatus): Promise<void> {
    const tally = new Tally(this.run.plan, this.targets, false).columns;
    await this.write({ ...tally, status, ended: Date.now() }, async () => undefined);
  }

  private async flush(): Promise<void> {
    const { unwritten, dispatches, version, actor } = this;
    [this.next, this.unwritten, this.dispatches] = [undefined, new Map(), []];
    if (unwritten.size === 0) return;
    this.version += unwritten.size;
    await this.write(
      { ...this.tally.columns, version: this.version, rolling_back: flag(this.rollingBack) },
      async (db) => {
        await saveTargets(db, this.row.id, version, unwritten);
        await recordAll({ db, actor }, dispatches);
      },
    );
  }

  /** Waits out an outage of the database. Writing twice does no harm. */
  private async write(columns: Partial<RunRow>, more: (db: Db) => Promise<void>): Promise<void> {
    const { id, round, user_id } = this.row;
    for (; ; await pause(OUTAGE_RETRY_MS, this.dismissed)) {
      this.dismissed.throwIfAborted();
      try {
        await exclusively(this.hub.db, `run ${id}`, async (db) => {
          const { numUpdatedRows } = await updateRows(db, "runs", { id, round }, columns);
          if (!numUpdatedRows) throw new FarhandError("conflict", `Run ${id} is no longer this hub's.`);
          await more(db);
        });
        break;
      } catch (error) {
        if (!isOutage(error)) throw error;
      }
    }
    this.hub.bus.publish("user", user_id, { name: "runs.changed", params: { run: id } });
  }

  private noteDispatch(before: RunTarget | undefined, after: RunTarget): void {
    for (const name of STEPS) {
      const { attempts = 0, session = "" } = after[name] ?? {};
      if (attempts <= (before?.[name]?.attempts ?? 0)) continue;
      const asks = name === "task" && "prompt" in this.run.plan.task;
      const upgrades = name === "task" && "upgrade" in this.run.plan.task;
      const action = asks ? "session.send" : upgrades ? "machine.upgrade" : "exec.run";
      const once = dispatchKey(this.row.user_id, action, session, asks ? session : undefined);
      this.dispatches.push({
        kind: "dispatch",
        action,
        target: after.hostname,
        detail: { session, run: this.row.id },
        once,
      });
    }
  }
}
