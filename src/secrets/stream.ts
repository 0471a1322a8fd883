import { HINT } from "./find.ts";
import { undecidedFrom } from "./key-blocks.ts";
import type { Masker } from "./masker.ts";
import { lineBefore } from "./patterns.ts";

/** How much of what has been given out is kept, for the names and markers that announce a secret. */
const CONTEXT_LENGTH = 1_000;
/** Once this much is held, it is given out but for an end that is longer than any secret. */
const MAX_HELD_LENGTH = 64_000;
const LONGEST_SECRET = 16_000;
/** The start of a line is looked at with each piece only while it is this short. */
const SHORT_LINE = 500;

/** A YAML block or a key's marker makes a secret of the next line. */
const ANNOUNCES = /(?:[|>][+-]?|----)\s*$/;
/** A word that could at most be the public start of a token. */
const HARMLESS_WORD = /^(?:[A-Za-z]{0,12}|\d{1,4})\W*$/;
const PROMPT = /[:?>$#\]]$/;
const SHELL_PROMPT = /[$#%>] $/;

/** Masks text that comes in pieces, with the same result however it is cut. It holds back what may yet prove secret. */
export class MaskedStream {
  private text = "";
  private given = 0;

  constructor(private readonly masker: Masker) {}

  /** Gives what can be shown now. */
  write(piece: string): string {
    this.text += piece;
    const { length } = this.text;
    if (length - this.given > MAX_HELD_LENGTH)
      return this.give(Math.max(this.decided(), length - LONGEST_SECRET));
    return /[\s.]/.test(piece) ? this.give(this.decided()) : "";
  }

  /** The text has stopped for now, in the middle of a line. Gives the rest, unless that looks like part of a secret. */
  pause(): string {
    const { line, start } = this.lastLine();
    const word = line.split(/\s/).at(-1) ?? "";
    const harmless = HARMLESS_WORD.test(word) && (word === "" || !HINT.test(line.slice(0, -word.length)));
    // Once a shell prompts again, no marker will come to make a key of the lines before.
    const isDecided = SHELL_PROMPT.test(line) || undecidedFrom(this.text, start) === start;
    return (harmless || PROMPT.test(word)) && isDecided ? this.flush() : "";
  }

  /** Gives all that is held. More may still be written. */
  flush(): string {
    return this.give(this.text.length);
  }

  private lastLine(): { line: string; start: number } {
    const line = lineBefore(this.text, this.text.length, MAX_HELD_LENGTH);
    return { line, start: this.text.length - line.length };
  }

  /** The position up to which no later text can change what is masked. */
  private decided(): number {
    const { line, start } = this.lastLine();
    const undecided = undecidedFrom(this.text, start);
    const isAnnounced = ANNOUNCES.test(this.text.slice(Math.max(0, start - 50), start));
    if (undecided < start || isAnnounced || line.length > SHORT_LINE) return undecided;
    // Plain words and rows of dots can go before their line has ended, so that progress shows as it is made.
    const hint = line.replaceAll(/\.{4,}/g, (dots) => " ".repeat(dots.length)).search(HINT);
    const plain = hint === -1 ? line : line.slice(0, hint);
    return start + (/^[^\p{Cc}\u2400]*(?:\s|\.\.)/u.exec(plain)?.[0].length ?? 0);
  }

  private give(upTo: number): string {
    if (upTo <= this.given) return "";
    const { text, masker } = this;
    const spans = masker.find(text);
    const last = spans.findLast(({ start }) => start < upTo);
    // Neither a secret nor a character is given in halves.
    const splitsCharacter = /[\ud800-\udbff]/.test(text.charAt(upTo - 1));
    const to = Math.max(last?.end ?? 0, upTo - Number(splitsCharacter));
    const shown = masker.cover(text, spans, this.given, to);

    const keyStart = last && last.end > to - CONTEXT_LENGTH ? last.context : undefined;
    const dropped = Math.max(0, Math.max(keyStart ?? to, to - LONGEST_SECRET) - CONTEXT_LENGTH);
    this.text = text.slice(dropped);
    this.given = to - dropped;
    return shown;
  }
}
