import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { diffArrays } from "diff";
import { FarhandError } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkUtf16, encodeLike, encodingOf } from "../output/text.ts";

const MAX_DIFF_EDITS = 500;
/** How many lines replace_all may touch where each has to be matched with its own bytes. */
const MAX_IRREGULAR_LINES = 20_000;
const MAX_GROWTH_BYTES = LIMITS.editedFileBytes;
const NON_ASCII = /[^\0-\x7f]+/g;

interface Replacement {
  oldText: string;
  newText: string;
  everywhere: boolean;
}

/** Replaces text and leaves every other byte alone, whatever the file's line endings and encoding. */
export function replaceText(file: Buffer, replacement: Replacement): { bytes: Buffer; count: number } {
  if (encodingOf(file) !== "utf-8") return replaceInUtf16(file, replacement);
  const [oldText, newText] = [unixLines(replacement.oldText), unixLines(replacement.newText)];
  const utf8 = isUtf8(file);
  // From here on a file's bytes are a string, one to a character.
  const bytes = file.toString("latin1");
  const ending = endingOf(bytes, oldText + newText);
  const plain = ending !== undefined && (utf8 || !(oldText + newText).match(NON_ASCII));
  const inFile = (text: string) => encode(text).replaceAll("\n", ending ?? "\n");

  // Nearly always the texts can be put as the file would have them, and replaced as bytes.
  const [text, sought] = plain ? [bytes, inFile(oldText)] : [unixLines(file.toString()), oldText];
  const count = countMatches(text, sought, replacement.everywhere);
  if (count === 0) throw notInFile(!utf8 && oldText.match(NON_ASCII) !== null);
  if (count * (newText.length - oldText.length) > MAX_GROWTH_BYTES)
    throw new FarhandError("too_large", "The edit would add over 10 MB. Make it with a command.");
  if (plain) return { bytes: Buffer.from(text.split(sought).join(inFile(newText)), "latin1"), count };

  if (count > 1 && count * splitLines(oldText + newText).length > MAX_IRREGULAR_LINES) {
    const kind = utf8 ? "has mixed line endings" : "is not UTF-8";
    const message = `The file ${kind}, so this edit can change at most ${MAX_IRREGULAR_LINES} lines. Make it with a command.`;
    throw new FarhandError("too_large", message);
  }
  return { bytes: applyHunks(splitLines(bytes), hunks(text, oldText, newText), utf8), count };
}

function replaceInUtf16(file: Buffer, replacement: Replacement): { bytes: Buffer; count: number } {
  const text = legacyHookDecode(file);
  checkUtf16(file, text);
  const { bytes, count } = replaceText(Buffer.from(text), replacement);
  return { bytes: encodeLike(file, bytes.toString()), count };
}

/** The line ending that an edit's texts take in this file. Undefined: it differs from line to line. */
function endingOf(bytes: string, texts: string): string | undefined {
  if (!/[\r\n]/.test(texts) || !bytes.includes("\r\n")) return "\n";
  return texts.includes("\r") || /(?<!\r)\n/.test(bytes) ? undefined : "\r\n";
}

function countMatches(text: string, sought: string, everywhere: boolean): number {
  const first = text.indexOf(sought);
  if (first !== -1 && !everywhere && text.includes(sought, first + 1)) {
    const message = "old_text is in the file more than once. Include more around it, or set replace_all.";
    throw new FarhandError("ambiguous", message);
  }
  let count = 0;
  for (let at = first; at !== -1; at = text.indexOf(sought, at + sought.length)) count++;
  return count;
}

function notInFile(forItsEncoding: boolean): FarhandError {
  const advice = forItsEncoding
    ? "The file is not UTF-8, so copy the text as read_file shows it, with each \uFFFD."
    : "Read the file, and copy the text with its exact white space.";
  return new FarhandError("not_found", `old_text is not in the file. ${advice}`);
}

/** Each new line takes the ending of the one that it replaces, or else of a neighbour. */
function applyHunks(lines: string[], changes: Hunk[], utf8: boolean): Buffer {
  const written: string[] = [];
  let copied = 0;
  for (const { at, removed, added } of changes) {
    written.push(lines.slice(copied, at).join(""));
    copied = at + removed;
    const replaced = lines.slice(at, copied);
    const fresh = splitLines(utf8 ? encode(added) : keepLegacyBytes(added, replaced));
    for (const [index, line] of fresh.entries()) {
      const neighbours = [replaced[index] ?? replaced.at(-1) ?? lines[at], lines[at - 1], lines.at(-2)];
      const crlf = neighbours.find((near) => near?.endsWith("\n"))?.endsWith("\r\n");
      written.push(crlf ? line.replace(/\n$/, "\r\n") : line);
    }
  }
  return Buffer.from(written.join("") + lines.slice(copied).join(""), "latin1");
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
  for (const [from, to] of linesHolding(oldText, text)) {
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
function* linesHolding(sought: string, text: string): Generator<[number, number]> {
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
function keepLegacyBytes(text: string, replaced: string[]): string {
  const known = replaced.flatMap((bytes) => bytes.match(NON_ASCII) ?? []);
  const needed = text.match(NON_ASCII) ?? [];
  if (needed.length === 0 || needed.join(" ") === known.map(decode).join(" ")) {
    const inOrder = known.values();
    return text.replace(NON_ASCII, () => inOrder.next().value ?? "");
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
