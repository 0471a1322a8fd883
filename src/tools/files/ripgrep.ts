import { spawn } from "node:child_process";
import { once } from "node:events";
import { type Dirent, statSync } from "node:fs";
import { opendir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fitsModel } from "../../agent/clip.ts";
import type { ToolContext } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { errorCode } from "../../platform/files.ts";
import { NOT_UTF8, showNuls, withRemarks } from "../output/text.ts";
import { ByteReader } from "./byte-reader.ts";
import { shortName } from "./path.ts";

const MAX_RESULTS = 500;
const MAX_ERROR_LENGTH = 2_000;
const SEARCH_SECONDS = 60;
/** ripgrep starts gzip and the like for compressed files. Only the system's own may run, not one that an agent wrote. */
const ENVIRONMENT = { PATH: "/usr/bin:/bin" };
/** Such as "rg: ./logs: Permission denied (os error 13)". */
const FILE_ERROR = /^rg: (\.?\/.*?): (?:IO error for operation on .*: )?(.*?)(?: \(os error \d+\))?$/;

/** How many entries are walked to find what a search left out, and how many of those are named. */
const MAX_ENTRIES = 50_000;
const NAMED = 10;
/** Folders that are large and full of links, and that nobody expects a search to cover. */
const SKIPPED_FOLDERS = [".git", "node_modules"];

interface Tree {
  root: string;
  /** Only files that match this glob are wanted. */
  glob?: string;
  /** How many levels are searched. Absent: all. */
  depth?: number;
}

export interface Hit {
  /** Absolute, or relative to where the search starts. */
  file: string;
  /** What is shown after the file's name. */
  detail: string;
  /** The detail had bytes that are not UTF-8. */
  lossy?: boolean;
}

interface Search {
  /** What to search: a tree, or one file of this folder, which `args` then names. */
  within: Tree | { folder: string };
  args: string[];
  hitsIn(output: ByteReader): AsyncIterable<Hit>;
  /** A remark on why there may be no hits. */
  ifNothing?: string;
}

interface Findings {
  lines: string[];
  lossy: boolean;
  /** The files and folders that could not be read, each with the reason. */
  unread: string[];
}

/** Searches with ripgrep, and says in what ways the result is incomplete. It follows no links. */
export async function ripgrep(search: Search, context: ToolContext): Promise<string> {
  const tree = "root" in search.within ? search.within : undefined;
  const deadline = AbortSignal.timeout(SEARCH_SECONDS * 1000);
  const first = await find(search, deadline, context);
  // Logs and builds are often ignored by git, and "Nothing found" would deny that they are there.
  const widen = tree && first.lines.length === 0 && !deadline.aborted;
  const { lines, lossy, unread } = widen
    ? await find({ ...search, args: ["--no-ignore", ...search.args] }, deadline, context)
    : first;
  const late = deadline.aborted;
  const more = lines.length > MAX_RESULTS;

  const remarks = [
    late && `The search was stopped after ${SEARCH_SECONDS} s, before its end. Narrow it`,
    lines.length === 0 ? search.ifNothing : widen && "These are all in files that git ignores",
    lossy && NOT_UTF8,
    ...listRemark("Could not be read", unread),
    ...(tree && !more ? await describeLeftOut(tree, context) : []),
  ];
  const result = (shown: string[]) =>
    withRemarks(lines.length > 0 || late ? shown.join("\n") : "Nothing found.", [
      ...remarks,
      shown.length < lines.length && "There are more. Narrow the search",
    ]);
  let shown = lines.slice(0, MAX_RESULTS).sort(new Intl.Collator("en", { numeric: true }).compare);
  while (shown.length > 0 && !fitsModel(result(shown)))
    shown = shown.slice(0, Math.floor(shown.length * 0.9));
  return result(shown);
}

/** Runs ripgrep until it ends, the time is up, or it has found more than a model is given. */
async function find(
  { within, args, hitsIn }: Search,
  deadline: AbortSignal,
  { mayRead, directory, signal }: ToolContext,
): Promise<Findings> {
  const { rgPath } = await import("@vscode/ripgrep");
  const cwd = "root" in within ? within.root : within.folder;
  const limits = "root" in within ? limitsOf(within) : [];
  const options = ["--no-config", "--no-ignore-messages", "--null", "--hidden", ...limits];
  const child = spawn(rgPath, [...options, ...args], {
    cwd,
    env: ENVIRONMENT,
    stdio: ["ignore", "pipe", "pipe"],
  });
  await once(child, "spawn");
  const closed = once(child, "close");
  const stop = () => child.kill();
  for (const cause of [signal, deadline]) cause.addEventListener("abort", stop);
  if (signal.aborted || deadline.aborted) stop();

  const found: Findings = { lines: [], lossy: false, unread: [] };
  let complaint = "";
  let anyFileFailed = false;
  createInterface(child.stderr).on("line", (line) => {
    const [, file, reason] = FILE_ERROR.exec(line) ?? [];
    if (file === undefined) {
      complaint = `${complaint}${line}\n`.slice(0, MAX_ERROR_LENGTH);
      return;
    }
    anyFileFailed = true;
    const path = resolve(cwd, file);
    if (mayRead(path)) found.unread.push(`${shortName(path, directory)} (${reason || "it is damaged"})`);
  });
  try {
    const output = new ByteReader(child.stdout[Symbol.asyncIterator]());
    for await (const { file, detail, lossy = false } of hitsIn(output)) {
      const path = resolve(cwd, file);
      if (!mayRead(path)) continue;
      found.lossy ||= lossy;
      if (found.lines.push(showNuls(shortName(path, directory) + detail)) > MAX_RESULTS) return found;
    }
    const [code, killedBy] = await closed;
    signal.throwIfAborted();
    // It exits with 1 when nothing matches, and with 2 after any error, even one that a single file caused.
    if (deadline.aborted || code === 0 || code === 1 || (code === 2 && anyFileFailed)) return found;
    if (code === 2) throw new FarhandError("invalid", complaint.trim());
    const how = killedBy ? `was ended by ${killedBy}` : `failed with exit code ${code}`;
    throw new FarhandError("internal", `The search did not finish: ripgrep ${how}. Try again, or narrow it.`);
  } finally {
    for (const cause of [signal, deadline]) cause.removeEventListener("abort", stop);
    stop();
    child.stdout.destroy();
  }
}

function limitsOf({ glob, depth }: Tree): string[] {
  return [...(glob ? [`--glob=${glob}`] : []), "--glob=!.git", ...(depth ? [`--max-depth=${depth}`] : [])];
}

/**
 * Remarks on what a search of a tree leaves out: links, and what the caller may not read.
 * They come from a walk of their own, and never from the hits, since "a private file matches" would tell what it holds.
 * Only the entries of folders that the caller may list are named.
 */
async function describeLeftOut(
  { root, glob = "", depth = Number.POSITIVE_INFINITY }: Tree,
  { mayRead, directory, signal }: ToolContext,
): Promise<string[]> {
  // A glob's plain ending rules out most files, and never one that it matches.
  const ending = glob.startsWith("!") ? "" : (glob.split(/[*?\]}/\\]/).at(-1) ?? "");
  const links: string[] = [];
  const closed: string[] = [];
  const remarks = () => [
    ...listRemark("Links were not followed (give one as the path to follow it)", links),
    ...listRemark("Left out, since reading them needs approval or is refused", closed),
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
      } else if (level < depth && !SKIPPED_FOLDERS.includes(entry.name)) {
        if (mayRead(path)) waiting.push({ folder: path, level: level + 1 });
        else closed.push(`${name}/`);
      }
    }
  }
  return remarks();
}

/** A remark that lists the first few names, or none if there are none. */
function listRemark(heading: string, names: string[]): string[] {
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
