import { isKind } from "../../base/errors.ts";
import { shellWord } from "../../base/quoting.ts";
import type { PathAccess } from "../paths.ts";
import { RuleBook } from "../rule-book.ts";
import { parseRule, type Rule } from "../rule-grammar.ts";
import { joinWords } from "../shell/words.ts";
import type { Access, Call, Decision, Policy, Situation } from "../types.ts";
import { commandFacts } from "./command-facts.ts";
import { decide } from "./decide.ts";

// Nobody is there to answer a card for a schedule or a trigger. It may look, and do what a rule written for it allows.

export const NOBODY = "This needs approval, and unattended work has nobody to give it.";

/** The terms under which nothing is allowed but by an `unattended` rule. The limits and the other rules still bind. */
export function underUnattendedRules(situation: Situation, policy: Policy, more: Rule[] = []) {
  const { permissions } = policy.rules;
  const allow = [...permissions.unattended, ...more];
  const rules = new RuleBook(
    { ...permissions, allow, unattended: allow, mode: "strict", self: "enforce" },
    policy.home,
    policy.disk,
  );
  return {
    situation: { ...situation, mode: "manual" as const, approver: false },
    policy: { ...policy, rules },
  };
}

/** Turns a card into a refusal, and names the rules that would lift it. */
export function withoutCard(decision: Decision, call: Call, situation: Situation, policy: Policy): Decision {
  const { source, reason } = decision;
  const isFinal = decision.decision === "deny" && source !== "mode" && source !== "gate";
  if (decision.decision === "allow" || isFinal) return decision;
  if (source === "rule") return { decision: "deny", source, reason: `${reason} ${NOBODY}` };
  const rules = rulesAllowing(call, situation, policy)?.map(shellWord);
  const advice = rules
    ? `To allow it, run this on ${policy.hostname}: farhand permissions allow --unattended ${rules.join(" ")}`
    : `No rule on ${policy.hostname} could allow it as it stands. Put a command in a script, and run that by its path, as in ./check.sh.`;
  return { decision: "deny", source, reason: `${NOBODY} ${advice}` };
}

/** Rules that are tried and found to work. Undefined: none would. */
function rulesAllowing(call: Call, situation: Situation, policy: Policy): string[] | undefined {
  const texts = [
    ...new Set(call.accesses.flatMap((access) => rulesOn(access, call.tool, situation, policy))),
  ];
  try {
    const terms = underUnattendedRules(
      situation,
      policy,
      texts.map((text) => parseRule(text, "allow")),
    );
    return decide(call, terms.situation, terms.policy).decision === "allow" ? texts : undefined;
  } catch (error) {
    if (isKind(error, "invalid")) return undefined;
    throw error;
  }
}

function rulesOn(access: Access, tool: string, { directory }: Situation, policy: Policy): string[] {
  const onFile = ({ kind, path }: PathAccess) => `${kind === "read" ? "read_file" : "file_write"}(${path})`;
  if ("path" in access) return [onFile(access)];
  if (access.kind === "dispatch") return [];
  if (access.kind !== "command") return [`${access.kind === "mcp" ? "mcp" : tool}(${access.target})`];
  const { steps, redirects } = commandFacts(access.command, directory, policy);
  const own = steps.filter(({ wrapped }) => !wrapped);
  const changing = own.filter(({ reading }) => !reading);
  return [
    ...(changing.length > 0 ? changing : own).map(({ written }) => `execute_command(${joinWords(written)})`),
    ...[...redirects, ...steps.flatMap(({ reads }) => reads)].map(onFile),
  ];
}
