import { lastSegment } from "../paths.ts";
import type { Rule, RuleList } from "../rule-grammar.ts";
import { joinWords, type Word } from "../shell/words.ts";
import type { Policy, Verdict } from "../types.ts";
import type { CommandFacts, Step } from "./command-facts.ts";
import { restriction } from "./steps.ts";

/** What the deny and ask rules say of a line. Any command found anywhere in it counts. */
export function commandRestriction({ steps, opaque }: CommandFacts, policy: Policy): Verdict | undefined {
  const { rules } = policy;
  const texts = new Set(steps.flatMap(({ words, written }) => [...spellings(words), ...spellings(written)]));
  const certain = restriction((list) => firstOf(texts, (text) => rules.onCommand(list, text)), policy);
  if (certain) return certain;

  const starts = new Set(opaque ? [""] : steps.flatMap(knownStarts));
  const possible = (list: RuleList) => firstOf(starts, (start) => rules.onCommandStarting(list, start));
  const rule = possible("deny") ?? possible("ask");
  const reason = `The text of this line doesn't show all that it runs, and it could match the rule ${rule?.text}.`;
  return rule && { decision: "ask", source: "rule", reason, forApprover: true };
}

/** The allow rule that names a command, exactly as it is written. */
export function ruleAllowing({ written }: Step, { rules }: Policy): Rule | undefined {
  return rules.onCommand("allow", joinWords(written));
}

/** `/bin/rm x` is also `rm x`. */
function spellings(words: readonly Word[]): string[] {
  const text = joinWords(words);
  const program = words[0]?.text ?? "";
  return [text, text.slice(program.length - lastSegment(program).length)];
}

/** For a command with a word that isn't known yet, the text before that word. */
function knownStarts({ words }: Step): string[] {
  const open = words.findIndex((word) => word.open);
  return open === -1 ? [] : spellings(words.slice(0, open)).map((text) => `${text} `);
}

function firstOf(texts: Iterable<string>, match: (text: string) => Rule | undefined): Rule | undefined {
  for (const text of texts) {
    const rule = match(text);
    if (rule) return rule;
  }
  return undefined;
}
