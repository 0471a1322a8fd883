const FENCED =
  /^[ \t>]*(?<fence>`{3,}(?=[^`\n]*$)|~{3,})[\s\S]*?(?:\n[ \t>]*\k<fence>[`~]*[ \t]*$|(?![\s\S]))/;
/** After a blank line, unless it goes on with a list's item or with other indented text. */
const INDENTED = /^(?<=^(?![-*+] |\d+[.)] )\S.*\n\n+)(?:(?: {4}|\t).*\n*)+/;
const INLINE = /(?<![`\\])(?<ticks>`{1,3})(?!`)(?:[^\n]|\n(?!\n))+?(?<!`)\k<ticks>(?!`)/;
const CODE = [FENCED, INDENTED, INLINE].map(({ source }) => source).join("|");
/** An amount such as $100 or $1.50 is no placeholder. */
const MARK = new RegExp(String.raw`(?<code>${CODE})|\\\$|\$ARGUMENTS\b|\$[1-9](?![.,]?\d)`, "gm");
const ALL_IN_CODE = /\\?\$ARGUMENTS\b/g;

/**
 * Puts an argument into a command file's text, in one pass and with no shell, so that it is only ever text.
 * In code, `$1` belongs to awk, SQL or the shell, and stays. An argument with no place marked for it goes at the end.
 */
export function fillTemplate(template: string, argument: string): string {
  const words = [...argument.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
  const placed = new Set<string>();
  const leftInCode = new Set<string>();
  const fill = (mark: string) => {
    if (mark.startsWith("\\")) return mark.slice(1);
    placed.add(mark);
    return mark === "$ARGUMENTS" ? argument : (words[Number(mark[1]) - 1] ?? "");
  };
  const text = template.replace(MARK, (mark, code?: string) => {
    if (code === undefined) return fill(mark);
    for (const [kept] of code.matchAll(/\$[1-9]/g)) leftInCode.add(kept);
    return code.replace(ALL_IN_CODE, fill);
  });
  const missed = words.some((_word, at) => leftInCode.has(`$${at + 1}`) && !placed.has(`$${at + 1}`));
  const append = placed.size === 0 || (missed && !placed.has("$ARGUMENTS"));
  return append ? `${text}\n\n${argument}`.trim() : text;
}
