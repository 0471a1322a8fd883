import { Pause, Play, RotateCw, Trash2 } from "lucide-react";
import { useLocation } from "wouter";
import { describeOccurrence } from "../../present/routines.ts";
import { capitalised } from "../../present/settings.ts";
import { revealCommand } from "../../present/text.ts";
import type { Occurrence } from "../../protocol/routes/routines.ts";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { DialogButton } from "../ui/dialog.tsx";
import { Confirm } from "../ui/form.tsx";
import { Badge, ErrorNotice, Notice } from "../ui/status.tsx";
import { WorkButton, WorkSubject } from "../ui/work-button.tsx";
import { type AnyRoutine, type Kind, TIMETABLES } from "./draft.ts";

// What the list and a routine's own page both show of it.

const STATE_TONES = { active: "good", paused: "plain", ended: "warn" } as const;
const OUTCOME_COLOURS: Partial<Record<Occurrence["status"], string>> = {
  running: "text-accent",
  changed: "text-warn",
  missed: "text-warn",
  unmatched: "text-warn",
  capped: "text-warn",
  failed: "text-bad",
};

export function StateBadge({ routine: { state } }: { routine: AnyRoutine }) {
  return <Badge tone={STATE_TONES[state]}>{capitalised(state)}</Badge>;
}

export function Outcome({ of }: { of: Occurrence }) {
  return <span className={OUTCOME_COLOURS[of.status]}>{describeOccurrence(of)}</span>;
}

export function Task({ routine: { command, prompt } }: { routine: AnyRoutine }) {
  if (command !== undefined) return <code className="text-xs">$ {revealCommand(command)}</code>;
  return prompt ?? "It was stored with another secret of the hub's. Remove it, and add it again.";
}

export function timetableOf({ cron, time_zone }: AnyRoutine): string | undefined {
  return cron ? `${TIMETABLES.get(cron) ?? cron} (${time_zone})` : undefined;
}

const CONSEQUENCES = {
  schedule: "It runs no more, a run that is going stops, and its history goes.",
  trigger: "Its URL stops working for good, a run that is going stops, and its history goes.",
};

/** The buttons for a routine, under the reason if it has ended. */
export function Actions({ kind, routine: { name, state } }: { kind: Kind; routine: AnyRoutine }) {
  const { request } = useHub();
  const [location, navigate] = useLocation();
  const { mutate, isPending, error } = useAction();
  const isActive = state === "active";
  // `disabled` would drop the keyboard's focus.
  const press = (work: () => Promise<unknown>) => ({
    "aria-disabled": isPending,
    onClick: () => isPending || mutate(work),
  });
  async function runNow(): Promise<void> {
    await request("schedules.run", { name });
    if (location !== `/schedules/${name}`) navigate(`/schedules/${name}`);
  }
  async function remove(): Promise<void> {
    await request(`${kind}s.remove`, { name });
    navigate(`/${kind}s`, { replace: true });
  }
  return (
    <div className="space-y-2">
      {state === "ended" && (
        <Notice tone="warning">
          It has stopped, since the key or sign-in that it worked with has ended, or the hub was restored from
          a backup. Resume starts it again with your present access.
        </Notice>
      )}
      <div className="flex flex-wrap gap-2">
        <WorkSubject value={state}>
          <WorkButton
            look={state === "ended" ? "primary" : "plain"}
            icon={isActive ? Pause : Play}
            className="w-24"
            {...press(() => request(`${kind}s.update`, { name, paused: isActive }))}
          >
            {isActive ? "Pause" : "Resume"}
          </WorkButton>
        </WorkSubject>
        {kind === "schedule" && (
          <WorkButton icon={RotateCw} {...press(runNow)}>
            Run now
          </WorkButton>
        )}
        <DialogButton text="Remove" look="quiet" icon={Trash2}>
          <Confirm title={`Remove ${name}?`} submit="Remove" onSubmit={remove}>
            {CONSEQUENCES[kind]}
          </Confirm>
        </DialogButton>
      </div>
      <ErrorNotice error={error} />
    </div>
  );
}
