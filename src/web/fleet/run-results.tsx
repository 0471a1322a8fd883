import { useMutation, useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { Link } from "wouter";
import { WholeOutput } from "../../fleet/attend.ts";
import { type Outcome, outcomeOf, wordsOf } from "../../fleet/grouping.ts";
import { isRunning } from "../../fleet/watch.ts";
import { plainText } from "../../present/text.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { type RunTarget, STEPS } from "../../protocol/runs.ts";
import { useHub } from "../data/hub.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { Button } from "../ui/button.tsx";
import { Modal, useDialog } from "../ui/dialog.tsx";
import { Notice, Spinner } from "../ui/status.tsx";
import FleetResults from "./fleet-results.tsx";
import { machinesCounted } from "./names.tsx";
import { hasExcerpt, type ShownRun } from "./use-run.ts";

/** The most different outputs that are fetched whole at one click. Each can be a megabyte. */
const MAX_WHOLE = 100;

/** The results so far, grouped on the hub's excerpts. A machine is asked for its whole output only on request. */
export function RunResults({ run }: { run: ShownRun }) {
  const { connection } = useHub();
  const [whole] = useState(() => new WholeOutput(connection));
  const [dialog, open] = useDialog();
  const fetchAll = useMutation({
    mutationFn: (of: ShownRun) => whole.resultsOf(of),
    meta: { skipRefresh: true },
  });
  const fetched = fetchAll.variables === run ? fetchAll.data : undefined;
  const results = useMemo(
    () => (fetched ?? run.results).filter(({ status }) => status !== "pending" && status !== "running"),
    [fetched, run],
  );
  const partial = fetched || isRunning(run.summary) ? [] : run.targets.filter(hasExcerpt);
  const different = new Set(
    partial.map((target) =>
      STEPS.map((name) => target[name]?.outcome?.digest ?? target[name]?.session).join(),
    ),
  );

  function show(result: FleetResult): void {
    const target = run.targets.find(({ id }) => id === result.id);
    if (target) open(<MachineResult run={run} target={target} known={result} whole={whole} />);
  }
  return (
    <>
      {partial.length > 0 && (
        <Notice
          tone="info"
          action={
            different.size <= MAX_WHOLE && (
              <Button disabled={fetchAll.isPending} onClick={() => fetchAll.mutate(run)}>
                Fetch the whole output
              </Button>
            )
          }
        >
          The output of {machinesCounted(partial.length)} is cut or masked here. Open a machine to see all of
          its own.
        </Notice>
      )}
      <div className="divide-y rounded-lg border text-[13px]">
        {results.length > 0 ? (
          <FleetResults results={results} onOpen={show} />
        ) : (
          <p className="px-3 py-2.5 text-muted">No machine has finished yet.</p>
        )}
      </div>
      {dialog}
    </>
  );
}

interface MachineProps {
  run: ShownRun;
  target: RunTarget;
  /** What is shown until the machine has given its own words. */
  known: FleetResult;
  whole: WholeOutput;
}

function MachineResult({ run, target, known, whole }: MachineProps) {
  const { data, isPending } = useQuery({
    queryKey: ["whole output", run.id, target.id],
    queryFn: () => whole.resultOf(run, target),
    meta: { once: true },
  });
  const { check, rollback, ...task } = data ?? known;
  return (
    <Modal title={`${nameOf(known)}: ${outcomeOf(known)}`}>
      {isPending && hasExcerpt(target) && <Spinner label="Fetching the whole output" />}
      {task.text ? <Markdown text={wordsOf(task)} /> : <Output of={task} />}
      {Object.entries({ Check: check, Rollback: rollback }).map(
        ([title, step]) =>
          step && (
            <div key={title} className="space-y-1 border-t pt-3">
              <h3 className="font-medium text-[13px]">
                {title}: {outcomeOf(step)}
              </h3>
              <Output of={step} />
            </div>
          ),
      )}
      {"prompt" in run.plan.task && known.session && known.effect !== "none" && (
        <Link
          href={`/chats/${known.session}`}
          className="inline-block text-[13px] text-accent underline underline-offset-2"
        >
          Open its chat
        </Link>
      )}
    </Modal>
  );
}

function Output({ of }: { of: Outcome }) {
  return (
    <pre className="wrap-anywhere whitespace-pre-wrap text-xs leading-5">
      {plainText(wordsOf(of)) || "No output."}
    </pre>
  );
}
