import type { Rule, RuleList } from "../rule-grammar.ts";
import type { Authority, Policy, Situation, Verdict } from "../types.ts";

const STEPS: Verdict["source"][] = ["floor", "limits", "rule", "gate", "mode"];

/** A denial beats a card beats an allowance, and among equals the earliest step speaks. */
export function strictest(first: Verdict, ...others: (Verdict | undefined)[]): Verdict {
  const all = [first, ...others.filter((verdict) => verdict !== undefined)];
  const winner = all.reduce((best, next) => (rank(next) < rank(best) ? next : best));
  return winner.decision === "ask" && all.some(({ forApprover }) => forApprover)
    ? { ...winner, forApprover: true }
    : winner;
}

function rank({ decision, source }: Verdict): number {
  // Only plan mode denies by mode, and that step comes before the rules.
  const step = decision === "deny" && source === "mode" ? STEPS.indexOf("rule") - 0.5 : STEPS.indexOf(source);
  return ["deny", "ask", "allow"].indexOf(decision) * STEPS.length + step;
}

/** Whether the deny and ask rules apply. By default they bind the agent of a machine's own people, but not what those type. */
export function isBound({ role, typed }: Pick<Situation, "role" | "typed">, { rules }: Policy): boolean {
  return role === "other" || rules.self === "enforce" || (rules.self === "rules" && !typed);
}

/** What the deny and ask rules say, given a way to find the rule in a list that matches. */
export function restriction(
  match: (list: RuleList) => Rule | undefined,
  { hostname }: Policy,
): Verdict | undefined {
  const denying = match("deny");
  if (denying) {
    const reason = `${hostname} denies this by the rule ${denying.text}. An approver can remove it from permissions.yaml there.`;
    return { decision: "deny", source: "rule", reason };
  }
  const asking = match("ask");
  const reason = `The rule ${asking?.text} asks for an approver.`;
  return asking && { decision: "ask", source: "rule", reason, forApprover: true };
}

export function allowedBy({ text }: Rule): Verdict {
  return { decision: "allow", source: "rule", reason: `The rule ${text} allows it.` };
}

/** What becomes of a call that no rule matches. Undefined: the session's mode decides. */
export function gate(caller: Authority, policy: Policy): Verdict | undefined {
  const { hostname, rules } = policy;
  if ((caller.role !== "other" && rules.self !== "enforce") || rules.mode === "bypass") return undefined;
  if (rules.mode === "default") {
    return {
      decision: "ask",
      source: "gate",
      reason: "No rule allows this, so it needs an approver.",
      forApprover: true,
    };
  }
  const reason = `${hostname} is strict, and no rule allows this. An approver can add one there with "farhand permissions allow".`;
  return { decision: "deny", source: "gate", reason };
}
