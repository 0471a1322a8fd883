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
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import type { Preview } from "../../agent/tool.ts";
import { sha256 } from "../../platform/digest.ts";
import { FarhandError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { showNuls } from "../text.ts";
import { regularFileSize } from "./path.ts";

const MAX_DIFF_LENGTH = 200_000;
const MAX_DIFF_EDITS = 2_000;

export interface Change {
  /** Real, as the gate judged it. */
  path: string;
  /** Absent: there is no file yet. */
  before?: Buffer;
  after: Buffer;
}

/** Gives `undefined` if there is no file. */
export function readForChange(path: string): Buffer | undefined {
  const size = regularFileSize(path);
  if (size === undefined) return undefined;
  if (size <= LIMITS.editedFileBytes) return readFileSync(path);
  throw new FarhandError("too_large", `${path} is over 10 MB. Change it with a command.`);
}

export function previewChange({ path, before, after }: Change): Preview {
  const [from, to] = [before?.toString() ?? "", after.toString()];
  const names = [before ? path : "/dev/null", path] as const;
  const options = { headerOptions: FILE_HEADERS_ONLY, context: 3, maxEditLength: MAX_DIFF_EDITS };
  const diff =
    createTwoFilesPatch(...names, from, to, undefined, undefined, options) ??
    `--- ${names[0]}\n+++ ${path}\n${wholeReplacement(from, to)}`;
  const cut =
    diff.length > MAX_DIFF_LENGTH ? `\n[${diff.length - MAX_DIFF_LENGTH} more characters not shown]` : "";
  return {
    diff: showNuls(diff.slice(0, MAX_DIFF_LENGTH).toWellFormed()) + cut,
    fingerprint: before ? sha256(before) : "absent",
  };
}

/** For two texts so unlike that finding their shortest diff would stall the daemon. */
function wholeReplacement(from: string, to: string): string {
  const marked = (text: string, mark: string) =>
    text ? `${text.replace(/\n$/, "").replace(/^/gm, mark)}\n` : "";
  return `@@ the whole file @@\n${marked(to, "+")}${marked(from, "-")}`;
}

/** Writes in place, since a new file renamed over the old would lose its hard links, owner, ACLs and bind mounts. */
export function applyChange({ path, before, after }: Change): void {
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
