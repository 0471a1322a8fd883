import { RotateCw } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { retryRun } from "../../fleet/attend.ts";
import { outcomeOf } from "../../fleet/grouping.ts";
import { doubtfulIn, failedIn, previewRetry, type RetryPreview } from "../../fleet/retry-preview.ts";
import { resultOf } from "../../fleet/run.ts";
import { nameOf } from "../../protocol/records.ts";
import type { RetryChoices, RunTarget } from "../../protocol/runs.ts";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { useDialog } from "../ui/dialog.tsx";
import { FormModal } from "../ui/form.tsx";
import { Section } from "../ui/sections.tsx";
import { ErrorNotice, Notice } from "../ui/status.tsx";
import { WorkButton } from "../ui/work-button.tsx";
import { LongList, machinesCounted, Names, someOf } from "./names.tsx";
import type { ShownRun } from "./use-run.ts";

const WORK: Record<keyof RetryPreview, string> = {
  task: "Starts it on",
  check: "Runs the check on",
  rollback: "Runs the rollback on",
  fetch: "Only asks how it ended on",
};

const idsOf = (targets: RunTarget[]) => targets.map(({ id }) => id);

/** The ways to take up a run that has ended unfinished. Only the plain Retry, which repeats nothing, asks no question. */
export function Retry({ run }: { run: ShownRun }) {
  const { connection } = useHub();
  const { mutate, isPending, error } = useAction({ skipRefresh: true });
  const [dialog, open] = useDialog();
  const { plan, rollingBack } = run;
  const [plain, failed, doubtful] = useMemo(
    () => [previewRetry(run), failedIn(run), doubtfulIn(run)] as const,
    [run],
  );
  const hasWork = Object.values(plain).some(({ length }) => length > 0);
  if (!hasWork && failed.length + doubtful.length === 0) return null;
  if (plan.input === "given") {
    return (
      <Notice tone="info">
        This run had standard input, which the hub does not keep, so it can't be retried from here. Give it
        the same input in a terminal:{" "}
        <code className="text-xs">farhand connect retry {run.id} &lt; FILE</code>
      </Notice>
    );
  }

  const choice = (label: string, on: RunTarget[], choices: RetryChoices, stakes: string) => {
    const confirm = () =>
      open(
        <FormModal
          title={`${label}: ${someOf(on.map(nameOf))}`}
          sticky
          startsWork
          submit={label}
          danger={!choices.skip}
          onSubmit={() => retryRun(connection, run, choices)}
        >
          <p className="leading-relaxed">{stakes}</p>
          <div className="space-y-1 text-[13px] text-muted">
            <Work run={run} preview={previewRetry(run, choices)} />
          </div>
        </FormModal>,
      );
    return (
      <Button disabled={isPending} onClick={confirm}>
        {label}
      </Button>
    );
  };
  const skip = (on: RunTarget[]) =>
    choice(
      `Go on without ${on.length === 1 ? "it" : "them"}`,
      on,
      { skip: idsOf(on) },
      "The task is neither run nor checked there again. What it began there may be left half done.",
    );
  const decide = (on: RunTarget[]) => (
    <>
      {rollingBack
        ? choice(
            "Run the rollback",
            on,
            { rerun: idsOf(on) },
            "The rollback may undo a change that was never made there, or one that is undone already. Look first.",
          )
        : choice(
            "Run it again",
            on,
            { rerun: idsOf(on) },
            "It may have run there, in part or whole, and may still be running. If so, this does it twice. Look first.",
          )}
      {skip(on)}
    </>
  );
  const holdsBack = !rollingBack && run.results.some(({ status }) => status === "skipped");
  const listed = new Set([...failed, ...doubtful]);
  /** Those that hold a rollout back in some other way, as by being offline or failing their check. */
  const blocking = run.targets.filter(
    (target, at) =>
      !target.waived && !listed.has(target) && !["ok", "skipped"].includes(run.results[at]?.status ?? ""),
  );

  return (
    <Section title="What is left">
      <div className="divide-y overflow-hidden rounded-lg border text-[13px]">
        {hasWork && (
          <Row
            label="Unfinished"
            actions={
              <WorkButton
                look="primary"
                icon={RotateCw}
                disabled={isPending}
                onClick={() => mutate(() => retryRun(connection, run, {}))}
              >
                Retry
              </WorkButton>
            }
          >
            <p className="font-medium">A retry takes up the rest, and runs nothing twice.</p>
            <div className="text-muted">
              <Work run={run} preview={plain} />
            </div>
          </Row>
        )}
        {failed.length > 0 && (
          <Row
            label="Failed"
            actions={
              <>
                {choice(
                  "Repeat where it failed",
                  failed,
                  { again: true },
                  "It has run there, so this runs it once more.",
                )}
                {holdsBack && skip(failed)}
              </>
            }
          >
            <p className="font-medium">
              {rollingBack ? "The rollback" : "It"} ran and failed on {machinesCounted(failed.length)}.
            </p>
            <div className="text-muted">
              <Names names={failed.map(nameOf)} />
            </div>
          </Row>
        )}
        {holdsBack && blocking.length > 0 && (
          <Row label="Holding back" actions={skip(blocking)}>
            <p className="font-medium">The rest is held back by {machinesCounted(blocking.length)}.</p>
            <div className="text-muted">
              <Names names={blocking.map(nameOf)} />
            </div>
          </Row>
        )}
        {doubtful.length > 1 && (
          <Row label="All in doubt" actions={decide(doubtful)}>
            <p className="font-medium">It may have run on {machinesCounted(doubtful.length)}.</p>
            <p className="text-muted">Choose for all of them here, or for one below.</p>
          </Row>
        )}
        <LongList label="Machines in doubt" items={doubtful} few={4}>
          {(target) => {
            const result = resultOf(plan, target, false);
            return (
              <Row key={target.id} label={nameOf(target)} actions={decide([target])}>
                <p className="font-medium">
                  {target.rollback ? "The rollback" : "It"} may have run on {nameOf(target)} (
                  {outcomeOf(result.rollback ?? result)}).
                </p>
                <p className="text-muted">Running it may do it twice. Going on may leave it half done.</p>
              </Row>
            );
          }}
        </LongList>
      </div>
      <ErrorNotice error={error} />
      {dialog}
    </Section>
  );
}

function Row({ label, actions, children }: { label: string; actions: ReactNode; children: ReactNode }) {
  return (
    <fieldset aria-label={label} className="flex min-w-0 flex-wrap items-center gap-x-4 gap-y-2 px-3 py-2.5">
      <div className="wrap-anywhere min-w-56 flex-1 leading-5">{children}</div>
      <div className="flex flex-wrap gap-2">{actions}</div>
    </fieldset>
  );
}

/** All that a retry does, since a choice for one machine also lets the run go on. */
function Work({ run: { plan, rollingBack }, preview }: { run: ShownRun; preview: RetryPreview }) {
  const kinds = (Object.keys(WORK) as (keyof RetryPreview)[]).filter((kind) => preview[kind].length > 0);
  return (
    <>
      {kinds.map((kind) => (
        <div key={kind} className="wrap-anywhere">
          {WORK[kind]} {machinesCounted(preview[kind].length)}: <Names names={preview[kind].map(nameOf)} />
        </div>
      ))}
      {plan.rollback !== undefined && !rollingBack && (
        <p>If a stage still does not pass, every changed machine is rolled back.</p>
      )}
    </>
  );
}
