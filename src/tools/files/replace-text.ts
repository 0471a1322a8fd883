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
  const wanted = splitLines(text.replaceAll(oldText, () => newText));

  const utf8 = isUtf8(file);
  const written: string[] = [];
  for (const { at, removed, added, kept } of hunks(lines, wanted)) {
    const replaced = lines.slice(at, at + removed);
    const encoded = splitLines(utf8 ? encode(added.join("")) : keepLegacyBytes(added.join(""), replaced));
    for (const [index, line] of encoded.entries()) {
      const peer = replaced[index] ?? replaced.at(-1) ?? lines[at];
      const model = [peer, lines[at - 1], lines.at(-2)].find((near) => near?.bytes.endsWith("\n"));
      written.push(model?.bytes.endsWith("\r\n") ? line.replace(/\n$/, "\r\n") : line);
    }
    for (const line of lines.slice(at + removed, at + removed + kept)) written.push(line.bytes);
  }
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

/** From line `at`, `removed` lines give way to `added`, and the next `kept` stay. */
interface Hunk {
  at: number;
  removed: number;
  added: string[];
  kept: number;
}

function hunks(lines: Line[], wanted: string[]): Hunk[] {
  const texts = lines.map(({ text }) => text);
  const parts = diffArrays(texts, wanted, { maxEditLength: MAX_DIFF_EDITS });
  if (!parts) {
    throw new FarhandError("too_large", "That changes too many lines at once. Use file_write or a command.");
  }
  let hunk: Hunk = { at: 0, removed: 0, added: [], kept: 0 };
  const all = [hunk];
  for (const { added, removed, value } of parts) {
    if (hunk.kept > 0) {
      hunk = { at: hunk.at + hunk.removed + hunk.kept, removed: 0, added: [], kept: 0 };
      all.push(hunk);
    }
    if (added) hunk.added = hunk.added.concat(value);
    else if (removed) hunk.removed += value.length;
    else hunk.kept = value.length;
  }
  return all;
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
