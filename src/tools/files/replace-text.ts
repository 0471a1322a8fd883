import { isUtf8 } from "node:buffer";
import { diffArrays } from "diff";
import { FarhandError } from "../../protocol/errors.ts";

const MAX_DIFF_EDITS = 2_000;
const NON_ASCII = /[^\0-\x7f]+/g;

interface Line {
  /** The line's bytes, one to a character, with its ending. */
  bytes: string;
  /** As a model reads and writes it: decoded, and ending in a bare newline. */
  text: string;
}

export interface Replacement {
  oldText: string;
  newText: string;
  everywhere: boolean;
}

/** Replaces text and leaves every other byte alone, whatever the file's line endings and encoding. */
export function replaceText(file: Buffer, replacement: Replacement): { bytes: Buffer; count: number } {
  const [oldText, newText] = [unixLines(replacement.oldText), unixLines(replacement.newText)];
  const lines = splitLines(file.toString("latin1")).map((bytes) => ({
    bytes,
    text: unixLines(decode(bytes)),
  }));
  const text = lines.map((line) => line.text).join("");
  const count = countMatches(text, oldText, replacement.everywhere);

  const utf8 = isUtf8(file);
  const written: string[] = [];
  let copied = 0;
  for (const { at, removed, added } of hunks(text, oldText, newText)) {
    for (const line of lines.slice(copied, at)) written.push(line.bytes);
    copied = at + removed;
    const replaced = lines.slice(at, copied);
    for (const [index, line] of splitLines(
      utf8 ? encode(added) : keepLegacyBytes(added, replaced),
    ).entries()) {
      const neighbours = [replaced[index] ?? replaced.at(-1) ?? lines[at], lines[at - 1], lines.at(-2)];
      const crlf = neighbours.find((near) => near?.bytes.endsWith("\n"))?.bytes.endsWith("\r\n");
      written.push(crlf ? line.replace(/\n$/, "\r\n") : line);
    }
  }
  for (const line of lines.slice(copied)) written.push(line.bytes);
  return { bytes: Buffer.from(written.join(""), "latin1"), count };
}

function countMatches(text: string, oldText: string, everywhere: boolean): number {
  const first = text.indexOf(oldText);
  if (first === -1) {
    const message =
      "old_text is not in the file. Read the file, and copy the text with its exact white space.";
    throw new FarhandError("not_found", message);
  }
  if (everywhere || !text.includes(oldText, first + 1)) return text.split(oldText).length - 1;
  const message = "old_text is in the file more than once. Include more around it, or set replace_all.";
  throw new FarhandError("ambiguous", message);
}

/** From line `at`, `removed` lines give way to the text `added`. */
interface Hunk {
  at: number;
  removed: number;
  added: string;
}

/** Only the lines that really change: old_text often quotes unchanged lines around them. */
function hunks(text: string, oldText: string, newText: string): Hunk[] {
  const all: Hunk[] = [];
  let at = 0;
  let passed = 0;
  for (const [from, to] of stretchesWith(oldText, text)) {
    at += splitLines(text.slice(passed, from)).length;
    passed = to;
    const before = splitLines(text.slice(from, to));
    const after = splitLines(text.slice(from, to).replaceAll(oldText, () => newText));
    const parts = diffArrays(before, after, { maxEditLength: MAX_DIFF_EDITS }) ?? [
      { removed: true, added: false, value: before },
      { removed: false, added: true, value: after },
    ];
    for (const { added, removed, value } of parts) {
      const last = all.at(-1);
      if (removed) all.push({ at, removed: value.length, added: "" });
      else if (added && last && last.at + last.removed === at) last.added += value.join("");
      else if (added) all.push({ at, removed: 0, added: value.join("") });
      if (!added) at += value.length;
    }
  }
  return all;
}

/** The offsets of each run of whole lines that holds the text. */
function* stretchesWith(sought: string, text: string): Generator<[number, number]> {
  for (let match = text.indexOf(sought); match !== -1; ) {
    const from = match === 0 ? 0 : text.lastIndexOf("\n", match - 1) + 1;
    let to = from;
    do {
      const end = match + sought.length;
      if (end >= to) to = text.indexOf("\n", end) + 1 || text.length;
      match = text.indexOf(sought, end);
    } while (match !== -1 && match < to);
    yield [from, to];
  }
}

/** In an unknown encoding, the only non-ASCII text that can be written is what the old lines held, in its order. */
function keepLegacyBytes(text: string, replaced: Line[]): string {
  const known = replaced.flatMap(({ bytes }) => bytes.match(NON_ASCII) ?? []);
  const needed = text.match(NON_ASCII) ?? [];
  if (needed.length === 0 || needed.join(" ") === known.map(decode).join(" ")) {
    return text.replace(NON_ASCII, () => known.shift() ?? "");
  }
  throw new FarhandError(
    "invalid",
    "The file is not UTF-8, so an edit can't add or move non-ASCII text in it. Use a command that knows its encoding.",
  );
}

function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function unixLines(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

function decode(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

function encode(text: string): string {
  return Buffer.from(text).toString("latin1");
}
