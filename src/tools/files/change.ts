import {
  closeSync,
  constants,
  fsyncSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { dirname } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { diffLines, FILE_HEADERS_ONLY, formatPatch, structuredPatch } from "diff";
import type { Preview } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { encodingOf, showNuls } from "../output/text.ts";
import { regularFileSize } from "./path.ts";

/** A planned change to one file. */
export interface Change {
  /** The real path, as the gate judged it. */
  path: string;
  /** Absent: there is no file yet. */
  before?: Buffer;
  after: Buffer;
  /** `before` and `after`, with masks for the secrets that the file had or the call named. */
  shown: { before: Buffer; after: Buffer };
  /** As in `Preview`. */
  moves: string[];
}

/** Gives `undefined` if there is no file. */
export function readForChange(path: string): Buffer | undefined {
  const size = regularFileSize(path);
  if (size === undefined) return undefined;
  if (size <= LIMITS.editedFileBytes) return readFileSync(path);
  throw new FarhandError("too_large", `${path} is over 10 MB. Change it with a command.`);
}

export function previewChange({ path, before, shown, moves }: Change): Preview {
  // A UTF-8 file's byte order mark stays in its text, so that losing it shows.
  const textOf = (bytes: Buffer) =>
    encodingOf(bytes) === "utf-8" ? bytes.toString() : legacyHookDecode(bytes);
  return {
    // A call can be judged several times, and its diff is built only when it is shown.
    get diff() {
      return showNuls(unifiedDiff(path, before && textOf(shown.before), textOf(shown.after)));
    },
    moves,
    fingerprint: before ? sha256(before) : "absent",
  };
}

/** Writes in place, since a new file renamed over the old would lose its hard links, owner, ACLs and bind mounts. */
export function applyChange({ path, before, after }: Pick<Change, "path" | "before" | "after">): void {
  if (!before) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, after, { flag: "wx", flush: true });
    return;
  }
  const file = openSync(path, constants.O_WRONLY | constants.O_NOFOLLOW);
  const write = (from: number, to: number) => {
    for (let at = from; at < to; ) at += writeSync(file, after, at, to - at, at);
  };
  try {
    try {
      // The growth goes first, so that a full disk leaves the file as it was.
      write(before.length, after.length);
    } catch (error) {
      ftruncateSync(file, before.length);
      throw error;
    }
    write(0, Math.min(before.length, after.length));
    if (after.length < before.length) ftruncateSync(file, after.length);
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

const CONTEXT_LINES = 3;
const MAX_LENGTH = 200_000;
/** Bounds on the search for the shortest diff, which blocks the daemon. */
const SEARCH_LIMITS = { maxEditLength: 2_000, timeout: 200 };
/** A longer text has its start compared first. If that alone has too many changes, no diff is searched for. */
const LARGE = 1_000_000;
const SAMPLE_LENGTH = 50_000;
const SAMPLE_EDITS = 500;
const COMPARED_AT_ONCE = 4_096;

/** A unified diff of about 200 kB at most, in bounded time. `before` is absent for a new file. */
export function unifiedDiff(path: string, before: string | undefined, after: string): string {
  const names = [before === undefined ? "/dev/null" : path, path] as const;
  const { from, to, linesAbove } = changedPart(before ?? "", after);
  const large = from.length > LARGE;
  const hopeless =
    large &&
    !diffLines(from.slice(0, SAMPLE_LENGTH), to.slice(0, SAMPLE_LENGTH), { maxEditLength: SAMPLE_EDITS });
  // Given a comparator, the library doesn't first hash every line, which takes a second in a large file.
  const comparator = large ? (a: string, b: string) => a === b : undefined;
  const options = { context: CONTEXT_LINES, comparator, ...SEARCH_LIMITS };
  const patch = hopeless ? undefined : structuredPatch(...names, from, to, undefined, undefined, options);
  if (!patch) {
    const heading = `--- ${names[0]}\n+++ ${path}\n@@ too many changes to match up, from line ${linesAbove + 1} @@\n`;
    const room = from && to ? MAX_LENGTH / 2 : MAX_LENGTH;
    return heading + marked("+", to, room) + marked("-", from, room);
  }
  for (const hunk of patch.hunks) {
    hunk.oldStart += linesAbove;
    hunk.newStart += linesAbove;
  }
  const diff = formatPatch(patch, FILE_HEADERS_ONLY);
  return diff.slice(0, MAX_LENGTH).toWellFormed() + noteOfCut(diff, MAX_LENGTH);
}

/** Leaves out the lines that both texts start and end with, but for those that a diff shows as context. */
function changedPart(before: string, after: string) {
  const shorter = Math.min(before.length, after.length);
  let start = sharedLength(shorter, (from, to) => before.slice(from, to) === after.slice(from, to));
  const fromEnd = (text: string, from: number, to: number) =>
    text.slice(text.length - to, text.length - from);
  const tail = sharedLength(
    shorter - start,
    (from, to) => fromEnd(before, from, to) === fromEnd(after, from, to),
  );
  let end = before.length - tail;
  for (let lines = 0; lines <= CONTEXT_LINES; lines++) {
    const above = lines === 0 ? start : start - 1;
    start = above > 0 ? before.lastIndexOf("\n", above - 1) + 1 : 0;
    end = before.indexOf("\n", end) + 1 || before.length;
  }
  let linesAbove = 0;
  for (let at = 0; at < start; at = before.indexOf("\n", at) + 1) linesAbove++;
  return {
    from: before.slice(start, end),
    to: after.slice(start, end + after.length - before.length),
    linesAbove,
  };
}

/** How far two texts agree. Comparing blocks first is many times quicker than going by character. */
function sharedLength(limit: number, agree: (from: number, to: number) => boolean): number {
  let length = 0;
  for (const step of [COMPARED_AT_ONCE, 1])
    while (length + step <= limit && agree(length, length + step)) length += step;
  return length;
}

function marked(mark: string, text: string, room: number): string {
  if (!text) return "";
  const shown = text.slice(0, room).toWellFormed().replace(/\n$/, "");
  return `${mark}${shown.replaceAll("\n", `\n${mark}`)}${noteOfCut(text, room)}\n`;
}

function noteOfCut(text: string, shown: number): string {
  return text.length > shown ? `\n[${text.length - shown} more characters not shown]` : "";
}
