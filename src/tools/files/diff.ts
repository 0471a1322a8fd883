import { diffLines, FILE_HEADERS_ONLY, formatPatch, structuredPatch } from "diff";

const CONTEXT_LINES = 3;
const MAX_LENGTH = 200_000;
/** Finding the shortest diff holds the daemon up, for longer the more lines differ and the more they repeat. */
const SEARCH_LIMITS = { maxEditLength: 2_000, timeout: 200 };
/** A longer text has its start compared first. If that alone has too many changes, the rest is spared. */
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
