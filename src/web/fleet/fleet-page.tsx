import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import { messageOf } from "../../base/errors.ts";
import type { Connection } from "../../client/connection.ts";
import { resolveMachines } from "../../fleet/targets.ts";
import type { Machine } from "../../protocol/records.ts";
import { useServices } from "../live/context.tsx";
import { PageHeader } from "../shell/page-header.tsx";
import { Button } from "../ui/button.tsx";
import { Segments } from "../ui/controls.tsx";
import { INPUT } from "../ui/field.tsx";
import { FleetRun } from "./fleet-run.ts";
import { MachinePicker } from "./machine-picker.tsx";
import { RunView } from "./run-view.tsx";

const KINDS = [
  ["ask", "Ask a question"],
  ["run", "Run a command"],
] as const;

interface Form {
  list: string;
  kind: "ask" | "run";
  text: string;
  run?: FleetRun;
}

/** By connection, so that a run outlives a visit to another page but not a sign-out. */
const kept = new WeakMap<Connection, Form>();

export default function FleetPage({ machines }: { machines: Machine[] }) {
  const { connection } = useServices().hub;
  const [form, setForm] = useState<Form>(kept.get(connection) ?? { list: "", kind: "ask", text: "" });
  useEffect(() => void kept.set(connection, form), [connection, form]);
  const { list, kind, text, run } = form;
  const change = (part: Partial<Form>) => setForm({ ...form, ...part });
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
      <PageHeader>
        <title>Fleet · Farhand</title>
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
              <Segments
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
