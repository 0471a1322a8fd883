import { findKeys, KEY_HINT } from "./key-blocks.ts";
import { anyOf, MASK, SECRET_WORD, type Span } from "./patterns.ts";
import { findSettings } from "./settings.ts";
import { findInSyntaxes, SYNTAX_HINTS } from "./syntaxes.ts";
import { findTokens, TOKEN_HINT } from "./tokens.ts";

/** Words that hint at a secret. None starts before its line's first hint, unless an earlier line announces it. */
export const HINT = new RegExp(anyOf(SECRET_WORD, TOKEN_HINT, KEY_HINT, ...SYNTAX_HINTS, /value/), "i");

const INVISIBLE =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colours, and the NULs of UTF-16
  /\x1b\[[\d;]{0,40}[mK]|(?<=[^\0\u2400][\0\u2400][^\0\u2400])[\0\u2400]|[\0\u2400](?=[^\0\u2400][\0\u2400][^\0\u2400][\0\u2400])/g;

/** The secrets in a text, in order and apart. `known` are values to find wherever they stand. */
export function findSecrets(text: string, known: Iterable<string> = []): Span[] {
  const { seen, place } = withoutInvisible(text);
  const found = HINT.test(seen)
    ? [findKeys, findTokens, findInSyntaxes, findSettings].flatMap((find) => find(seen))
    : [];
  for (const value of known) {
    for (let at = seen.indexOf(value); at !== -1; at = seen.indexOf(value, at + value.length))
      found.push({ start: at, end: at + value.length });
  }
  return outsideMasks(merge(found), seen).map(({ start, end, context }) => ({
    start: place(start),
    end: place(end - 1) + 1,
    context: context === undefined ? undefined : place(context),
  }));
}

/** `grep --color` puts its codes between a name and its value. `place` gives a position in the original text. */
function withoutInvisible(text: string): { seen: string; place(at: number): number } {
  const seen = text.replace(INVISIBLE, "");
  if (seen.length === text.length) return { seen, place: (at) => at };
  const places = new Uint32Array(seen.length);
  let [from, to] = [0, 0];
  for (const { index, 0: invisible } of [...text.matchAll(INVISIBLE), { index: text.length, 0: "" }]) {
    while (from < index) places[to++] = from++;
    from += invisible.length;
  }
  return { seen, place: (at) => places[at] ?? text.length };
}

function merge(spans: Span[]): Span[] {
  const merged: Span[] = [];
  for (const span of spans.sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (!last || span.start >= last.end) merged.push({ ...span });
    else Object.assign(last, { end: Math.max(last.end, span.end), context: last.context ?? span.context });
  }
  return merged;
}

/** Drops the spans that overlap a mask. Text passes the masker more than once, and a mask must stay as it is. */
function outsideMasks(spans: Span[], text: string): Span[] {
  const masks = [...text.matchAll(MASK)].map(({ index, 0: mask }) => ({
    start: index,
    end: index + mask.length,
  }));
  let next = 0;
  return spans.filter(({ start, end }) => {
    while ((masks[next]?.end ?? Number.POSITIVE_INFINITY) <= start) next++;
    return end <= (masks[next]?.start ?? end);
  });
}
