import { callerRefusal, directoryRefusal, effectiveMode } from "../limits.ts";
import type { RuleList } from "../rule-grammar.ts";
import type { Access, Call, Decision, Policy, Situation, Verdict } from "../types.ts";
import { decideCommand } from "./command.ts";
import { decideFile } from "./path.ts";
import {
  allowedBy,
  byMode,
  deniedByLimits,
  restrictionOn,
  ruleRestriction,
  strictest,
  unmatchedVerdict,
} from "./verdicts.ts";

const FREE: Verdict = { decision: "allow", source: "mode", reason: "It needs no permission." };

/** Judges a call by all that it would touch. The strictest answer wins. */
export function decide(call: Call, asked: Situation, policy: Policy): Decision {
  const situation = { ...asked, typed: call.typed };
  const { role, directory } = situation;
  const whyNot = callerRefusal(role, policy) ?? directoryRefusal(directory, role, policy);
  const refusal = whyNot ? deniedByLimits(whyNot) : undefined;
  const decisions = call.accesses.map((access) => decideAccess(call, access, situation, policy));
  const [first = FREE, ...others] = decisions;
  const { decision, source, reason, forApprover } = strictest(first, ...others, refusal);
  const run = decision === "deny" ? undefined : decisions.find((found) => found.run)?.run;
  return { decision, source, reason, ...(forApprover && { forApprover }), ...(run && { run }) };
}

function decideAccess({ tool }: Call, access: Access, situation: Situation, policy: Policy): Decision {
  switch (access.kind) {
    case "read":
    case "write":
      return decideFile(tool, access, situation, policy);
    case "command":
      return decideCommand(access, situation, policy);
    case "dispatch":
      return decideDispatch(tool, access, situation, policy);
    case "web":
    case "mcp":
      return decideOutside(tool, access, situation, policy);
  }
}

/** Judges a call to another machine. The target applies the mode, and the rules here bind even the local user. */
function decideDispatch(
  tool: string,
  { host, operation }: Extract<Access, { kind: "dispatch" }>,
  situation: Situation,
  policy: Policy,
): Verdict {
  const match = (list: RuleList) =>
    operation === undefined
      ? policy.rules.onText(list, tool, "host", host)
      : policy.rules.onText(list, tool, "operation", `${operation}:${host}`);
  const allowing = match("allow");
  const caller = policy.rules.mode === "strict" ? ({ role: "other", approver: false } as const) : situation;
  const onward: Verdict = { decision: "allow", source: "mode", reason: `${host} decides for itself.` };
  return (
    ruleRestriction(match, policy) ??
    (allowing ? allowedBy(allowing) : (unmatchedVerdict(caller, policy) ?? onward))
  );
}

function decideOutside(
  tool: string,
  { kind, target }: Extract<Access, { target: string }>,
  situation: Situation,
  policy: Policy,
): Verdict {
  const mode = byMode(kind, effectiveMode(situation.mode, situation.role, policy));
  if (mode.decision === "deny") return mode;
  const match = (list: RuleList) => policy.rules.onText(list, tool, kind, target);
  const restricted = restrictionOn(situation, match, policy);
  const allowing = match("allow");
  return (
    restricted ?? (allowing ? allowedBy(allowing) : strictest(mode, unmatchedVerdict(situation, policy)))
  );
}
