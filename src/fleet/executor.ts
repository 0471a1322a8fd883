import { inParallel } from "../base/async.ts";
import type { Attempt } from "../protocol/fleet.ts";
import type { RunStatus, RunTarget, StepName } from "../protocol/runs.ts";
import { advance, endingOf, isUnderway, nextStep, nextWave, type Run, type RunEvent } from "./run.ts";

/** One step on one machine, as it is handed to whoever sends it. */
export interface Assignment {
  target: RunTarget;
  name: StepName;
  session: string;
  /** When it may first have reached the machine. 0: only its result is wanted. Absent: it has never been sent. */
  sentAt?: number;
  onWait(waits: RunTarget["waits"]): void;
}

/** What the executor needs of the place that it runs in: a hub, or an agent's turn. */
export interface RunHost {
  /** Aborts when the run is to stop. The host then stops what it has sent. */
  stopping: AbortSignal;
  /** Resolves once these changes, and all before them, would survive a crash. Rejects if the run is no longer this host's. */
  record(changes: { targets: ReadonlyMap<number, RunTarget>; rollingBack: boolean }): Promise<void>;
  judge(target: RunTarget, onWait: Assignment["onWait"]): Promise<NonNullable<RunTarget["verdict"]>>;
  perform(assignment: Assignment): Promise<Attempt>;
}

/** Carries a run on from wherever it stands, and gives how it ended. Every rule is the reducer's. */
export async function executeRun(from: Run, host: RunHost): Promise<{ run: Run; status: RunStatus }> {
  const run = { ...from, targets: [...from.targets] };
  const state = () => ({ stopping: host.stopping.aborted });

  function apply(positions: Iterable<number>, event: RunEvent): Promise<void> {
    const targets = new Map<number, RunTarget>();
    for (const position of positions) {
      const before = run.targets[position];
      if (!before) continue;
      run.targets[position] = advance(run, before, event);
      targets.set(position, run.targets[position]);
    }
    return host.record({ targets, rollingBack: run.rollingBack });
  }

  /** What follows waits only for a later record, which fails as this one would. */
  const applySoon = (position: number, event: RunEvent) =>
    void apply([position], event).catch(() => undefined);

  const onWaitAt = (position: number) => (waits: RunTarget["waits"]) =>
    applySoon(position, { type: "waiting", waits });

  async function work(position: number): Promise<void> {
    for (let target = run.targets[position]; target; target = run.targets[position]) {
      const name = nextStep(target);
      // A step that is under way already was begun by an earlier host, and may have reached its machine.
      const inherited = name && target[name]?.underway;
      if (!name || (host.stopping.aborted && !isUnderway(target))) return;
      if (!inherited) await apply([position], { type: "sending", step: name, at: Date.now() });
      const { session, underway } = run.targets[position]?.[name] ?? {};
      if (!session || !underway) return;
      const outcome = await host.perform({
        target,
        name,
        session,
        sentAt: underway.intent === "fetch" ? 0 : inherited?.since,
        onWait: onWaitAt(position),
      });
      applySoon(position, { type: "ended", step: name, outcome });
    }
  }

  async function judge(position: number): Promise<void> {
    const target = run.targets[position];
    if (target && !host.stopping.aborted)
      applySoon(position, { type: "judged", verdict: await host.judge(target, onWaitAt(position)) });
  }

  for (let wave = nextWave(run, state()); wave.type !== "end"; wave = nextWave(run, state())) {
    if (wave.type !== "roll_back")
      await inParallel(wave.positions, run.plan.parallel, wave.type === "judge" ? judge : work);
    else {
      run.rollingBack = true;
      await apply(run.targets.keys(), { type: "rolling_back" });
    }
  }
  await host.record({ targets: new Map(), rollingBack: run.rollingBack });
  return { run, status: endingOf(run, state()) };
}
