import type { TimelineRow } from "../protocol/timeline.ts";

const ENDINGS: Record<string, string> = {
  running: "running",
  timed_out: "timed out",
  sandboxed: "stopped by the sandbox",
  not_started: "could not start",
  unknown: "end unknown",
};

const DECISIONS: Record<string, string> = {
  allow: "allowed",
  ask: "asked",
  deny: "denied",
  change: "rules changed",
};

const ANSWERS: Record<string, string> = { allowed: "approved", always: "approved for the chat" };

/** How a call was decided, and by whom. */
export function describeDecision({ decision, answer, answered_by }: TimelineRow): string {
  const decided = DECISIONS[decision] ?? decision;
  if (!answer) return decided;
  if (answer === "typed") return decision === "allow" ? "typed" : decided;
  const isOverruled = decision === "deny" && answer in ANSWERS;
  const answered = `${ANSWERS[answer] ?? answer}${answered_by ? ` by ${answered_by}` : ""}`;
  return isOverruled ? `${answered}, then denied` : answered;
}

/** Why a call was refused or waits. Empty: it was allowed, or a person's answer says it all. */
export function explainDecision({ decision, answer, reason }: TimelineRow): string {
  return decision === "allow" || answer ? "" : reason;
}

/** How a command ended. Empty: the call was no command, it never ran, or its end is not on record. */
export function describeEnd({ outcome, exit_code }: TimelineRow): string {
  if (outcome === "exited") return `exit ${exit_code}`;
  if (outcome === "killed") return `killed (${exit_code})`;
  return outcome ? (ENDINGS[outcome] ?? outcome) : "";
}

export function hasFailed({ outcome, exit_code }: TimelineRow): boolean {
  return outcome !== undefined && outcome !== "running" && exit_code !== 0;
}
