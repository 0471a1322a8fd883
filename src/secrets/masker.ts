import { createHash, createHmac } from "node:crypto";
import { FarhandError } from "../base/errors.ts";
import { findSecrets } from "./find.ts";
import { MASK, type Span } from "./patterns.ts";

/** How many characters of values and masks are remembered in all. */
const REMEMBERED_LENGTH = 1_000_000;
const LARGE_TEXT = 250_000;
const SHORT_TEXT = 200;
const REMEMBERED_CLEAN = 500;
const MAX_RELEASED = 200;
/** Masking such a word wherever it stands would hide much that is no secret. */
const PLAIN_WORD = /^.{0,5}$|^[a-z]{0,9}$/;
const SHELL_QUOTES = /\\.|'[^']*'|"(?:[^"\\]|\\.)*"/gs;
const NEXT_COMMAND = /[;|&](?![\d!#%^*+=-])|[`<>]|\$\(|(?<=['"]) /;

/** A mask, or what is left of one that was copied badly. */
export const LIKE_A_MASK =
  /\[?secret#[0-9a-f]{6,40}\]?|\[secret#[^\]\s]{0,20}\]|\[(?:[Ss]ecret|SECRET)\W{1,3}[0-9a-fA-F]{12}\\{0,2}\]/g;

/** Values made of characters that no shell gives a meaning, so that they can only be part of a word. */
const INERT = /^[\p{L}\p{N}_/][\p{L}\p{N}_.,:/@%+=^#-]*$/u;
/** `NAME=MASK`, bare or quoted, among the assignments that a command starts with. */
const ASSIGNMENT = new RegExp(
  String.raw`(\s*(?:export )?\w+=)(?:(['"]?)(${MASK.source})\2|[\w.:/@-]*)(;|(?=\s))`,
  "gy",
);

/**
 * Puts masks in the place of secrets. A mask is a keyed hash of its value, so it is the same after a restart and
 * tells nothing to whoever lacks the key. The values behind recent masks are remembered in memory, and nowhere else.
 */
export class Masker {
  private readonly values = new Map<string, string>();
  private readonly released = new Set<string>();
  /** The last two large texts, by digest. An edit is planned several times, each with its file before and after. */
  private searched = new Map<string, Span[]>();
  /** Short texts that have no secret. A command, and the fixed words around it, are masked for each record of it. */
  private readonly clean = new Set<string>();
  private remembered = 0;

  constructor(private readonly key: string) {}

  /** Finds the secrets in a text. `also` are values to mask wherever they stand. */
  find(text: string, also: string[] = []): Span[] {
    const known = [...this.released, ...also];
    if (text.length <= SHORT_TEXT && known.length === 0) return this.findInShort(text);
    if (text.length < LARGE_TEXT) return findSecrets(text, known);
    const digest = createHash("sha256").update(JSON.stringify(known)).update(text).digest("hex");
    const spans = this.searched.get(digest) ?? findSecrets(text, known);
    this.searched = new Map([
      ...[...this.searched].filter(([other]) => other !== digest).slice(-1),
      [digest, spans],
    ]);
    return spans;
  }

  mask(text: string): string {
    return this.cover(text, this.find(text));
  }

  /** Masks a command. A mask ends where a second command or a redirection could start, so that it never hides one. */
  maskCommand(command: string): string {
    const literals = new Map(
      [...command.matchAll(SHELL_QUOTES)].map(({ index, 0: quoted }) => [index + 1, quoted]),
    );
    const spans = this.find(command).flatMap(({ start, end }) => {
      const quoted = literals.get(start);
      const isLiteral = quoted && end < start + quoted.length - 1 && !/^".*(?:`|\$\()/s.test(quoted);
      const next = isLiteral ? -1 : command.slice(start, end).search(NEXT_COMMAND);
      return next === 0 ? [] : { start, end: next === -1 ? end : start + next };
    });
    return this.cover(command, spans);
  }

  /** Masks the parts of one text, each in the light of the others. A secret across a cut is masked on both sides. */
  maskParts(parts: string[]): string[] {
    const text = parts.join("");
    const spans = this.find(text);
    let end = 0;
    return parts.map(({ length }) => {
      end += length;
      return this.cover(text, spans, end - length, end);
    });
  }

  /** Masks every string in a JSON value. A field's name counts as it would in a file. */
  maskAll<T>(value: T): T {
    return mapStrings(value, (text, name) => {
      if (name === "command") return this.maskCommand(text);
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
      if (start >= to || at >= to) break;
      if (end <= at) continue;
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

  /** Masks a value wherever it stands from now on, since it has been put where no name marks it as a secret. */
  release(value: string): void {
    if (!PLAIN_WORD.test(value)) this.released.add(value);
    for (const oldest of [...this.released].slice(0, -MAX_RELEASED)) this.released.delete(oldest);
  }

  private findInShort(text: string): Span[] {
    if (this.clean.has(text)) return [];
    const spans = findSecrets(text);
    if (this.clean.size >= REMEMBERED_CLEAN) this.clean.clear();
    if (spans.length === 0) this.clean.add(structuredClone(text));
    return spans;
  }

  private forgetOlderHalf(): void {
    for (const [mask, value] of this.values) {
      if (this.remembered <= REMEMBERED_LENGTH / 2) return;
      this.values.delete(mask);
      this.remembered -= value.length + mask.length;
    }
  }
}

export function masksIn(input: unknown): string[] {
  return [...new Set(JSON.stringify(input)?.match(LIKE_A_MASK))];
}

/** The value behind a mask. Throws if it is not known, since the mask itself must never take its place. */
export function valueBehind(mask: string, masker: Masker): string {
  const value = masker.valueOf(mask);
  if (value !== undefined) return value;
  throw new FarhandError(
    "invalid",
    `${mask} stands for no secret that this machine knows, so nothing was done. A mask must be copied whole, ` +
      "and works only on the machine that showed it. If Farhand has restarted since, read or type the secret again.",
  );
}

/** Puts the values back wherever a model has written their masks. */
export function restoreAll<T>(input: T, masker: Masker): T {
  return mapStrings(input, (text) => text.replace(LIKE_A_MASK, (mask) => valueBehind(mask, masker)));
}

/** Puts the values back into a command. Its card shows only masks, so no value may change how the shell reads it. */
export function restoreCommand(command: string, masker: Masker): string {
  let end = 0;
  const assignments = [...command.matchAll(ASSIGNMENT)].map(([whole, name, , mask, after]) => {
    end += whole.length;
    if (!mask) return whole;
    const value = valueBehind(mask, masker);
    if (/\p{Cc}/u.test(value))
      throw new FarhandError("invalid", `${mask} holds a control character, so no command can use it.`);
    return `${name}${INERT.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`}${after}`;
  });
  const rest = command.slice(end).replace(LIKE_A_MASK, (mask) => {
    const value = valueBehind(mask, masker);
    if (INERT.test(value)) return value;
    throw new FarhandError(
      "invalid",
      `${mask} holds characters that a shell would act on, so nothing was done. ` +
        `Start the command with SECRET=${mask}; and write "$SECRET" where it is needed.`,
    );
  });
  return assignments.join("") + rest;
}

function mapStrings<T>(value: T, change: (text: string, name?: string) => string): T {
  const visit = (part: unknown, name?: string): unknown => {
    if (typeof part === "string") return change(part, name);
    if (Array.isArray(part)) return part.map((item) => visit(item));
    if (typeof part !== "object" || part === null) return part;
    return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, visit(item, key)]));
  };
  return visit(value) as T;
}
