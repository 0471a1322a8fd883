import type { RetryChoices, RunTarget, StepName } from "../protocol/runs.ts";
import { advance, nextStep, type Run, resultOf, stagesOf } from "./run.ts";

// What a retry would do, found by trying it on the reducer, so that a person can be told before they choose.

/** The machines by what a retry does first on each: start one of the steps, or only `fetch` how one ended. */
export type RetryPreview = Record<StepName | "fetch", RunTarget[]>;

/** It supposes that whatever is started or fetched goes well. A stage that still can't pass holds back those after it. */
export function previewRetry(run: Run, choices: RetryChoices = {}): RetryPreview {
  const preview: RetryPreview = { task: [], check: [], rollback: [], fetch: [] };
  const [rerun, skip] = [new Set(choices.rerun), new Set(choices.skip)];
  for (const stage of stagesOf(run.plan, run.targets.length)) {
    let isStuck = false;
    for (const before of stage.flatMap((position) => run.targets[position] ?? [])) {
      const chosen = { again: choices.again, rerun: rerun.has(before.id), skip: skip.has(before.id) };
      const after = advance(run, before, { type: "retry", ...chosen });
      const name = nextStep(after);
      if (name) preview[after[name]?.due === "start" ? name : "fetch"].push(before);
      else isStuck ||= !after.waived && resultOf(run.plan, after, false).status !== "ok";
    }
    if (isStuck && !run.rollingBack) break;
  }
  return preview;
}

/** The machines on which the task or its rollback may have run, and which only a person's choice moves on. */
export function doubtfulIn({ targets }: Run): RunTarget[] {
  return targets.filter(({ waived, effect, task, rollback }) => {
    const { outcome } = rollback ?? task;
    if (waived || outcome?.status === "ok") return false;
    return outcome?.effect === "maybe" || (!rollback && effect === "maybe");
  });
}

/** The machines on which the task or its rollback ran to its end and failed, so that only `again` repeats it. */
export function failedIn(run: Run): RunTarget[] {
  const isTakenUp = (target: RunTarget, again: boolean) =>
    nextStep(advance(run, target, { type: "retry", again })) !== undefined;
  return run.targets.filter((target) => isTakenUp(target, true) && !isTakenUp(target, false));
}
