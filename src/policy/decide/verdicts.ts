import type { Mode } from "../../protocol/policy.ts";
import { isUnder, type PathAccess } from "../paths.ts";
import type { Rule, RuleList } from "../rule-grammar.ts";
import type { Sensitivity } from "../sensitive-paths.ts";
import type { Authority, Policy, Situation, Verdict } from "../types.ts";

/** The steps of a decision, in the order in which they are taken. */
const STEPS: Verdict["source"][] = ["floor", "limits", "rule", "gate", "mode"];

/** The kinds of action that a mode tells apart. */
type Column =
  "read" | "readSecret" | "writeInside" | "writeSensitive" | "writeElsewhere" | "command" | "web" | "mcp";

// biome-ignore format: it reads as a table
const MODE_TABLE: Record<Mode, Record<Column, Verdict["decision"]>> = {
  plan:   { read: "allow", readSecret: "ask",   writeInside: "deny",  writeSensitive: "deny",  writeElsewhere: "deny",  command: "deny",  web: "deny",  mcp: "deny" },
  manual: { read: "allow", readSecret: "ask",   writeInside: "ask",   writeSensitive: "ask",   writeElsewhere: "ask",   command: "ask",   web: "ask",   mcp: "ask" },
  edit:   { read: "allow", readSecret: "ask",   writeInside: "allow", writeSensitive: "ask",   writeElsewhere: "ask",   command: "ask",   web: "ask",   mcp: "ask" },
  auto:   { read: "allow", readSecret: "allow", writeInside: "allow", writeSensitive: "allow", writeElsewhere: "allow", command: "allow", web: "allow", mcp: "allow" },
};

const ACTIONS: Record<Column, string> = {
  read: "reading",
  readSecret: "reading a file that may hold secrets",
  writeInside: "changing a file",
  writeSensitive: "changing a file that holds secrets, or that later runs or instructs by itself,",
  writeElsewhere: "changing a file outside the session's directory",
  command: "a command that may change things",
  web: "using the web",
  mcp: "a tool of an MCP server",
};

/** Deny beats ask, and ask beats allow. Among equal decisions, the one from the earliest step gives the reason. */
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

/** Whether the deny and ask rules apply. By default they bind an owner's agent, but not what the owner types. */
export function rulesApply({ role, typed }: Pick<Situation, "role" | "typed">, { rules }: Policy): boolean {
  return role === "other" || rules.self === "enforce" || (rules.self === "rules" && !typed);
}

/** Finds the rule in a list that matches a call. */
type RuleMatcher = (list: RuleList) => Rule | undefined;

/** What the deny and ask rules say. */
export function ruleRestriction(match: RuleMatcher, { hostname }: Policy): Verdict | undefined {
  const denying = match("deny");
  if (denying) {
    const reason = `${hostname} denies this by the rule ${denying.text}. An approver can remove it from permissions.yaml there.`;
    return { decision: "deny", source: "rule", reason };
  }
  const asking = match("ask");
  const reason = `The rule ${asking?.text} asks for an approver.`;
  return asking && { decision: "ask", source: "rule", reason, forApprover: true };
}

/** As `ruleRestriction`, for a caller whom the rules may not bind. */
export function restrictionOn(caller: Situation, match: RuleMatcher, policy: Policy): Verdict | undefined {
  return rulesApply(caller, policy) ? ruleRestriction(match, policy) : undefined;
}

export function deniedByLimits(reason: string): Verdict {
  return { decision: "deny", source: "limits", reason };
}

export function allowedBy({ text }: Rule): Verdict {
  return { decision: "allow", source: "rule", reason: `The rule ${text} allows it.` };
}

/** What becomes of a call that no rule matches. Undefined: the session's mode decides. */
export function unmatchedVerdict(caller: Authority, policy: Policy): Verdict | undefined {
  const { hostname, rules } = policy;
  if ((caller.role !== "other" && rules.self !== "enforce") || rules.mode === "bypass") return undefined;
  if (rules.mode === "default") {
    const reason = "No rule allows this, so it needs an approver.";
    return { decision: "ask", source: "gate", reason, forApprover: true };
  }
  const reason = `${hostname} is strict, and no rule allows this. An approver can add one there with "farhand permissions allow".`;
  return { decision: "deny", source: "gate", reason };
}

export function byMode(column: Column, mode: Mode): Verdict {
  const decision = MODE_TABLE[mode][column];
  const endings = {
    allow: "is allowed.",
    ask: "needs approval.",
    deny: "is not allowed. Switch to another mode to do it.",
  };
  return { decision, source: "mode", reason: `In ${mode} mode, ${ACTIONS[column]} ${endings[decision]}` };
}

export function pathColumn(
  access: PathAccess,
  sensitive: Sensitivity | undefined,
  directory: string,
): Column {
  if (access.kind === "read") return sensitive ? "readSecret" : "read";
  if (sensitive) return "writeSensitive";
  return isUnder(access.path, directory) ? "writeInside" : "writeElsewhere";
}
