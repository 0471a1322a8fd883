import { type Dirent, statSync } from "node:fs";
import { opendir } from "node:fs/promises";
import { join } from "node:path";
import type { ToolContext } from "../../agent/tool.ts";
import { errorCode } from "../../platform/files.ts";
import { shortName } from "./path.ts";

const MAX_ENTRIES = 50_000;
const NAMED = 10;
/** Folders that are large, full of links, and never what a search misses. */
const PASSED_OVER = [".git", "node_modules"];

export interface Tree {
  root: string;
  /** Only files that match this glob are wanted. */
  glob?: string;
  /** How many levels are searched. Absent: all. */
  depth?: number;
}

/**
 * Remarks on what a search of a tree leaves out: links, and what the caller may not read.
 * They come from a walk of their own, and never from the hits, since "a private file matches" would tell what it holds.
 * Only the entries of folders that the caller may list are named.
 */
export async function leftOutOf(
  { root, glob = "", depth = Number.POSITIVE_INFINITY }: Tree,
  { mayRead, directory, signal }: ToolContext,
): Promise<string[]> {
  // A glob's plain ending rules out most files, and never one that it matches.
  const ending = glob.startsWith("!") ? "" : (glob.split(/[*?\]}/\\]/).at(-1) ?? "");
  const links: string[] = [];
  const closed: string[] = [];
  const remarks = () => [
    ...naming("Links were not followed (give one as the path to follow it)", links),
    ...naming("Left out, since reading them needs approval or is refused", closed),
  ];

  let seen = 0;
  const waiting = [{ folder: root, level: 1 }];
  for (const { folder, level } of waiting) {
    for await (const entry of entriesOf(folder)) {
      signal.throwIfAborted();
      if (++seen > MAX_ENTRIES)
        return [...remarks(), "The tree is too large to name every link and private file that was left out"];
      const path = join(folder, entry.name);
      const name = shortName(path, directory);
      const wanted = entry.name.endsWith(ending);
      if (entry.isSymbolicLink()) {
        if (wanted || (level < depth && leadsToFolder(path))) links.push(name);
      } else if (!entry.isDirectory()) {
        if (wanted && !mayRead(path)) closed.push(name);
      } else if (level < depth && !PASSED_OVER.includes(entry.name)) {
        if (mayRead(path)) waiting.push({ folder: path, level: level + 1 });
        else closed.push(`${name}/`);
      }
    }
  }
  return remarks();
}

/** A remark that lists the first few names, or none if there are none. */
export function naming(heading: string, names: string[]): string[] {
  const more = names.length > NAMED ? `, and ${names.length - NAMED} more` : "";
  const shown = names.slice(0, NAMED).map((name) => (name.length > 200 ? `…${name.slice(-200)}` : name));
  return names.length > 0 ? [`${heading}: ${shown.sort().join(", ")}${more}`] : [];
}

async function* entriesOf(folder: string): AsyncGenerator<Dirent> {
  try {
    yield* await opendir(folder, { bufferSize: 200 });
  } catch (error) {
    // The search itself reports a folder that can't be opened.
    if (!errorCode(error)) throw error;
  }
}

function leadsToFolder(link: string): boolean {
  try {
    return statSync(link).isDirectory();
  } catch {
    // A link that leads nowhere hides nothing.
    return false;
  }
}
