import { expect, test } from "vitest";
import { doubtfulIn, failedIn, previewRetry } from "./retry-preview.ts";
import { advance, newTarget } from "./run.ts";

const OK = { status: "ok", effect: "done" };
const FAILED = { status: "failed", effect: "done", exit_code: 1 };
const TIMED_OUT = { status: "timeout", effect: "maybe" };
const LOST = { status: "unknown", effect: "maybe" };
const OFFLINE = { status: "offline", effect: "none" };

/** A run that has ended with these outcomes, by hostname. A machine with none was never reached. */
function runOf(outcomes, options = {}) {
  const run = { id: "0123abcd", plan: { task: { command: "x" }, ...options }, rollingBack: false };
  const targets = Object.entries(outcomes).map(([hostname, outcome]) => {
    const target = newTarget(run.id, { id: hostname, hostname });
    if (!outcome) return target;
    const sent = advance(run, target, { type: "sending", step: "task", at: 1 });
    return advance(run, sent, { type: "ended", step: "task", outcome });
  });
  return { ...run, targets };
}
const names = (targets) => targets.map(({ hostname }) => hostname);

test("each unfinished machine is offered what fits its effect", () => {
  const run = runOf({ ok: OK, failed: FAILED, slow: TIMED_OUT, lost: LOST, away: OFFLINE });
  const { task, fetch } = previewRetry(run);
  expect([task, fetch, failedIn(run), doubtfulIn(run)].map(names)).toEqual([
    ["away"],
    ["lost"],
    ["failed"],
    ["slow", "lost"],
  ]);
});

test("later stages are promised only once the stage before them can pass", () => {
  const run = runOf({ canary: FAILED, next: undefined }, { canary: 1 });
  const started = (choices) => names(previewRetry(run, choices).task);
  expect([{}, { again: true }, { skip: ["canary"] }].map(started)).toEqual([
    [],
    ["canary", "next"],
    ["next"],
  ]);
});

test("after a failed stage, choosing a machine in doubt runs its rollback and not its task", () => {
  const run = { ...runOf({ slow: TIMED_OUT }, { rollback: "undo" }), rollingBack: true };
  const { task, rollback } = previewRetry(run, { rerun: ["slow"] });
  expect([doubtfulIn(run), task, rollback].map(names)).toEqual([["slow"], [], ["slow"]]);
});
