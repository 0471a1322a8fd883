import { CircleStop, RotateCw } from "lucide-react";
import { useDeferredValue } from "react";
import { Link } from "wouter";
import { outcomeOf, wordsOf } from "../../fleet/grouping.ts";
import { plainText } from "../../present/text.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { type Machine, type Named, nameOf } from "../../protocol/records.ts";
import { GroupedCards } from "../cards/card.tsx";
import { PasswordForm } from "../cards/card-frame.tsx";
import { useStore } from "../data/store.ts";
import { Markdown } from "../markdown/markdown.tsx";
import { Button } from "../ui/button.tsx";
import { Modal, useDialog } from "../ui/dialog.tsx";
import { Spinner } from "../ui/status.tsx";
import FleetResults from "./fleet-results.tsx";
import type { FleetRun } from "./fleet-run.ts";

const MAX_NAMES = 8;

export function RunView({ run, machines }: { run: FleetRun; machines: Machine[] }) {
  const { results, pending, cards, locked } = useDeferredValue(useStore(run.progress));
  const [dialog, open] = useDialog();
  const failures = results.filter(({ status }) => status !== "ok").length;
  const { task } = run;
  const show = (result: FleetResult) =>
    open(
      <Modal title={`${nameOf(result)}: ${outcomeOf(result)}`}>
        {result.text ? (
          <Markdown text={wordsOf(result)} />
        ) : (
          <pre className="wrap-anywhere whitespace-pre-wrap text-xs leading-5">
            {plainText(wordsOf(result)) || "No output."}
          </pre>
        )}
        {"prompt" in task && result.session && (
          <Link
            href={`/chats/${result.session}`}
            className="inline-block text-[13px] text-accent underline underline-offset-2"
          >
            Open its chat
          </Link>
        )}
      </Modal>,
    );
  return (
    <section aria-label="Results" className="space-y-3 border-t pt-5">
      <div className="flex min-h-8 flex-wrap items-center gap-2">
        <h2 className="wrap-anywhere min-w-40 flex-1 font-medium">
          {"prompt" in task ? task.prompt : <code className="text-[13px]">$ {task.command}</code>}
        </h2>
        {pending.length > 0 && (
          <Button icon={CircleStop} onClick={() => run.stop()}>
            Stop
          </Button>
        )}
        {pending.length === 0 && failures > 0 && (
          <Button
            icon={RotateCw}
            title="It runs again where it failed. Where contact was lost, only the result is fetched."
            onClick={() => run.retry(machines)}
          >
            Retry {failures === 1 ? "the failure" : `${failures} failures`}
          </Button>
        )}
      </div>
      {pending.length > 0 && (
        <p role="status" className="wrap-anywhere flex items-center gap-2 text-[13px] text-muted">
          <Spinner label="Running" /> {results.length} of {results.length + pending.length} done. Waiting for{" "}
          {namesOf(pending)}.
        </p>
      )}
      {locked.map(({ machine, settle }) => (
        <PasswordForm
          key={machine.id}
          machine={machine}
          onUnlocked={() => settle(true)}
          onDismiss={() => settle(false)}
        />
      ))}
      {pending.length > 0 && <GroupedCards cards={cards} fanOut />}
      {results.length > 0 && (
        <div className="divide-y rounded-lg border text-[13px]">
          <FleetResults results={results} onOpen={show} />
        </div>
      )}
      {dialog}
    </section>
  );
}

export function namesOf(machines: readonly Named[]): string {
  const names = machines.slice(0, MAX_NAMES).map(nameOf).join(", ");
  return machines.length > MAX_NAMES ? `${names} and ${machines.length - MAX_NAMES} more` : names;
}
