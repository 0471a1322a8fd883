import { FarhandError, isKind } from "../../base/errors.ts";
import { type Run, resultOf } from "../../fleet/run.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { RunPlan, RunSummary, RunTarget } from "../../protocol/runs.ts";
import type { Member } from "../auth/users.ts";
import { findRow, insertBatches } from "../store/rows.ts";
import { type Db, isoTime, type Tables } from "../store/tables.ts";
import type { Vault } from "../store/vault.ts";

const ROWS_PER_INSERT = 200;

export type RunRow = Tables["runs"];

/** Another person's run is not found, like one that doesn't exist. */
export async function requireRun(db: Db, { user, workspace }: Member, id: string): Promise<RunRow> {
  const row = await findRow(db, "runs", { id, user_id: user.id, workspace_id: workspace.id });
  if (row) return row;
  throw new FarhandError(
    "not_found",
    `You have no run ${id} in this workspace. "farhand runs list" shows them.`,
  );
}

export function planOf(vault: Vault, row: RunRow): RunPlan {
  const plan: RunPlan = JSON.parse(vault.open(row.plan, "This run's task"));
  return row.input === null ? plan : { ...plan, input: "given" };
}

export async function loadRun(db: Db, vault: Vault, row: RunRow): Promise<Run> {
  const rows = await db
    .selectFrom("run_targets")
    .select("body")
    .where("run_id", "=", row.id)
    .orderBy("position")
    .execute();
  const targets = rows.map(({ body }): RunTarget => JSON.parse(body));
  return { id: row.id, plan: planOf(vault, row), targets, rollingBack: row.rolling_back === 1 };
}

/** Writes machines' states, each with a version of its own after `version`. Gives the last. */
export async function saveTargets(
  db: Db,
  run: string,
  version: number,
  targets: Iterable<[number, RunTarget]>,
): Promise<number> {
  const rows = [...targets].map(([position, target], index) => ({
    run_id: run,
    position,
    version: version + index + 1,
    body: JSON.stringify(target),
  }));
  for (const batch of insertBatches(rows, ROWS_PER_INSERT)) {
    await db
      .insertInto("run_targets")
      .values(batch)
      .onConflict((conflict) =>
        conflict
          .columns(["run_id", "position"])
          .doUpdateSet((row) => ({ version: row.ref("excluded.version"), body: row.ref("excluded.body") })),
      )
      .execute();
  }
  return version + rows.length;
}

/** What a list says of a run's machines, kept up to date one machine at a time. */
export class Tally {
  private readonly counts: RunSummary["counts"] = {};
  private readonly locked = new Map<string, Target>();

  constructor(
    private readonly plan: RunPlan,
    targets: readonly RunTarget[],
    private readonly running: boolean,
  ) {
    for (const target of targets) this.replace(undefined, target);
  }

  get columns(): Pick<RunRow, "counts" | "locked"> {
    const counts = Object.fromEntries(Object.entries(this.counts).filter(([, count]) => count > 0));
    return { counts: JSON.stringify(counts), locked: JSON.stringify([...this.locked.values()]) };
  }

  replace(before: RunTarget | undefined, after: RunTarget): void {
    if (before) this.count(before, -1);
    this.count(after, 1);
    const { id, hostname, waits } = after;
    if (waits === "password" && this.running) this.locked.set(id, { id, hostname });
    else this.locked.delete(id);
  }

  private count(target: RunTarget, change: 1 | -1): void {
    const { status } = resultOf(this.plan, target, this.running);
    this.counts[status] = (this.counts[status] ?? 0) + change;
  }
}

export function summaryOf(vault: Vault, row: Omit<RunRow, "plan">): RunSummary {
  const counts: RunSummary["counts"] = JSON.parse(row.counts);
  return {
    id: row.id,
    kind: row.kind,
    title: titleIn(vault, row.title),
    status: row.status,
    started: isoTime(row.started),
    ended: row.ended === null ? null : isoTime(row.ended),
    machines: Object.values(counts).reduce((sum, count) => sum + count, 0),
    counts,
    locked: JSON.parse(row.locked),
  };
}

/** One run from before a change of the hub's secret must not keep the others from being listed. */
function titleIn(vault: Vault, sealed: string): string {
  try {
    return vault.open(sealed);
  } catch (error) {
    if (isKind(error, "config")) return "(stored with another secret of the hub's)";
    throw error;
  }
}
