import { CalendarClock, Plus, Webhook } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { timeAgo } from "../../base/time.ts";
import { capitalised } from "../../present/settings.ts";
import type { Machine } from "../../protocol/records.ts";
import { type Fetched, useRouteQuery } from "../data/queries.ts";
import { FleetTabs } from "../fleet/fleet-tabs.tsx";
import { DialogButton } from "../ui/dialog.tsx";
import { dateTimeOf } from "../ui/format.ts";
import { PageHeader } from "../ui/page.tsx";
import { Section } from "../ui/sections.tsx";
import { EmptyState, Loaded } from "../ui/status.tsx";
import { AddRoutine } from "./add-routine.tsx";
import { type AnyRoutine, type Kind, newDraft } from "./draft.ts";
import { RoutineDetails } from "./routine-details.tsx";
import { Actions, Outcome, StateBadge, Task, timetableOf } from "./routine-parts.tsx";

const ABOUT = {
  schedule: {
    icon: CalendarClock,
    purpose:
      "A schedule asks your machines something on a timetable, and speaks only when the answer changes.",
    example: "Ask each morning whether a disk is filling up, or watch for services that have failed.",
  },
  trigger: {
    icon: Webhook,
    purpose:
      "A trigger has a machine's agent look into an alert, so that a finding waits when you are paged.",
    example: "Each has a secret URL, which takes Alertmanager's and Grafana's webhooks, or any JSON.",
  },
};

interface Props {
  kind: Kind;
  /** Absent: the list. */
  name?: string;
  machines: Machine[];
}

/** The person's schedules or triggers, or one of them. */
export default function RoutinesPage({ kind, name, machines }: Props) {
  return (
    <>
      <PageHeader title={name ?? `${capitalised(kind)}s`}>
        <h1 className="font-semibold">Fleet</h1>
      </PageHeader>
      <FleetTabs current={`/${kind}s`} />
      <div className="relative min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-3xl space-y-8 p-4 md:p-6">
          {name === undefined ? (
            <List kind={kind} machines={machines} />
          ) : (
            <RoutineDetails key={name} kind={kind} name={name} machines={machines} />
          )}
        </div>
      </div>
    </>
  );
}

function List({ kind, machines }: Props) {
  const query: Fetched<AnyRoutine[]> = useRouteQuery(`${kind}s.list`, {});
  const [draft, setDraft] = useState(newDraft);
  const { icon, purpose, example } = ABOUT[kind];
  const taken = query.data?.map(({ name }) => name) ?? [];
  return (
    <Section
      title={`Your ${kind}s`}
      text={`${purpose} It can only look.`}
      action={
        <DialogButton text={`Add a ${kind}`} look="primary" icon={Plus}>
          <AddRoutine kind={kind} machines={machines} taken={taken} draft={draft} onChange={setDraft} />
        </DialogButton>
      }
    >
      <Loaded query={query}>
        {(routines) => (
          <div className="divide-y rounded-lg border text-[13px]">
            {routines.length === 0 && <EmptyState icon={icon} title={`No ${kind}s yet`} text={example} />}
            {routines.map((routine) => (
              <Row key={routine.name} kind={kind} routine={routine} />
            ))}
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function Row({ kind, routine }: { kind: Kind; routine: AnyRoutine }) {
  const { name, machines, last, next } = routine;
  const terms = [`On ${machines}`, timetableOf(routine), next && `next ${dateTimeOf(next)}`];
  return (
    <article aria-label={name} className="space-y-2.5 p-3">
      <div className="space-y-1">
        <div className="flex flex-wrap items-center gap-x-2">
          <Link
            href={`/${kind}s/${name}`}
            className="wrap-anywhere font-medium text-accent text-sm hover:underline"
          >
            {name}
          </Link>
          <StateBadge routine={routine} />
          {last && (
            <span className="ml-auto text-muted text-xs">
              <Outcome of={last} />, {timeAgo(last.at)}
            </span>
          )}
        </div>
        <p className="truncate">
          <Task routine={routine} />
        </p>
        <p className="wrap-anywhere text-muted text-xs">{terms.filter(Boolean).join(" · ")}</p>
      </div>
      <Actions kind={kind} routine={routine} />
    </article>
  );
}
