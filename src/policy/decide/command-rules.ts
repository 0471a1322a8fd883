import { lastSegment } from "../paths.ts";
import type { Rule, RuleList } from "../rule-grammar.ts";
import { joinWords, type Word } from "../shell/words.ts";
import type { Policy, Verdict } from "../types.ts";
import type { CommandFacts, Step } from "./command-facts.ts";
import { ruleRestriction } from "./verdicts.ts";

/**
 * The subcommands whose further arguments "always" may leave open. Most run the project's own code, which the agent
 * can edit, so their arguments give it nothing more. `*` is the word that picks a script, and is kept.
 * `git fetch`, `apt update` and their like are not here, since an option of theirs runs any program.
 */
const SUBCOMMANDS = [
  ...["npm", "pnpm", "yarn", "bun"].flatMap((tool) => [`${tool} test`, `${tool} run *`]),
  ...["build", "test", "check", "clippy", "fmt"].map((word) => `cargo ${word}`),
  ...["go build", "go test", "go vet", "go fmt", "pytest", "git add", "git commit"],
].map((command) => command.split(" "));

const SIMPLE_WORD = /^[\w@%+=:,./-]+$/;

/** What the deny and ask rules say of a line. Any command found anywhere in it counts. */
export function commandRestriction({ steps, opaque }: CommandFacts, policy: Policy): Verdict | undefined {
  const { rules } = policy;
  const texts = new Set(steps.flatMap(({ words, written }) => [...spellings(words), ...spellings(written)]));
  const certain = ruleRestriction((list) => firstOf(texts, (text) => rules.onCommand(list, text)), policy);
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

/** A command's text with and without its program's folder: `/bin/rm x` is also `rm x`. */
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

/**
 * What "always" on this line's card would cover, as the card shows it: its one command that is not read-only, with
 * "…" for any further arguments. Filters after that command don't matter. Undefined: only this very line.
 */
export function coveredByAlways(
  { plain, fed, redirects, steps }: CommandFacts,
  directory: string,
): string | undefined {
  const own = steps.filter(({ wrapped }) => !wrapped);
  const [main, ...after] = own.slice(own[0]?.words[0]?.text === "cd" ? 1 : 0);
  const onlyFilters = after.every(
    ({ reading }) => reading?.files.length === 0 && !reading.repository && !reading.status,
  );
  if (!plain || fed || redirects.length > 0 || !main || main.reading || !onlyFilters) return undefined;
  const [place, ...otherPlaces] = main.places;
  if (place === undefined || otherPlaces.length > 0 || main.words.some(({ matched }) => matched))
    return undefined;

  const words = main.words.map(({ text }) => text);
  const start = SUBCOMMANDS.find((known) =>
    known.every((word, at) => (word === "*" ? /^\w[\w:.@-]*$/.test(words[at] ?? "") : word === words[at])),
  );
  const command = start ? `${words.slice(0, start.length).join(" ")} …` : words.map(quoted).join(" ");
  return place === directory ? command : `cd ${quoted(place)} && ${command}`;
}

function quoted(word: string): string {
  return SIMPLE_WORD.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
