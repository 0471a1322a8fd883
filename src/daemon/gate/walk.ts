import { type Dirent, readdirSync } from "node:fs";
import { setImmediate as nextPass } from "node:timers/promises";
import { errorCode } from "../../platform/files.ts";

const MAX_ENTRIES = 250_000;
const ENTRIES_PER_PASS = 4_000;
/** The kernel's own trees, which a sandbox replaces or leaves out. */
export const NOT_FILES = ["/proc", "/sys", "/dev"];

export interface Visitor {
  /** Gives false to stay out of a directory. Links are not followed. */
  entry(path: string, entry: Dirent): boolean;
  unlistable(directory: string): void;
}

/** Visits everything under some directories, letting other work run meanwhile. False if there was too much. */
export async function walk(tops: readonly string[], visitor: Visitor): Promise<boolean> {
  const waiting = [...tops];
  let seen = 0;
  let pauseAt = ENTRIES_PER_PASS;
  for (let directory = waiting.pop(); directory !== undefined; directory = waiting.pop()) {
    const entries = entriesOf(directory, visitor);
    seen += entries.length;
    if (seen > MAX_ENTRIES) return false;
    for (const entry of entries) {
      // A name that isn't UTF-8 can't be given back to the system, so what is under it can't be checked.
      if (entry.name.includes("\uFFFD") && entry.isDirectory()) return false;
      const path = `${directory === "/" ? "" : directory}/${entry.name}`;
      const enter = !entry.isSymbolicLink() && !NOT_FILES.includes(path) && visitor.entry(path, entry);
      if (enter && entry.isDirectory()) waiting.push(path);
    }
    if (seen > pauseAt) {
      pauseAt = seen + ENTRIES_PER_PASS;
      await nextPass();
    }
  }
  return true;
}

function entriesOf(directory: string, visitor: Visitor): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch (error) {
    if (!["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "")) visitor.unlistable(directory);
    return [];
  }
}
