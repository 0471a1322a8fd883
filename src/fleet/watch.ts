import { backoff, Changes, pause } from "../base/async.ts";
import { FarhandError } from "../base/errors.ts";
import { type Connection, isTransient, PATIENCE_MS } from "../client/connection.ts";
import type { FleetResult } from "../protocol/fleet.ts";
import type { RunPlan, RunSummary, RunTarget } from "../protocol/runs.ts";
import { type Run, resultOf } from "./run.ts";

/** A notice can be lost, so the hub is asked this often anyway. */
const POLL_MS = 2_000;

/** A run as a client last read it from the hub. */
export interface RunView extends Run {
  summary: RunSummary;
  /** `runs.retry` takes this. */
  version: number;
}

export interface WatchOptions {
  /** Aborting ends the watch with the signal's reason, and leaves the run going. */
  abandon?: AbortSignal;
  /** How long an outage is waited out. */
  patienceMs?: number;
  /** Hears of each new state, with the positions of the machines that have changed. The view's `targets` is reused. */
  onChange?(view: RunView, changed: number[]): void;
  /** Whether to end the watch here. Absent: once the run has ended. */
  until?(view: RunView): boolean;
}

export function isRunning({ status }: Pick<RunSummary, "status">): boolean {
  return status === "running" || status === "stopping";
}

export function resultsOf({ plan, targets, summary }: RunView): FleetResult[] {
  return targets.map((target) => resultOf(plan, target, isRunning(summary)));
}

export function readRun(connection: Connection, id: string): Promise<RunView> {
  return watchRun(connection, id, { until: () => true });
}

/** Keeps a copy of a run up to date, through any loss of the hub, and gives its last state. */
export async function watchRun(
  connection: Connection,
  id: string,
  options: WatchOptions = {},
): Promise<RunView> {
  const {
    abandon,
    onChange,
    patienceMs = PATIENCE_MS,
    until = ({ summary }) => !isRunning(summary),
  } = options;
  const targets: RunTarget[] = [];
  const news = new Changes();
  let isStale = false;
  const markStale = () => {
    isStale = true;
    news.notify();
  };
  const stopListening = connection.on("runs.changed", ({ run }) => run === id && markStale());
  const poll = setInterval(markStale, POLL_MS);
  let plan: RunPlan | undefined;
  let changed: number[] = [];

  async function read(after: number) {
    for (
      let attempts = 0, since = performance.now();
      ;
      await pause(backoff(attempts++, 100, 1_000), abandon)
    ) {
      abandon?.throwIfAborted();
      try {
        return await connection.call("runs.read", { run: id, after });
      } catch (error) {
        if (!isTransient(error) || connection.status.state === "closed") throw error;
        if (performance.now() - since < patienceMs) continue;
        const advice = `The run goes on there: "farhand runs show ${id} --follow" returns to it.`;
        throw new FarhandError("lost", `Contact with the hub was lost. ${advice}`);
      }
    }
  }

  try {
    for (let after = 0; ; ) {
      isStale = false;
      const { summary, version, more, rolling_back: rollingBack, ...page } = await read(after);
      plan ??= page.plan;
      after = version;
      for (const { position, target } of page.targets) {
        targets[position] = target;
        changed.push(position);
      }
      if (more) continue;
      if (!plan) throw new FarhandError("invalid", "The hub did not say what the run is to do.");
      const view = { id, plan, targets, rollingBack, summary, version };
      onChange?.(view, changed);
      changed = [];
      if (until(view)) return view;
      await news.until(() => isStale, abandon);
    }
  } finally {
    stopListening();
    clearInterval(poll);
  }
}
