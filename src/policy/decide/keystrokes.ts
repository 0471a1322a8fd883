import { effectiveMode } from "../limits.ts";
import type { Decision, Policy, Situation, Verdict } from "../types.ts";
import { byMode } from "./mode-table.ts";
import { gate, isBound, restriction, strictest } from "./steps.ts";

/** What is typed into an open shell could do anything, so every rule on commands matches it, but for those that allow. */
export function decideKeystrokes(situation: Situation, policy: Policy): Decision {
  const mode = effectiveMode(situation.mode, situation.role, policy);
  const unconfined: Verdict | undefined =
    policy.sandbox === "missing"
      ? {
          decision: "deny",
          source: "limits",
          reason: `${policy.hostname} requires a sandbox, and a shell has none.`,
        }
      : policy.sandbox === "working" && mode === "auto" && situation.role !== "local"
        ? {
            decision: "ask",
            source: "mode",
            reason: "A shell is outside the sandbox, so this needs approval.",
          }
        : undefined;
  const ruled = isBound(situation, policy)
    ? restriction((list) => policy.rules.onCommandStarting(list, ""), policy)
    : undefined;
  return {
    ...strictest(byMode("command", mode), unconfined, ruled, gate(situation, policy)),
    run: { readOnly: false, confinement: "none", approved: "none", files: [], trees: [] },
  };
}
