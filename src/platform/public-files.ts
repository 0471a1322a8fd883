import { statSync } from "node:fs";
import { dirname } from "node:path";

const EVERYONE = { reads: 0o044, enters: 0o011 };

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
