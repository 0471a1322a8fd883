import { createHmac } from "node:crypto";
import { findSecrets, HINT } from "./find.ts";
import { undecidedFrom } from "./key-blocks.ts";
import { lineBefore, type Span } from "./span.ts";

/** In characters, over all the values that are remembered. */
const REMEMBERED_LENGTH = 1_000_000;
const MAX_RELEASED = 200;
/** Masking such a word wherever it stands would hide much that is no secret. */
const PLAIN_WORD = /^.{0,5}$|^[a-z]{0,9}$/;

/**
 * Puts masks in the place of secrets. A mask is a keyed hash of its value, so it is the same after a restart and
 * tells nothing to whoever lacks the key. The values behind recent masks are remembered in memory, and nowhere else.
 */
export class Masker {
  private readonly values = new Map<string, string>();
  private readonly released = new Set<string>();
  private remembered = 0;

  constructor(private readonly key: string) {}

  /** `also` are values to mask wherever they stand. */
  find(text: string, also: string[] = []): Span[] {
    return findSecrets(text, [...this.released, ...also]);
  }

  mask(text: string): string {
    return this.cover(text, this.find(text));
  }

  /** Masks every string in a JSON value. A field's name counts as it would in a file. */
  maskAll<T>(value: T): T {
    return mapStrings(value, (text, name) => {
      const label = name && `${JSON.stringify(name)}: "`;
      const byName = label && !/["\n]/.test(text) && this.find(`${label}${text}"`)[0];
      const isWhole = byName && byName.start === label.length && byName.end === label.length + text.length;
      return isWhole ? this.maskOf(text) : this.mask(text);
    });
  }

  /** The part of a text from `from` to `to`, with masks over those spans. */
  cover(text: string, spans: Span[], from = 0, to = text.length): string {
    let [covered, at] = ["", from];
    for (const { start, end } of spans) {
      if (end <= at || start >= to) continue;
      covered += text.slice(at, start) + this.maskOf(text.slice(start, end));
      at = end;
    }
    return covered + text.slice(at, to);
  }

  maskOf(value: string): string {
    const mask = `[secret#${createHmac("sha256", this.key).update(value).digest("hex").slice(0, 12)}]`;
    if (!this.values.delete(mask)) this.remembered += value.length + mask.length;
    // A copy, since a slice would keep the whole of its text in memory.
    this.values.set(mask, structuredClone(value));
    if (this.remembered > REMEMBERED_LENGTH) this.forgetOlderHalf();
    return mask;
  }

  valueOf(mask: string): string | undefined {
    return this.values.get(mask);
  }

  /** A value has been put where its name no longer gives it away, so from now on it is masked by itself. */
  release(value: string): void {
    if (!PLAIN_WORD.test(value)) this.released.add(value);
    for (const oldest of [...this.released].slice(0, -MAX_RELEASED)) this.released.delete(oldest);
  }

  stream(): MaskedStream {
    return new MaskedStream(this);
  }

  private forgetOlderHalf(): void {
    for (const [mask, value] of this.values) {
      if (this.remembered <= REMEMBERED_LENGTH / 2) return;
      this.values.delete(mask);
      this.remembered -= value.length + mask.length;
    }
  }
}

export function mapStrings<T>(value: T, change: (text: string, name?: string) => string): T {
  const visit = (part: unknown, name?: string): unknown => {
    if (typeof part === "string") return change(part, name);
    if (Array.isArray(part)) return part.map((item) => visit(item));
    if (typeof part !== "object" || part === null) return part;
    return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, visit(item, key)]));
  };
  return visit(value) as T;
}

/** How much of what has been given out is kept, for the names and markers that announce a secret. */
const CONTEXT_LENGTH = 1_000;
const MAX_KEY_LENGTH = 32_000;
/** A line that grows past this is given out but for its end, which is longer than any secret. */
const MAX_HELD_LENGTH = 64_000;
const LONGEST_SECRET = 16_000;
/** The start of a line is looked at with each piece only while it is this short. */
const SHORT_LINE = 500;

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

  /** Gives all that is held. More may still be written, as after a prompt. */
  flush(): string {
    return this.give(this.text.length);
  }

  private decided(): number {
    const { text } = this;
    const line = lineBefore(text, text.length, MAX_HELD_LENGTH);
    const lineStart = text.length - line.length;
    const undecided = undecidedFrom(text, lineStart);
    if (undecided < lineStart || line.length > SHORT_LINE) return undecided;
    // Whole words can go before their line has ended, as can a row of dots, so that progress shows as it is made.
    const isAnnounced = /[|>][+-]?\s*$|----\s*$/.test(text.slice(Math.max(0, lineStart - 50), lineStart));
    const hint = isAnnounced ? 0 : line.replaceAll(/\.{4,}/g, (dots) => " ".repeat(dots.length)).search(HINT);
    // biome-ignore lint/suspicious/noControlCharactersInRegex: a colour's code can hide a hint
    const plain = (hint === -1 ? line : line.slice(0, hint)).replace(/[\x1b\0␀].*/, "");
    return lineStart + (/^.*(?:\s|\.\.)/.exec(plain)?.[0].length ?? 0);
  }

  private give(upTo: number): string {
    if (upTo <= this.given) return "";
    const spans = this.masker.find(this.text);
    const last = spans.findLast(({ start }) => start < upTo);
    // A secret is given whole or not at all, and so is a character.
    const end =
      last && last.end > upTo
        ? last.start
        : upTo - Number(/[\ud800-\udbff]/.test(this.text.charAt(upTo - 1)));
    const to =
      end <= this.given && this.text.length - this.given > MAX_HELD_LENGTH
        ? (last?.end ?? end)
        : Math.max(end, this.given);
    const shown = this.masker.cover(this.text, spans, this.given, to);
    const announced = last && last.end > to - CONTEXT_LENGTH ? (last.context ?? to) : to;
    const kept = Math.max(0, Math.max(announced, to - MAX_KEY_LENGTH) - CONTEXT_LENGTH);
    this.text = this.text.slice(kept);
    this.given = to - kept;
    return shown;
  }
}
