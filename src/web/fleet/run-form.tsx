import { type ChangeEvent, useEffect, useMemo, useState } from "react";
import { useLocation } from "wouter";
import { messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import { startRun } from "../../fleet/attend.ts";
import { resolveMachines } from "../../fleet/targets.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { labelsOf } from "../data/lists.ts";
import { useAction } from "../data/queries.ts";
import { SegmentedControl } from "../ui/controls.tsx";
import { useDialog } from "../ui/dialog.tsx";
import { Field, FormModal, INPUT } from "../ui/form.tsx";
import { ErrorNotice, Notice } from "../ui/status.tsx";
import { WorkButton, WorkSubject } from "../ui/work-button.tsx";
import { NO_DRAFT, partsOf, planOf, type RunDraft } from "./draft.ts";
import { AllNames, machinesCounted, someOf } from "./names.tsx";
import { PlanFacts } from "./run-heading.tsx";

const KINDS = { ask: "Ask a question", run: "Run a command" };
const OPTIONS = ["canary", "batch", "timeout", "check", "rollback"] as const;
const CHIPS = 12;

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
        <SegmentedControl
          label="What to do"
          options={KINDS}
          value={kind}
          onChange={(kind) => change({ kind })}
        />
        <textarea
          aria-label={kind === "ask" ? "Question" : "Command"}
          placeholder={kind === "ask" ? "Is anything short of disk?" : "uptime"}
          spellCheck={kind === "ask"}
          autoCapitalize="off"
          className={`${INPUT} field-sizing-content block h-auto! max-h-56 min-h-16 resize-none py-2 ${kind === "run" ? "font-mono" : ""}`}
          {...bound("text")}
          onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) =>
            key === "Enter" && (ctrlKey || metaKey) && currentTarget.form?.requestSubmit()
          }
        />
        {kind === "ask" && (
          <Field
            label="Choices"
            hint="Optional. Each agent then answers with one of these, and the machines are grouped by it."
            placeholder="yes, no, not sure"
            {...bound("choices")}
          />
        )}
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

function pick(machines: Machine[], list: string): Machine[] | string {
  try {
    return partsOf(list).length > 0 ? resolveMachines(machines, list) : [];
  } catch (error) {
    return messageOf(error).replace(/ "farhand .*/, "");
  }
}

interface PickerProps {
  machines: Machine[];
  /** Names, globs and labels, with commas between. */
  list: string;
  /** The machines that it names, or why it names none. */
  picked: Machine[] | string;
  onChange(list: string): void;
}

function MachinePicker({ machines, list, picked, onChange }: PickerProps) {
  const parts = partsOf(list);
  const chips = useMemo(
    () => [
      "*",
      ...[...new Set(machines.flatMap(labelsOf))].sort().slice(0, CHIPS),
      ...new Set(machines.slice(0, CHIPS).map(nameOf)),
    ],
    [machines],
  );
  const toggle = (chip: string) =>
    onChange((parts.includes(chip) ? parts.filter((part) => part !== chip) : [...parts, chip]).join(", "));
  return (
    <div className="space-y-2">
      <Field
        label="Machines"
        placeholder="web-1, db-*, env=prod, !web-3"
        value={list}
        onChange={({ target }) => onChange(target.value)}
      />
      <div className="flex flex-wrap gap-1.5">
        {chips.map((chip) => (
          <button
            key={chip}
            type="button"
            aria-pressed={parts.includes(chip)}
            className="h-6 rounded-full border px-2.5 text-muted text-xs hover:bg-wash aria-pressed:border-accent aria-pressed:text-accent"
            onClick={() => toggle(chip)}
          >
            {chip === "*" ? "All" : chip}
          </button>
        ))}
      </div>
      <p role="status" className="wrap-anywhere min-h-4 text-muted text-xs">
        {typeof picked === "string" ? picked : describePicked(picked)}
      </p>
    </div>
  );
}

function describePicked(picked: Machine[]): string {
  const offline = picked.filter(({ online }) => !online).length;
  return `${someOf(picked.map(nameOf))}${offline > 0 ? ` (${offline} offline)` : ""}`;
}
