import { isClosed } from "./floor.ts";
import { callerRefusal, directoryRefusal, effectiveMode, pathRefusal } from "./limits.ts";
import { decideByMode } from "./mode-table.ts";
import { isUnder } from "./paths.ts";
import type { Access, Decision, Policy, Situation } from "./types.ts";

const STEPS: Decision["source"][] = ["floor", "limits", "mode"];
const STRICTEST_FIRST: Decision["decision"][] = ["deny", "ask", "allow"];

/** Judges a call by all that it would touch. The strictest answer wins, and among equals the earliest step. */
export function decide(accesses: readonly Access[], situation: Situation, policy: Policy): Decision {
  const { role, directory } = situation;
  const refusal = callerRefusal(role, policy) ?? directoryRefusal(directory, role, policy);
  const whole: Decision = refusal
    ? { decision: "deny", source: "limits", reason: refusal }
    : { decision: "allow", source: "mode", reason: "It needs no permission." };
  const decisions = [...accesses.map((access) => decideAccess(access, situation, policy)), whole];
  return decisions.reduce((winner, next) => (rank(next) < rank(winner) ? next : winner));
}

function rank({ decision, source }: Decision): number {
  return STRICTEST_FIRST.indexOf(decision) * STEPS.length + STEPS.indexOf(source);
}

function decideAccess(access: Access, situation: Situation, policy: Policy): Decision {
  const { role, directory, ownFiles } = situation;
  if (access.kind === "command") {
    if (policy.sandboxRequired) {
      const reason = `${policy.hostname} has "sandbox: require" in its config.yaml, and no sandbox is available.`;
      return { decision: "deny", source: "limits", reason };
    }
  } else if (!(access.kind === "read" && isUnder(access.path, ownFiles))) {
    if (isClosed(access, policy)) {
      const reason = `${policy.hostname} refused to ${access.kind} ${access.named}: keys, passwords and Farhand's own files are closed in every mode.`;
      return { decision: "deny", source: "floor", reason };
    }
    const reason = pathRefusal(access, role, policy);
    if (reason) return { decision: "deny", source: "limits", reason };
  }
  return decideByMode(access, effectiveMode(situation.mode, role, policy), directory);
}
