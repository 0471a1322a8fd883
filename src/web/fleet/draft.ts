import { FarhandError, parse } from "../../base/errors.ts";
import { AnswerWanted } from "../../protocol/fleet.ts";
import { typedCommand } from "../../protocol/messages.ts";
import { RunPlan } from "../../protocol/runs.ts";

/** The form for a new run, as it was typed. */
export const NO_DRAFT = {
  /** Names, globs and labels, with commas between. */
  list: "",
  kind: "ask" as "ask" | "run",
  text: "",
  choices: "",
  canary: "",
  batch: "",
  timeout: "",
  check: "",
  rollback: "",
};
export type RunDraft = typeof NO_DRAFT;
export type TaskDraft = Pick<RunDraft, "kind" | "text" | "choices">;

export function partsOf(list: string): string[] {
  return list.split(",").flatMap((part) => part.trim() || []);
}

/** Throws if the form holds something that no run can have. */
export function planOf(draft: RunDraft): RunPlan {
  const plan = {
    task: taskOf(draft),
    canary: wholeNumber("Canary", draft.canary),
    batch: wholeNumber("Batch", draft.batch),
    timeout: wholeNumber("Timeout", draft.timeout),
    check: draft.check.trim() || undefined,
    rollback: draft.rollback.trim() || undefined,
  };
  return parse(RunPlan, plan, "The run");
}

/** Throws if a question is one that no run can have. */
export function taskOf({ kind, text: prompt, choices: typed }: TaskDraft) {
  if (kind === "run") return { command: prompt };
  checkQuestion(prompt);
  const choices = [...new Set(partsOf(typed))];
  if (choices.length === 0) return { prompt };
  if (!AnswerWanted.safeParse({ choices }).success)
    throw new FarhandError(
      "invalid",
      "Give 2 to 20 different choices of up to 100 characters, with commas between.",
    );
  return { prompt, choices };
}

export function checkQuestion(prompt: string): void {
  if (typedCommand(prompt) !== undefined)
    throw new FarhandError("invalid", 'A question can\'t start with "!". Choose "Run a command" instead.');
}

function wholeNumber(label: string, typed: string): number | undefined {
  if (typed.trim() === "") return undefined;
  if (/^\s*[1-9]\d{0,5}\s*$/.test(typed)) return Number(typed);
  throw new FarhandError("invalid", `${label} takes a whole number from 1 to 999999, and not "${typed}".`);
}
