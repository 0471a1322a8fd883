import { useState } from "react";
import { Link } from "wouter";
import { timeAgo } from "../../base/time.ts";
import { describeCounts } from "../../present/runs.ts";
import type { Machine } from "../../protocol/records.ts";
import type { RunSummary } from "../../protocol/runs.ts";
import { useMethodQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { dateTimeOf } from "../ui/format.ts";
import { PageHeader } from "../ui/page.tsx";
import { Section } from "../ui/sections.tsx";
import { Loaded } from "../ui/status.tsx";
import { FleetTabs } from "./fleet-tabs.tsx";
import { machinesCounted } from "./names.tsx";
import { RunForm } from "./run-form.tsx";
import { StatusMark, Title } from "./run-heading.tsx";

const RUNS_PER_PAGE = 20;

export default function FleetPage({ machines }: { machines: Machine[] }) {
  return (
    <>
      <PageHeader title="Fleet">
        <h1 className="font-semibold">Fleet</h1>
      </PageHeader>
      <FleetTabs current="/fleet" />
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-3xl space-y-8 p-4 md:p-6">
          <RunForm machines={machines} />
          <Section title="Your runs">
            <div className="divide-y overflow-hidden rounded-lg border text-[13px]">
              <History />
            </div>
          </Section>
        </div>
      </div>
    </>
  );
}

/** A page of runs and, on request, those before it. Each page goes on from the last, so a new run leaves no gap. */
function History({ before }: { before?: string }) {
  const query = useMethodQuery("runs.list", { before, limit: RUNS_PER_PAGE + 1 });
  const [wantsMore, setWantsMore] = useState(false);
  return (
    <Loaded query={query}>
      {(runs) => (
        <>
          {runs.length === 0 && (
            <p className="p-4 text-muted">
              None yet. A run goes on when you close this page, and those from the command line are here too.
            </p>
          )}
          {runs.slice(0, RUNS_PER_PAGE).map((run) => (
            <Row key={run.id} run={run} />
          ))}
          {runs.length > RUNS_PER_PAGE &&
            (wantsMore ? (
              <History before={runs[RUNS_PER_PAGE - 1]?.id} />
            ) : (
              <Button look="quiet" className="w-full" onClick={() => setWantsMore(true)}>
                Show earlier runs
              </Button>
            ))}
        </>
      )}
    </Loaded>
  );
}

function Row({ run }: { run: RunSummary }) {
  return (
    <Link href={`/fleet/${run.id}`} className="block space-y-0.5 px-3 py-2 -outline-offset-2 hover:bg-panel">
      <span className="flex items-center gap-3">
        <span className="flex-1 truncate font-medium">
          <Title summary={run} />
        </span>
        <StatusMark status={run.status} />
      </span>
      <span className="flex gap-3 text-muted text-xs">
        <span className="flex-1 truncate">
          {machinesCounted(run.machines)}: {describeCounts(run.counts)}
        </span>
        <time dateTime={run.started} title={dateTimeOf(run.started)}>
          {timeAgo(run.started)}
        </time>
      </span>
    </Link>
  );
}
