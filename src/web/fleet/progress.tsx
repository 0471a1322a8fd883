import { useMemo } from "react";
import { accountOf, nextStep, stagesOf } from "../../fleet/run.ts";
import { isRunning } from "../../fleet/watch.ts";
import { ACCOUNT, describeCounts } from "../../present/runs.ts";
import { capitalised } from "../../present/settings.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { count, dateTimeOf } from "../ui/format.ts";
import { Section } from "../ui/sections.tsx";
import { Spinner } from "../ui/status.tsx";
import { LongList, machinesCounted, Names, someOf } from "./names.tsx";
import type { ShownRun } from "./use-run.ts";

/** How far a run has come. While it goes on this keeps its height, so that the cards under it stay in place. */
export function Progress({ run: { summary, targets, rollingBack } }: { run: ShownRun }) {
  const { counts, machines, started } = summary;
  if (!isRunning(summary)) {
    return (
      <p className="text-[13px] text-muted">
        Started {dateTimeOf(started)} on {machinesCounted(machines)}: {describeCounts(counts)}.
      </p>
    );
  }
  const left = targets.filter(nextStep);
  const done = machines - left.length;
  const isAtWork = (target: (typeof left)[number]) =>
    target.waits ?? target[nextStep(target) ?? "task"]?.underway;
  const atWork = left.filter(isAtWork).map(nameOf);
  return (
    <div className="space-y-2">
      <p role="status" className="flex items-center gap-2 text-[13px] text-muted">
        <Spinner label="Running" />
        <span className="truncate">
          {rollingBack ? "A stage failed. Rolling back." : `${count(done)} of ${count(machines)} done.`}
          {atWork.length > 0 && ` Waiting for ${someOf(atWork)}.`}
        </span>
      </p>
      <div className="h-1 overflow-hidden rounded-full bg-wash">
        <div className="h-full bg-accent" style={{ width: `${(100 * done) / machines}%` }} />
      </div>
    </div>
  );
}

export function Stages({ run: { plan, results } }: { run: ShownRun }) {
  const stages = useMemo(() => stagesOf(plan, results.length), [plan, results.length]);
  const titleOf = (at: number) => (plan.canary && at === 0 ? "Canary" : `Batch ${plan.canary ? at : at + 1}`);
  return (
    <Section title="Stages">
      <div className="overflow-hidden rounded-lg border text-[13px]">
        <LongList label="All stages" items={stages}>
          {(positions, at) => {
            const own = positions.flatMap((position) => results[position] ?? []);
            return (
              <div key={at} className={`flex flex-wrap gap-x-3 px-3 py-2.5 ${at > 0 ? "border-t" : ""}`}>
                <span className="w-24 shrink-0 text-muted">{titleOf(at)}</span>
                <span className="min-w-24 flex-1 truncate">{someOf(own.map(nameOf))}</span>
                <span className={colourOf(own)}>{describeCounts(countsOf(own))}</span>
              </div>
            );
          }}
        </LongList>
      </div>
    </Section>
  );
}

/** A machine whose rollback has ended is counted by that, and no longer by its task. */
function stateOf({ status, rollback }: FleetResult): string {
  if (!rollback) return status;
  return rollback.status === "ok" ? "rolled back" : "not rolled back";
}

function countsOf(results: FleetResult[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const state of results.map(stateOf)) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}

function colourOf(results: FleetResult[]): string {
  const allAre = (...states: string[]) => results.every((result) => states.includes(stateOf(result)));
  if (allAre("ok")) return "text-good";
  if (allAre("pending", "skipped", "stopped", "rolled back")) return "text-muted";
  return allAre("ok", "pending", "running") ? "text-accent" : "text-bad";
}

/** What a rollout has done to each machine. */
export function Account({ run: { plan, results } }: { run: ShownRun }) {
  const account = accountOf(
    results.map((result) => (result.name ? { ...result, hostname: result.name } : result)),
  );
  const isShownEmpty = {
    changed: true,
    uncertain: false,
    checked: plan.check !== undefined,
    failed: false,
    rolled_back: plan.rollback !== undefined,
    untouched: true,
  };
  const headings = Object.keys(ACCOUNT) as (keyof typeof ACCOUNT)[];
  return (
    <Section title="What it changed">
      <dl className="divide-y rounded-lg border text-[13px]">
        {headings
          .filter((heading) => account[heading].length > 0 || isShownEmpty[heading])
          .map((heading) => (
            <div key={heading} className="flex gap-3 px-3 py-2.5">
              <dt className="w-24 shrink-0 text-muted">{capitalised(ACCOUNT[heading])}</dt>
              <dd className="wrap-anywhere min-w-0 flex-1">
                {account[heading].length > 0 ? <Names names={account[heading]} /> : "none"}
              </dd>
            </div>
          ))}
      </dl>
    </Section>
  );
}
