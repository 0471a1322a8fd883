import { SearchX } from "lucide-react";
import { useMemo } from "react";
import { Link } from "wouter";
import type { FleetResult } from "../../protocol/fleet.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import type { Occurrence } from "../../protocol/routes/routines.ts";
import { type Fetched, useRouteQuery } from "../data/queries.ts";
import { Picked, pick } from "../fleet/machine-picker.tsx";
import { someOf } from "../fleet/names.tsx";
import { Progress } from "../fleet/progress.tsx";
import { RunResults } from "../fleet/run-results.tsx";
import { useRun } from "../fleet/use-run.ts";
import { dateTimeOf } from "../ui/format.ts";
import { type Column, Fact, Facts, Section, Table } from "../ui/sections.tsx";
import { EmptyState, ErrorNotice, Loaded, Loading, Notice } from "../ui/status.tsx";
import type { AnyRoutine, Kind } from "./draft.ts";
import { Actions, Outcome, StateBadge, Task, timetableOf } from "./routine-parts.tsx";

const COLUMNS: Column<Occurrence>[] = [
  {
    title: "Time",
    cell: ({ at, run }) =>
      run ? (
        <Link href={`/fleet/${run}`} className="text-accent underline underline-offset-2">
          {dateTimeOf(at)}
        </Link>
      ) : (
        dateTimeOf(at)
      ),
  },
  {
    title: "Outcome",
    kind: "main",
    cell: (occurrence) => (
      <>
        <Outcome of={occurrence} />
        {occurrence.detail && <span className="text-muted"> · {occurrence.detail}</span>}
      </>
    ),
  },
];

/** One schedule or trigger, with its history. */
export function RoutineDetails({ kind, name, machines }: { kind: Kind; name: string; machines: Machine[] }) {
  const all: Fetched<AnyRoutine[]> = useRouteQuery(`${kind}s.list`, {});
  const history = useRouteQuery(`${kind}s.history`, { name });
  const routine = all.data?.find((one) => one.name === name);
  const picked = useMemo(() => pick(machines, routine?.machines ?? ""), [machines, routine?.machines]);
  if (!routine) {
    return (
      <Loaded query={all}>
        {() => (
          <EmptyState icon={SearchX} title={`No such ${kind}`} text="It was removed, or it is not yours." />
        )}
      </Loaded>
    );
  }
  const latest = kind === "schedule" ? history.data?.find(({ run }) => run !== null) : undefined;
  return (
    <>
      <ErrorNotice error={all.error} />
      <div className="space-y-3">
        <h2 className="wrap-anywhere flex items-center gap-2 font-semibold text-[15px]">
          {name} <StateBadge routine={routine} />
        </h2>
        <Actions kind={kind} routine={routine} />
        <Facts>
          <Fact name="Task">
            <span className="whitespace-pre-wrap">
              <Task routine={routine} />
            </span>
          </Fact>
          <Fact name="Choices">{routine.choices?.join(", ")}</Fact>
          <Fact name="Machines">
            <code className="text-xs">{routine.machines}</code>
            <div className="text-muted">{typeof picked !== "string" && <Picked picked={picked} />}</div>
          </Fact>
          <Fact name="When">{timetableOf(routine)}</Fact>
          <Fact name="Next">{routine.next && dateTimeOf(routine.next)}</Fact>
          <Fact name="Webhook">{routine.notify}</Fact>
          <Fact name="URL">
            {kind === "trigger" && "It was shown once. For a new one, remove the trigger and add it again."}
          </Fact>
        </Facts>
      </div>
      {latest?.run && <LatestRun key={latest.run} id={latest.run} isTrial={history.data?.length === 1} />}
      <Section title="History">
        <Loaded query={history}>
          {(occurrences) => (
            <Table
              label="History"
              rows={occurrences.map((occurrence, at) => ({
                ...occurrence,
                id: occurrence.run ?? String(at),
              }))}
              columns={COLUMNS}
              empty={<p className="px-3 text-[13px] text-muted">Nothing has been sent to it yet.</p>}
            />
          )}
        </Loaded>
      </Section>
    </>
  );
}

function LatestRun({ id, isTrial }: { id: string; isTrial: boolean }) {
  const { run, error } = useRun(id);
  const refused = run?.results.filter(wasRefused) ?? [];
  return (
    <Section
      title={isTrial ? "The trial" : "The latest run"}
      text="You get a notice when a later run comes out differently."
    >
      <ErrorNotice error={error ?? null} />
      {run ? (
        <>
          <Progress run={run} />
          {refused.length > 0 && (
            <Notice tone="warning">
              Something was refused on {someOf(refused.map(nameOf))}. The results say what, and why.
            </Notice>
          )}
          <RunResults run={run} />
        </>
      ) : (
        !error && <Loading />
      )}
    </Section>
  );
}

/** A command is refused whole. An agent answers all the same, and its note names the calls that were refused. */
function wasRefused({ status, note }: FleetResult): boolean {
  return status === "denied" || /^Refused: /m.test(note ?? "");
}
