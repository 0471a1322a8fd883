import { accessSync, constants, opendirSync, statfsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { errorCode, realPath } from "../../platform/files.ts";
import type { Disk } from "../../policy/paths.ts";
import { LIMITS } from "../../protocol/limits.ts";

const MAX_LISTED = 10_000;
const EVERYONE = { reads: 0o044, enters: 0o011 };

/** The file system, as `decide()` sees it. */
export const DISK: Disk = {
  realPath(path) {
    try {
      return realPath(path);
    } catch {
      // A name that is too long, or a loop of links: no command can open it either.
      return resolve(path);
    }
  },

  isPublic,

  canCopy(path) {
    try {
      accessSync(path, constants.R_OK);
      return statSync(path).size <= LIMITS.editedFileBytes;
    } catch (error) {
      return errorCode(error) !== "EACCES";
    }
  },

  list(directory) {
    const names: string[] = [];
    try {
      const folder = opendirSync(directory);
      for (let entry = folder.readSync(); entry && names.length <= MAX_LISTED; entry = folder.readSync())
        names.push(entry.name);
      folder.closeSync();
    } catch {
      // The shell finds no match where it can't look.
    }
    return names.length > MAX_LISTED ? undefined : names;
  },

  // Telling takes a run of git, which only `judge()` can wait for. It supplies its own answer.
  tameRepository: () => undefined,
};

/**
 * Whether every account on the machine could read what is at a real path, or learn that nothing is.
 * `entered` remembers the folders above it, for a caller that asks of many files.
 */
export function isPublic(path: string, entered = new Map<string, boolean>()): boolean {
  return allows(path, EVERYONE.reads) && isEnterable(dirname(path), entered);
}

function isEnterable(folder: string, entered: Map<string, boolean>): boolean {
  const known =
    entered.get(folder) ??
    (allows(folder, EVERYONE.enters) && (folder === "/" || isEnterable(dirname(folder), entered)));
  entered.set(folder, known);
  return known;
}

function allows(path: string, bits: number): boolean {
  // A name that isn't UTF-8 can't be given back to the system, which would then find nothing there.
  if (path.includes("\uFFFD")) return false;
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    return !found || (found.mode & bits) === bits;
  } catch {
    // What this account can't reach is not open to all.
    return false;
  }
}

/** The size of the disk that holds a folder, and how much of it this account may still use. */
export function roomOn(folder: string): { size: number; free: number } {
  const { blocks, bsize, bfree, bavail } = statfsSync(folder);
  // Some network file systems report no sizes, and root may use the blocks that are kept from others.
  const free = blocks === 0 ? Number.POSITIVE_INFINITY : bsize * (process.getuid?.() === 0 ? bfree : bavail);
  return { size: blocks * bsize, free };
}

/** Zero if there is no such file. */
export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
