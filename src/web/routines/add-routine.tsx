import { type ChangeEvent, type ComponentProps, use, useEffect, useMemo, useRef, useState } from "react";
import { useLocation } from "wouter";
import { dueAfter, parseTimetable } from "../../fleet/cron.ts";
import type { Machine } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { Checked } from "../fleet/checked.tsx";
import { taskOf } from "../fleet/draft.ts";
import { MachinePicker, pick } from "../fleet/machine-picker.tsx";
import { TaskFields, TEXTAREA } from "../fleet/task-fields.tsx";
import { Button } from "../ui/button.tsx";
import { Select } from "../ui/controls.tsx";
import { CloseDialog, Modal } from "../ui/dialog.tsx";
import { Field, Form, Labelled } from "../ui/form.tsx";
import { dateTimeOf } from "../ui/format.ts";
import { type Kind, newDraft, type Problems, problemsOf, type RoutineDraft, TIMETABLES } from "./draft.ts";
import { TriggerUrl } from "./trigger-url.tsx";

interface Props {
  kind: Kind;
  machines: Machine[];
  taken: string[];
  /** The page holds it, so that closing the dialog throws nothing away. */
  draft: RoutineDraft;
  onChange(draft: RoutineDraft): void;
}

/** The dialog that adds a schedule and goes to its trial, or adds a trigger and shows its URL. */
export function AddRoutine({ kind, machines, taken, draft, onChange }: Props) {
  const { request, account } = useHub();
  const close = use(CloseDialog);
  const [, navigate] = useLocation();
  const allowed = useRouteQuery("webhooks.hosts", {}).data?.hosts;
  const [problems, setProblems] = useState<Problems>({});
  const [added, setAdded] = useState<{ name: string; url: string }>();
  const picked = useMemo(() => pick(machines, draft.list), [machines, draft.list]);
  const [refusals, setRefusals] = useState(0);
  const fields = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (refusals > 0) fields.current?.querySelector<HTMLElement>("[aria-invalid]")?.focus();
  }, [refusals]);

  function change(part: Partial<RoutineDraft>): void {
    onChange({ ...draft, ...part });
    setProblems(Object.fromEntries(Object.entries(problems).filter(([name]) => !(name in part))));
  }
  const bound = (name: keyof RoutineDraft) => ({
    value: draft[name],
    onChange: ({ target }: ChangeEvent<{ value: string }>) => change({ [name]: target.value }),
  });
  const field = (name: keyof RoutineDraft, input: ComponentProps<typeof Field>) => (
    <Checked problem={problems[name]}>{(marks) => <Field {...input} {...bound(name)} {...marks} />}</Checked>
  );

  async function add(): Promise<void> {
    const found = problemsOf(draft, {
      kind,
      machines,
      taken,
      hosts: account.user.admin ? undefined : allowed,
    });
    setProblems(found);
    if (Object.values(found).some(Boolean)) return setRefusals(refusals + 1);
    const { cron, time_zone } = draft;
    const name = draft.name.trim().toLowerCase();
    const common = { name, machines: draft.list, notify: draft.notify.trim() || undefined };
    if (kind === "trigger") {
      setAdded({ name, ...(await request("triggers.add", { ...common, prompt: draft.text })) });
    } else {
      await request("schedules.add", { ...common, ...taskOf(draft), cron, time_zone });
      navigate(`/schedules/${name}`);
    }
    onChange(newDraft());
  }

  if (added) return <TriggerUrl {...added} />;
  return (
    <Modal title={`Add a ${kind}`} sticky>
      <Form
        submit={kind === "schedule" ? "Add it and try it" : "Add the trigger"}
        startsWork
        onSubmit={add}
        other={<Button onClick={close}>Cancel</Button>}
      >
        <div ref={fields} className="space-y-4">
          {field("name", { label: "Name", placeholder: kind === "schedule" ? "disks" : "pages" })}
          <MachinePicker
            machines={machines}
            list={draft.list}
            picked={picked}
            problem={problems.list}
            onChange={(list) => change({ list })}
          />
          {kind === "schedule" ? (
            <>
              <TaskFields draft={draft} problems={problems} example="systemctl --failed" onChange={change} />
              <div className="grid gap-3 sm:grid-cols-2">
                <Select label="When" options={timetablesFor(draft.cron)} {...bound("cron")} />
                {field("cron", { label: "Cron expression", hint: "Minute, hour, day, month and weekday" })}
              </div>
              {field("time_zone", { label: "Time zone", hint: describeNext(draft), list: "time-zones" })}
              <datalist id="time-zones">
                {Intl.supportedValuesOf("timeZone").map((zone) => (
                  <option key={zone} value={zone} />
                ))}
              </datalist>
            </>
          ) : (
            <Checked problem={problems.text}>
              {(marks) => (
                <Labelled label="What the agent is to do with an alert">
                  {(id) => (
                    <textarea
                      id={id}
                      className={TEXTAREA}
                      placeholder="Find the cause, and propose a fix."
                      {...bound("text")}
                      {...marks}
                    />
                  )}
                </Labelled>
              )}
            </Checked>
          )}
          {field("notify", {
            label: "Webhook",
            hint: "Optional. Its notices are also posted to this incoming webhook of Slack's or Mattermost's.",
            placeholder: "https://hooks.slack.com/services/…",
          })}
        </div>
      </Form>
    </Modal>
  );
}

/** The usual timetables, and the one that is typed if it is none of them. */
function timetablesFor(cron: string) {
  const usual = [...TIMETABLES].map(([id, name]) => ({ id, name }));
  return TIMETABLES.has(cron) ? usual : [...usual, { id: cron, name: "As the expression says" }];
}

function describeNext({ cron, time_zone }: RoutineDraft): string {
  try {
    const next = dueAfter(parseTimetable({ cron, time_zone: time_zone.trim() }))(Date.now());
    return `Its first time is ${dateTimeOf(new Date(next).toISOString())}, by your clock.`;
  } catch {
    // What is half typed is no mistake yet. It is named when the form is sent.
    return "A name such as Europe/Berlin or UTC.";
  }
}
