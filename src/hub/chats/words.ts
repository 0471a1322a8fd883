import type { Match } from "../../protocol/records.ts";

/*
 * What counts as a word, for searching. Text is split and folded here and not by the database, so that SQLite and
 * PostgreSQL give the same answers in every locale.
 */

/** These scripts put no spaces between words, or join endings on, so each of their letters counts as a word. So does an emoji. */
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{sc=${script}}`)
  .join("");
const ALONE = `[${UNSPACED}ーｰ\\p{Extended_Pictographic}]`;
const MARK = "[\\p{M}\\uFF9E\\uFF9F]";
const WORD = new RegExp(`${ALONE}${MARK}*|(?:(?!${ALONE})[\\p{L}\\p{N}]${MARK}*)+`, "gu");
const IS_ALONE = new RegExp(`^${ALONE}`, "u");
/** Accents, and whatever else a folded word must not hold. */
const DROPPED = /[\u0300-\u036f]|\p{Variation_Selector}|[^\p{L}\p{N}\p{M}\p{Extended_Pictographic}]/gu;

/** A longer word is known by its start. A SHA-256 fits. */
const WORD_LENGTH = 64;
/** PostgreSQL indexes at most 1 MB of words in a row. Passages overlap by as many words as a query can have. */
const PASSAGE_WORDS = 2_000;
const OVERLAP_WORDS = 200;
/** So many words start with fewer letters that the index is no help. */
const SHORTEST_START = 3;

const SNIPPET_BEFORE = 30;
const SNIPPET_LENGTH = 160;

/** A word without its case and accents: Größe and GROSSE are both "grosse". */
function fold(word: string): string {
  if (/^\w+$/.test(word)) return word.slice(0, WORD_LENGTH).toLowerCase();
  const plain = word.normalize("NFKD").toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ");
  return [...plain.replace(DROPPED, "").normalize()].slice(0, WORD_LENGTH).join("");
}

function wordsOf(text: string): string[] {
  return (text.match(WORD) ?? []).map(fold).filter(Boolean);
}

/** Every word has a space on each side, so that a term can be found as plain text. */
function spaced(words: string[]): string {
  return ` ${words.join(" ")} `;
}

/** A text in the form that is searched. Only a very long one has several passages. */
export function passagesOf(text: string): string[] {
  const words = wordsOf(text);
  return Array.from({ length: Math.ceil(words.length / PASSAGE_WORDS) }, (_, part) =>
    spaced(words.slice(part * PASSAGE_WORDS, (part + 1) * PASSAGE_WORDS + OVERLAP_WORDS)),
  );
}

/** What was typed between two spaces, such as `nginx`, `web-1` or `/etc/hosts`. Its words must come in a row. */
export interface Term {
  /** What a passage that has the term holds. It has no character that `like` would treat specially. */
  text: string;
  /** What to ask the index for: these words, and one that starts with `start`. */
  whole: string[];
  start?: string;
}

export function termsOf(query: string): Term[] {
  const terms = query.split(/\s+/).flatMap((typed): Term[] => {
    const words = wordsOf(typed);
    const last = words.at(-1);
    if (!last) return [];
    // The last word may be unfinished. But web-1 is not web-10, and 10.0.0.1 is not 10.0.0.15.
    if (IS_ALONE.test(last) || (words.length > 1 && /^\d+$/.test(last)))
      return [{ text: spaced(words), whole: words }];
    const start = last.length >= SHORTEST_START ? last : undefined;
    return [{ text: spaced(words).trimEnd(), whole: words.slice(0, -1), start }];
  });
  return [...new Map(terms.map((term) => [term.text, term])).values()];
}

/** One line of a text, from a little before the first term in it, and where the terms are in that line. */
export function snippetOf(text: string, terms: Term[]): Pick<Match, "snippet" | "marks"> {
  const line = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  const first = marksIn(line, terms).next().value?.[0] ?? 0;
  const earliest = Math.max(0, first - SNIPPET_BEFORE);
  const space = earliest > 0 ? line.slice(earliest, first).indexOf(" ") : -1;
  const from = earliest + space + 1;
  const to = from + SNIPPET_LENGTH;
  // A cut can fall inside a character.
  const piece = line.slice(from, to).replace(/\p{Cs}/gu, "");
  const snippet = `${from > 0 ? "…" : ""}${piece}${to < line.length ? "…" : ""}`;
  return { snippet, marks: [...marksIn(snippet, terms)] };
}

/** Where each term starts and ends, in order and with no overlap. */
function* marksIn(text: string, terms: Term[]): Generator<[number, number], undefined> {
  const found = [...text.matchAll(WORD)];
  const words = found.map(([word]) => fold(word));
  const wanted = terms.map(({ text }) => ({ text, count: text.trim().split(" ").length }));
  for (let at = 0; at < found.length; at++) {
    const term = wanted.find(({ text, count }) => spaced(words.slice(at, at + count)).startsWith(text));
    const [first, last] = [found[at], term && found[at + term.count - 1]];
    if (!term || !first || !last) continue;
    yield [first.index, last.index + last[0].length];
    at += term.count - 1;
  }
}
