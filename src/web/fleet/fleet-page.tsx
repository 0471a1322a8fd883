import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import { messageOf } from "../../base/errors.ts";
import type { Connection } from "../../client/connection.ts";
import { resolveMachines } from "../../fleet/targets.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { labelsOf } from "../data/lists.ts";
import { Button } from "../ui/button.tsx";
import { SegmentedControl } from "../ui/controls.tsx";
import { Field, INPUT } from "../ui/form.tsx";
import { PageHeader } from "../ui/page.tsx";
import { FleetRun } from "./fleet-run.ts";
import { namesOf, RunView } from "./run-view.tsx";

const KINDS = { ask: "Ask a question", run: "Run a command" };

interface FleetForm {
  list: string;
  kind: keyof typeof KINDS;
  text: string;
  run?: FleetRun;
}

/** The form is kept by connection, so that a run outlives a visit to another page but not a sign-out. */
const kept = new WeakMap<Connection, FleetForm>();

export default function FleetPage({ machines }: { machines: Machine[] }) {
  const { connection } = useHub();
  const [form, setForm] = useState<FleetForm>(kept.get(connection) ?? { list: "", kind: "ask", text: "" });
  useEffect(() => void kept.set(connection, form), [connection, form]);
  const { list, kind, text, run } = form;
  const change = (part: Partial<FleetForm>) => setForm({ ...form, ...part });
  const picked = useMemo(() => pick(machines, list), [machines, list]);
  const busy = useSyncExternalStore(
    run?.progress.subscribe ?? never,
    () => (run?.progress.get().pending.length ?? 0) > 0,
  );
  const targets = typeof picked === "string" ? [] : picked;
  const ready = !busy && targets.length > 0 && text.trim() !== "";

  function start() {
    if (!ready) return;
    const task = kind === "ask" ? { prompt: text } : { command: text, typed: true };
    change({ run: new FleetRun(connection, task, targets) });
  }

  return (
    <>
      <PageHeader title="Fleet">
        <h1 className="font-semibold">Fleet</h1>
      </PageHeader>
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-3xl space-y-5 p-4 md:p-6">
          <form className="space-y-3" action={start}>
            <MachinePicker
              machines={machines}
              list={list}
              picked={picked}
              onChange={(list) => change({ list })}
            />
            <textarea
              aria-label={kind === "ask" ? "Question" : "Command"}
              placeholder={kind === "ask" ? "Is anything short of disk?" : "uptime"}
              spellCheck={kind === "ask"}
              autoCapitalize="off"
              className={`${INPUT} field-sizing-content block h-auto! max-h-56 min-h-16 resize-none py-2 ${kind === "run" ? "font-mono" : ""}`}
              value={text}
              onChange={({ target }) => change({ text: target.value })}
              onKeyDown={({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && start()}
            />
            <div className="flex flex-wrap justify-between gap-2">
              <SegmentedControl
                label="What to do"
                options={KINDS}
                value={kind}
                onChange={(kind) => change({ kind })}
              />
              <Button type="submit" look="primary" disabled={!ready}>
                {kind === "ask" ? "Ask" : "Run on"} {targets.length || "the"} machine
                {targets.length === 1 ? "" : "s"}
              </Button>
            </div>
          </form>
          {run ? (
            <RunView run={run} machines={machines} />
          ) : (
            <p className="border-t pt-5 text-[13px] text-muted">
              Machines that answer alike are grouped, so the odd one out shows at once.
            </p>
          )}
        </div>
      </div>
    </>
  );
}

function never() {
  return () => undefined;
}

function pick(machines: Machine[], list: string): Machine[] | string {
  try {
    return /[^\s,]/.test(list) ? resolveMachines(machines, list) : [];
  } catch (error) {
    return messageOf(error).replace(/ "farhand .*/, "");
  }
}

const CHIPS = 12;

interface PickerProps {
  machines: Machine[];
  /** Names, globs and labels, with commas between. */
  list: string;
  /** The machines that it names, or why it names none. */
  picked: Machine[] | string;
  onChange(list: string): void;
}

function MachinePicker({ machines, list, picked, onChange }: PickerProps) {
  const parts = list.split(",").flatMap((part) => part.trim() || []);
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
        placeholder="web-1, db-*, env=prod"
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
  return `${namesOf(picked)}${offline > 0 ? ` (${offline} offline)` : ""}`;
}
