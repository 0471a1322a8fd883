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
import type { Preview } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { encodingOf, showNuls } from "../output/text.ts";
import { unifiedDiff } from "./diff.ts";
import { regularFileSize } from "./path.ts";

export interface Change {
  /** Real, as the gate judged it. */
  path: string;
  /** Absent: there is no file yet. */
  before?: Buffer;
  after: Buffer;
  /** The same two, with masks for the secrets that the file had or the call named by a mask. */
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
    diff: showNuls(unifiedDiff(path, before && textOf(shown.before), textOf(shown.after))),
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
