import { pathFloor } from "./floor.ts";
import { effectiveMode, pathRefusal } from "./limits.ts";
import { byMode, pathColumn, sensitiveName } from "./mode-table.ts";
import { isUnder } from "./paths.ts";
import type { RuleList } from "./rule-grammar.ts";
import { allowedBy, gate, isBound, restriction, strictest } from "./steps.ts";
import type { PathAccess, Policy, Situation, Verdict } from "./types.ts";

const OWN_OUTPUT: Verdict = { decision: "allow", source: "mode", reason: "It is this session's own output." };

/** `vouched`: a rule allows the command that reads this file, so the file needs no rule of its own. */
export function decidePath(
  tool: string,
  access: PathAccess,
  situation: Situation,
  policy: Policy,
  vouched = false,
): Verdict {
  const { role, directory, ownFiles } = situation;
  if (access.kind === "read" && isUnder(access.path, ownFiles)) return OWN_OUTPUT;
  const closed = pathFloor(access, policy);
  if (closed) return closed;
  const reason = pathRefusal(access, role, policy);
  if (reason) return { decision: "deny", source: "limits", reason };

  const mode = byMode(pathColumn(access, directory), effectiveMode(situation.mode, role, policy));
  if (mode.decision === "deny") return mode;
  const matching = (list: RuleList) => policy.rules.onPath(list, tool, access, directory);
  const restricted = isBound(situation, policy) && restriction((list) => matching(list)[0], policy);
  if (restricted) return restricted;

  const allowing = matching("allow");
  const sensitive = mode.decision === "ask" ? sensitiveName(access) : undefined;
  const rule = allowing.find(({ pattern }) => !sensitive || pattern?.includes(sensitive));
  if (rule) return allowedBy(rule);
  const unmatched = gate(situation, policy);
  if (allowing.length === 0 && !vouched) return strictest(mode, unmatched);
  // A broad rule doesn't reach a sensitive path, and whom the gate holds back can't wave themselves through.
  return unmatched && mode.decision === "ask" ? { ...mode, forApprover: true } : mode;
}
