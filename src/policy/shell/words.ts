import type { CommandArgument, WordPart } from "unbash";
import { type Disk, expandHome, matchesWildcards, resolveIn } from "../paths.ts";

const MAX_MATCHES = 256;
/** No word can hold a NUL, so it is free to stand for a wildcard. */
const WILDCARD = "\0";

export interface Word {
  /** Without its quotes. A variable or a substitution stays as it is written. */
  text: string;
  /** Its value is not known until it runs. */
  open: boolean;
  /** It comes from a glob. One that starts with a wildcard can match a name that looks like an option. */
  matched?: "from the start" | "later";
}

interface ShellWord extends Word {
  /** As `text`, with `~` expanded. */
  value: string;
  /** As `value`, with a NUL for each wildcard. Absent: it has none. */
  glob?: string;
}

export function readWord(word: CommandArgument, home: string): ShellWord {
  if (word.type === "Assignment") return { text: word.text, value: word.text, open: true };
  const { value: text, parts = [] } = word;
  const tilde = word.text.startsWith("~");
  const open = parts.some(isOpen) || text.includes("\0") || (tilde && !/^~(\/|$)/.test(word.text));
  const expand = (path: string) => (tilde ? expandHome(path, home) : path);
  const globbed = !open && parts.some(({ type }) => type === "Glob");
  const glob = globbed
    ? expand(parts.map((part) => (part.type === "Glob" ? WILDCARD : unquoted(part))).join(""))
    : undefined;
  return { text, value: expand(text), open, glob };
}

/**
 * The words that a glob becomes, or more: `?` and `[…]` are taken as `*`.
 * The word stays, and is open, if its matches can't all be listed.
 */
export function expandGlob(value: string, glob: string, places: readonly string[], disk: Disk): Word[] {
  const from = glob.startsWith("/") ? ["/"] : places;
  const matches = from.map((place) => matchGlob(glob, place, disk));
  const known = matches.flatMap((found) => found ?? []);
  if (from.length === 0 || matches.includes(undefined)) return [{ text: value, open: true }];
  // Bash keeps the word itself if nothing fits it, and these matches may be more than bash's.
  const exact = known.length > 0 && !/[?[]/.test(value);
  return [...new Set(exact ? known : [value, ...known])].map((text) => ({
    text,
    open: false,
    matched: glob.startsWith(WILDCARD) ? "from the start" : "later",
  }));
}

function matchGlob(glob: string, place: string, disk: Disk): string[] | undefined {
  let found = [""];
  for (const [index, segment] of glob.split("/").entries()) {
    const starts = found.map((start) => (index === 0 ? start : `${start}/`));
    const pieces = segment.split(WILDCARD);
    found = [];
    for (const start of starts) {
      const listed = pieces.length === 1 ? [segment] : disk.list(resolveIn(place, start));
      if (!listed) return undefined;
      // Older versions of bash let `.*` match `..`.
      const names = segment.startsWith(".") && pieces.length > 1 ? [...listed, ".."] : listed;
      const fitting = names.filter(
        (name) => matchesWildcards(name, pieces) && (segment.startsWith(".") || !name.startsWith(".")),
      );
      if (found.length + fitting.length > MAX_MATCHES) return undefined;
      found.push(...fitting.map((name) => start + name));
    }
  }
  return found;
}

function isOpen(part: WordPart): boolean {
  if (part.type === "DoubleQuoted" || part.type === "LocaleString") return part.parts.some(isOpen);
  if (part.type === "Glob") return part.parts?.some(isOpen) ?? false;
  return !["Literal", "SingleQuoted", "AnsiCQuoted"].includes(part.type);
}

function unquoted(part: WordPart): string {
  if ("value" in part) return part.value;
  return part.type === "DoubleQuoted" || part.type === "LocaleString"
    ? part.parts.map(unquoted).join("")
    : part.text;
}

export function joinWords(words: readonly Word[]): string {
  return words.map(({ text }) => text).join(" ");
}
