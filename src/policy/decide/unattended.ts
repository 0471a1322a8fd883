import { RuleBook } from "../rule-book.ts";
import type { Call, Decision, Policy, Situation } from "../types.ts";

// Nobody is there to answer a card for a schedule or a trigger. It may look, and do what a rule written for it allows.

/** The terms under which nothing is allowed but by an `unattended` rule. The limits and the other rules still bind. */
export function underUnattendedRules(situation: Situation, policy: Policy) {
  const { permissions } = policy.rules;
  const only = { ...permissions, allow: permissions.unattended, mode: "strict", self: "enforce" } as const;
  return {
    situation: { ...situation, mode: "manual", approver: false },
    policy: { ...policy, rules: new RuleBook(only, policy.home, policy.disk) },
  } satisfies { situation: Situation; policy: Policy };
}

/** Turns a card into a refusal, and says which rule would lift one that is only for want of a rule. */
export function withoutCard(decision: Decision, call: Call, { hostname }: Policy): Decision {
  const { source } = decision;
  const isFinal = decision.decision === "deny" && source !== "mode" && source !== "gate";
  if (decision.decision === "allow" || isFinal) return decision;
  if (source === "rule") return { decision: "deny", source, reason: `${decision.reason} ${NOBODY}` };
  const advice = `To allow it, run this on ${hostname}: farhand permissions allow --unattended ${quoted(ruleFor(call))}`;
  return { decision: "deny", source, reason: `${NOBODY} ${advice}` };
}

const NOBODY = "This needs approval, and unattended work has nobody to give it.";

function ruleFor({ tool, accesses: [access] }: Call): string {
  if (!access || access.kind === "dispatch") return tool;
  if (access.kind === "command") return `${tool}(${access.command})`;
  return `${tool}(${"path" in access ? access.path : access.target})`;
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
