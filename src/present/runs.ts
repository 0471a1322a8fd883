import type { accountOf } from "../fleet/run.ts";
import type { RunStatus, RunSummary } from "../protocol/runs.ts";

export const RUN_STATUSES: Record<RunStatus, string> = {
  running: "running",
  stopping: "stopping",
  ok: "ok",
  failed: "failed",
  stopped: "stopped",
  rolled_back: "rolled back",
};

/** The headings of a rollout's account. */
export const ACCOUNT: Record<keyof ReturnType<typeof accountOf>, string> = {
  changed: "changed",
  uncertain: "maybe changed",
  checked: "checked",
  failed: "failed",
  rolled_back: "rolled back",
  untouched: "untouched",
};

/** Such as "27 ok, 2 failed, 1 offline". */
export function describeCounts(counts: RunSummary["counts"]): string {
  return Object.entries(counts)
    .sort(([, one], [, other]) => other - one)
    .map(([status, count]) => `${count} ${status === "timeout" ? "timed out" : status}`)
    .join(", ");
}
