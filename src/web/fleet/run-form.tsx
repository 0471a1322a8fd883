import { type ChangeEvent, useEffect, useMemo, useState } from "react";
import { useLocation } from "wouter";
import { randomId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import { startRun } from "../../fleet/attend.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { useDialog } from "../ui/dialog.tsx";
import { Field, FormModal } from "../ui/form.tsx";
import { ErrorNotice, Notice } from "../ui/status.tsx";
import { WorkButton, WorkSubject } from "../ui/work-button.tsx";
import { NO_DRAFT, planOf, type RunDraft } from "./draft.ts";
import { MachinePicker, pick } from "./machine-picker.tsx";
import { AllNames, machinesCounted, someOf } from "./names.tsx";
import { PlanFacts } from "./run-heading.tsx";
import { TaskFields } from "./task-fields.tsx";

const OPTIONS = ["canary", "batch", "timeout", "check", "rollback"] as const;

/** The form is kept by connection, so that it outlives a visit to another page but not a sign-out. */
const kept = new WeakMap<Connection, RunDraft>();

export function RunForm({ machines }: { machines: Machine[] }) {
  const { connection } = useHub();
  const [, navigate] = useLocation();
  const [dialog, open] = useDialog();
  const { mutate, isPending, error, reset } = useAction({ skipRefresh: true });
  // The id lasts as long as the form is unchanged, so that sending it again can't start a second run.
  const [{ draft, run }, setForm] = useState(() => ({
    draft: kept.get(connection) ?? NO_DRAFT,
    run: randomId(),
  }));
  useEffect(() => void kept.set(connection, draft), [connection, draft]);
  const [hadOptions] = useState(() => OPTIONS.some((name) => draft[name] !== ""));
  const { list, kind, text } = draft;
  const picked = useMemo(() => pick(machines, list), [machines, list]);
  const targets = typeof picked === "string" ? [] : picked;
  const ready = !isPending && targets.length > 0 && text.trim() !== "";
  const action = `${kind === "ask" ? "Ask" : "Run on"} ${targets.length > 0 ? machinesCounted(targets.length) : "the machines"}`;

  function change(part: Partial<RunDraft>): void {
    setForm({ draft: { ...draft, ...part }, run: randomId() });
    if (error) reset();
  }
  const bound = (name: keyof RunDraft) => ({
    value: draft[name],
    onChange: ({ target }: ChangeEvent<{ value: string }>) => change({ [name]: target.value }),
  });

  /** The dialog keeps the machines that it opens with, so the run goes to those, whatever the list matches by then. */
  async function submit(): Promise<void> {
    const plan = planOf(draft);
    const start = async () => navigate(`/fleet/${await startRun(connection, plan, targets, { run })}`);
    const hasCommand = "command" in plan.task || plan.check || plan.rollback;
    if (targets.length === 1 || !hasCommand) return start();
    const offline = targets.filter(({ online }) => !online).map(nameOf);
    open(
      <FormModal title={`${action}?`} sticky startsWork submit="Start the run" onSubmit={start}>
        <div className="text-[13px]">
          <AllNames names={targets.map(nameOf)} />
        </div>
        {offline.length > 0 && <Notice tone="warning">Offline now: {someOf(offline)}.</Notice>}
        <PlanFacts plan={plan} />
      </FormModal>,
    );
  }

  return (
    <>
      <form
        className="space-y-3"
        onSubmit={(event) => {
          event.preventDefault();
          if (ready) mutate(submit);
        }}
      >
        <MachinePicker
          machines={machines}
          list={list}
          picked={picked}
          onChange={(list) => change({ list })}
        />
        <TaskFields draft={draft} onChange={change} />
        <details open={hadOptions} className="text-[13px]">
          <summary className="w-fit py-1 font-medium">
            Rollout and timeout{" "}
            <span className="font-normal text-muted">
              {OPTIONS.filter((name) => draft[name].trim() !== "").join(", ")}
            </span>
          </summary>
          <div className="space-y-3 pt-2">
            <div className="grid grid-cols-3 gap-3">
              <Field label="Canary" hint="Machines that go first" inputMode="numeric" {...bound("canary")} />
              <Field label="Batch" hint="Machines in a stage" inputMode="numeric" {...bound("batch")} />
              <Field
                label="Timeout"
                hint="Seconds for each"
                inputMode="numeric"
                placeholder={String(LIMITS.dispatchSeconds)}
                {...bound("timeout")}
              />
            </div>
            <Field
              label="Check"
              hint="A command that follows on each machine. If it fails, no later stage starts."
              {...bound("check")}
            />
            <Field
              label="Rollback"
              hint="A command that runs on each changed machine, newest first, if a stage fails."
              {...bound("rollback")}
            />
          </div>
        </details>
        <ErrorNotice error={error} />
        <div className="flex justify-end">
          <WorkSubject value={targets.map(({ id }) => id).join()}>
            <WorkButton type="submit" look="primary" disabled={targets.length === 0 || text.trim() === ""}>
              {action}
            </WorkButton>
          </WorkSubject>
        </div>
      </form>
      {dialog}
    </>
  );
}
