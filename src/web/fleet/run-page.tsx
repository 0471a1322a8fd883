import { CircleStop, MessageSquare } from "lucide-react";
import { memo } from "react";
import { Link } from "wouter";
import { isKind } from "../../base/errors.ts";
import { deliver } from "../../client/connection.ts";
import { isRollout } from "../../fleet/run.ts";
import { isRunning } from "../../fleet/watch.ts";
import type { Machine } from "../../protocol/records.ts";
import { RunId, STEPS } from "../../protocol/runs.ts";
import Missing from "../account/missing.tsx";
import { WaitingCards } from "../cards/waiting-cards.tsx";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { DialogButton } from "../ui/dialog.tsx";
import { PageHeader } from "../ui/page.tsx";
import { Section } from "../ui/sections.tsx";
import { ErrorNotice, Loading } from "../ui/status.tsx";
import { FollowUp } from "./follow-up.tsx";
import { Account, Progress, Stages } from "./progress.tsx";
import { Retry } from "./retry.tsx";
import { PlanFacts, StatusMark } from "./run-heading.tsx";
import { RunResults } from "./run-results.tsx";
import { type ShownRun, useRun } from "./use-run.ts";

export default function RunPage({ id, machines }: { id: string; machines: Machine[] }) {
  const { connection } = useHub();
  const { run, error } = useRun(id);
  const stop = useAction({ skipRefresh: true });
  if (isKind(error, "not_found") || !RunId.safeParse(id).success) return <Missing kind="run" id={id} />;
  const status = run?.summary.status;
  return (
    <div className="flex min-h-0 flex-1 flex-col">
      <PageHeader title={run?.summary.title ?? "Run"}>
        <Link href="/fleet" className="text-muted hover:text-ink">
          Fleet
        </Link>
        <span className="text-muted">/</span>
        <h1 className="truncate font-semibold">Run {id}</h1>
        {status && <StatusMark status={status} />}
        {/* Nothing ever takes Stop's place, so a late click on it does nothing. */}
        {status && isRunning({ status }) && (
          <Button
            icon={CircleStop}
            className="ml-auto"
            disabled={status === "stopping"}
            onClick={() => stop.mutate(() => deliver(connection, "runs.stop", { run: id }))}
          >
            Stop
          </Button>
        )}
      </PageHeader>
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-3xl space-y-6 p-4 md:p-6">
          <ErrorNotice error={error ?? stop.error} />
          {run ? <Body run={run} machines={machines} /> : !error && <Loading />}
        </div>
      </div>
    </div>
  );
}

const Body = memo(function Body({ run, machines }: { run: ShownRun; machines: Machine[] }) {
  const { plan, summary } = run;
  return (
    <>
      <PlanFacts plan={plan} />
      <Progress run={run} />
      {isRunning(summary) ? (
        <RunCards run={run} />
      ) : (
        summary.status !== "ok" && !plan.unattended && <Retry key={run.version} run={run} />
      )}
      {(plan.canary ?? plan.batch) !== undefined && <Stages run={run} />}
      {isRollout(plan) && <Account run={run} />}
      <Section
        title="Results"
        action={
          <DialogButton text="Follow up in a chat" icon={MessageSquare}>
            <FollowUp run={run} machines={machines} />
          </DialogButton>
        }
      >
        <RunResults run={run} />
      </Section>
    </>
  );
});

function RunCards({ run: { id, targets, summary } }: { run: ShownRun }) {
  const asking = targets.filter(({ waits }) => waits === "card");
  const sessions = new Set(asking.flatMap((target) => STEPS.map((name) => target[name]?.session)));
  return (
    <WaitingCards
      asking={asking}
      belongs={({ session }) => sessions.has(session)}
      locked={summary.locked.map((machine) => ({ machine, runs: [id] }))}
      fanOut
    />
  );
}
