import type { Failure } from "../base/errors.ts";
import { mintSessionId } from "../base/ids.ts";
import {
  type Attempt,
  type FleetResult,
  TASK_EFFECTS,
  type Target,
  type TaskEffect,
} from "../protocol/fleet.ts";
import type { Named } from "../protocol/records.ts";
import {
  type RunPlan,
  type RunStatus,
  type RunTarget,
  STEPS,
  type Step,
  type StepName,
} from "../protocol/runs.ts";

// The rules of a run, as pure functions: how an event changes a machine's state, and what is to be done next.

export interface Run {
  id: string;
  plan: RunPlan;
  /** In the order asked. */
  targets: readonly RunTarget[];
  /** A stage has failed, and from then on the run only takes its changes back. */
  rollingBack: boolean;
}

type Header = Omit<Run, "targets">;

export type RunEvent =
  | { type: "judged"; verdict: NonNullable<RunTarget["verdict"]> }
  /** It is recorded before anything is sent, so that a crash can only make the run believe too much, never too little. */
  | { type: "sending"; step: StepName; at: number }
  | { type: "waiting"; waits: RunTarget["waits"] }
  | { type: "ended"; step: StepName; outcome: Attempt }
  | { type: "rolling_back" }
  /** `rerun` and `skip` are a person's choices for this very machine. */
  | { type: "retry"; again?: boolean; rerun?: boolean; skip?: boolean };

export function newTarget(run: string, { id, hostname, name }: Target & Named): RunTarget {
  const task: Step = { session: mintSessionId(id, run), attempts: 0, due: "start" };
  return { id, hostname, ...(name && { name }), effect: "none", task };
}

/** The reducer. */
export function advance(run: Header, target: RunTarget, event: RunEvent): RunTarget {
  switch (event.type) {
    case "judged":
      return { ...target, verdict: event.verdict };
    case "sending":
      return send(run, target, event.step, event.at);
    case "waiting":
      return { ...target, waits: event.waits };
    case "ended":
      return withFollowUp(run, end(target, event.step, event.outcome));
    case "rolling_back":
      return withFollowUp(run, {
        ...target,
        task: due(target.task),
        check: target.check && due(target.check),
      });
    case "retry":
      return retry(run, target, event);
  }
}

function send({ id }: Header, target: RunTarget, name: StepName, since: number): RunTarget {
  const step = target[name];
  if (!step?.due || step.underway) return target;
  const underway = { intent: step.due, since };
  if (step.due === "fetch") return { ...target, [name]: { ...due(step), underway } };
  const attempts = step.attempts + 1;
  const session = attempts === 1 ? step.session : sessionOf(id, target, name, attempts);
  // An earlier check says nothing of this attempt.
  const check = name === "task" && target.check ? { ...due(target.check), outcome: undefined } : target.check;
  return { ...target, check, [name]: { session, attempts, underway } };
}

function end(target: RunTarget, name: StepName, reported: Attempt): RunTarget {
  const step = target[name];
  if (!step?.underway) return target;
  // What an attempt was once said to have maybe done stands, whatever a later look finds.
  const outcome = { ...reported, effect: furthest(step.outcome?.effect ?? "none", reported.effect) };
  const effect = name === "task" ? furthest(target.effect, outcome.effect) : target.effect;
  return { ...target, effect, waits: undefined, [name]: { ...step, underway: undefined, outcome } };
}

/** Makes due what follows by itself from where a machine stands: its check or, after a failed stage, its rollback. */
function withFollowUp({ id, plan, rollingBack }: Header, target: RunTarget): RunTarget {
  const first = (name: StepName): Step => ({ session: sessionOf(id, target, name, 1), attempts: 0 });
  if (rollingBack) {
    // A command that may still be running is not taken back unless a person says so.
    const isChanged = target.effect === "done" && target.task.outcome?.effect !== "maybe";
    return isChanged && !target.rollback ? { ...target, rollback: due(first("rollback"), "start") } : target;
  }
  const isUnchecked = plan.check !== undefined && !target.check?.outcome && !target.check?.underway;
  if (!isUnchecked || target.task.outcome?.status !== "ok" || target.task.due) return target;
  return { ...target, check: due(target.check ?? first("check"), "start") };
}

function retry(
  run: Header,
  before: RunTarget,
  { again, rerun: isChosen, skip }: Extract<RunEvent, { type: "retry" }>,
): RunTarget {
  const waived = !isChosen && (before.waived || skip);
  const [task, check, rollback] = STEPS.map((name) => before[name] && due(before[name]));
  const target = {
    ...before,
    verdict: undefined,
    waits: undefined,
    waived: waived || undefined,
    task: task ?? before.task,
    check,
    rollback,
  };
  // A step that a fault left under way is taken up as it is.
  if (waived || isUnderway(target)) return target;

  /** `effect` is what all attempts at the step have done. */
  function retried(step: Step, effect: TaskEffect = step.outcome?.effect ?? "none"): Step {
    const { outcome } = step;
    if (outcome?.status === "ok") return step;
    if (isChosen || effect === "none") return due(step, "start");
    if (outcome?.status === "unknown") return due(step, "fetch");
    return again && effect === "done" && outcome?.effect !== "maybe" ? due(step, "start") : step;
  }

  if (run.rollingBack) {
    const forced = isChosen && target.effect !== "none" && !rollback;
    const known = forced
      ? withFollowUp(run, { ...target, effect: "done", task: { ...target.task, outcome: undefined } })
      : target;
    const fetched = target.task.outcome?.status === "unknown" && !known.rollback;
    return {
      ...target,
      task: due(target.task, fetched ? "fetch" : undefined),
      rollback: known.rollback && retried(known.rollback),
    };
  }
  if (target.task.outcome?.status !== "ok") return { ...target, task: retried(target.task, target.effect) };
  if (!check?.outcome || check.outcome.status === "ok") return withFollowUp(run, target);
  // A check only looks, so it is made afresh, unless the last one may yet have an answer.
  return {
    ...target,
    check: due(check, check.outcome.status === "unknown" && !again && !isChosen ? "fetch" : "start"),
  };
}

function due(step: Step, intent?: Step["due"]): Step {
  return { ...step, due: intent };
}

function sessionOf(run: string, { id }: Target, name: StepName, attempt: number): string {
  return mintSessionId(id, `${run}${STEPS.indexOf(name)}${attempt.toString(16).padStart(3, "0")}`);
}

function furthest(one: TaskEffect, other: TaskEffect): TaskEffect {
  return TASK_EFFECTS.indexOf(one) > TASK_EFFECTS.indexOf(other) ? one : other;
}

/** The step that a machine is at, or is to take next. */
export function nextStep(target: RunTarget): StepName | undefined {
  return STEPS.find((name) => target[name]?.underway) ?? STEPS.find((name) => target[name]?.due);
}

export function isUnderway(target: RunTarget): boolean {
  return STEPS.some((name) => target[name]?.underway);
}

/** What is to be done next, on the machines at these positions. Each wave ends before the next is chosen. */
export type Wave = { type: "judge" | "work"; positions: number[] } | { type: "roll_back" } | { type: "end" };

export function nextWave(run: Run, { stopping }: { stopping: boolean }): Wave {
  const { plan, targets, rollingBack } = run;
  const where = (holds: (target: RunTarget) => unknown, among = [...targets.keys()]) =>
    among.filter((position) => targets[position] && holds(targets[position]));
  const work = (positions: number[]): Wave | undefined =>
    positions.length > 0 ? { type: "work", positions } : undefined;
  if (stopping) return work(where(isUnderway)) ?? { type: "end" };

  const stages = stagesOf(plan, targets.length);
  if (rollingBack) {
    const latest = stages.findLast((stage) => where(nextStep, stage).length > 0) ?? [];
    return work(where(nextStep, latest).reverse()) ?? { type: "end" };
  }
  if (isRollout(plan)) {
    const unjudged = where((target) => !target.verdict && target.task.due === "start");
    if (unjudged.length > 0) return { type: "judge", positions: unjudged };
    if (targets.some(({ verdict }) => verdict?.refusal)) return work(where(isUnderway)) ?? { type: "end" };
  }
  for (const stage of stages) {
    const wave = work(where(nextStep, stage));
    if (wave) return wave;
    const unpassed = where((target) => !hasPassed(plan, target), stage);
    if (unpassed.length === 0) continue;
    // A machine that a person stopped has not failed, and waits for their choice.
    const hasFailed = where(({ task }) => task.outcome?.status !== "stopped", unpassed).length > 0;
    const canRollBack =
      hasFailed && plan.rollback !== undefined && targets.some(({ effect }) => effect !== "none");
    return { type: canRollBack ? "roll_back" : "end" };
  }
  return { type: "end" };
}

/** A rollout's commands are judged on every machine before any runs. */
export function isRollout({
  canary,
  batch,
  check,
  rollback,
}: Pick<RunPlan, "canary" | "batch" | "check" | "rollback">): boolean {
  return (canary ?? batch ?? check ?? rollback) !== undefined;
}

/** The positions of each stage's machines. */
export function stagesOf(
  { canary = 0, batch }: Pick<RunPlan, "canary" | "batch">,
  count: number,
): number[][] {
  const positions = Array.from({ length: count }, (_, position) => position);
  const stages = canary > 0 ? [positions.slice(0, canary)] : [];
  for (let start = canary; start < count; start += batch ?? count)
    stages.push(positions.slice(start, start + (batch ?? count)));
  return stages;
}

function hasPassed({ check }: RunPlan, target: RunTarget): boolean {
  if (target.waived) return true;
  return (
    target.task.outcome?.status === "ok" && (check === undefined || target.check?.outcome?.status === "ok")
  );
}

/** How a run that has nothing more to do has ended. */
export function endingOf(
  { plan, targets, rollingBack }: Run,
  { stopping }: { stopping: boolean },
): RunStatus {
  if (!rollingBack && targets.every((target) => hasPassed(plan, target))) return "ok";
  if (stopping) return "stopped";
  const isUndone = ({ effect, rollback }: RunTarget) =>
    effect === "none" || rollback?.outcome?.status === "ok";
  return rollingBack && targets.every(isUndone) ? "rolled_back" : "failed";
}

/** A machine's result as people and scripts are given it. `running`: the run has yet to end. */
export function resultOf(plan: RunPlan, target: RunTarget, running: boolean): FleetResult {
  const { id, hostname, name, task, check, rollback, verdict } = target;
  const { excerpt, ...outcome }: Partial<Attempt> = task.outcome ?? nothingYet(plan, verdict?.refusal);
  const result: FleetResult = {
    id,
    hostname,
    ...(name && { name }),
    ...outcome,
    ...(excerpt && { truncated: true }),
    status: statusOf(plan, target, running),
    effect: task.underway ? furthest(target.effect, "maybe") : target.effect,
  };
  if (task.attempts > 0) result.session = task.session;
  if (check?.outcome) result.check = sideResultOf(check.outcome);
  if (rollback?.outcome) result.rollback = sideResultOf(rollback.outcome);
  return result;
}

function nothingYet({ task }: RunPlan, error?: Failure): Partial<Attempt> {
  if (!error) return {};
  return "prompt" in task ? { text: "", error } : { exit_code: null, stdout: "", stderr: "", error };
}

function statusOf(plan: RunPlan, target: RunTarget, running: boolean): FleetResult["status"] {
  const { task, check, verdict } = target;
  if (task.underway || check?.underway) return running ? "running" : "unknown";
  if (running && task.due) return "pending";
  if (verdict?.refusal && target.effect === "none") return "denied";
  if (task.outcome?.status !== "ok" || plan.check === undefined) return task.outcome?.status ?? "skipped";
  if (running && check?.due) return "running";
  const checked = check?.outcome?.status ?? "stopped";
  return checked === "ok" || checked === "stopped" || checked === "unknown" ? checked : "failed";
}

function sideResultOf({ status, exit_code, stdout, stderr = "", error, digest, ...rest }: Attempt) {
  const truncated = rest.truncated || rest.excerpt;
  return { status, exit_code, stdout, stderr: stderr + (error?.message ?? ""), truncated, digest };
}

/** What a rollout did, by hostname. A machine is `untouched` only if the task certainly never started there. */
export function accountOf(results: readonly FleetResult[]) {
  const named = (holds: (result: FleetResult) => unknown) =>
    results.filter(holds).map(({ hostname }) => hostname);
  return {
    changed: named(({ effect }) => effect === "done"),
    uncertain: named(({ effect }) => effect === "maybe"),
    checked: named(({ check }) => check?.status === "ok"),
    failed: named(
      ({ effect, status }) => effect !== "none" && ["failed", "timeout", "denied"].includes(status),
    ),
    rolled_back: named(({ rollback }) => rollback?.status === "ok"),
    untouched: named(({ effect }) => effect === "none"),
  };
}
