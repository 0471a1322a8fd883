import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fitsModel } from "../../agent/clip.ts";
import type { ToolContext } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { NOT_UTF8, showNuls, withRemark } from "../output/text.ts";
import { ByteReader } from "./byte-reader.ts";
import { leftOutOf, naming, type Tree } from "./left-out.ts";
import { shortName } from "./path.ts";

const MAX_RESULTS = 500;
const MAX_ERROR_LENGTH = 2_000;
const SEARCH_SECONDS = 60;
/** ripgrep starts gzip and its like for compressed files. Only the system's own may run, not one that an agent wrote. */
const ENVIRONMENT = { PATH: "/usr/bin:/bin" };
/** Such as "rg: ./logs: Permission denied (os error 13)". */
const FILE_ERROR = /^rg: (\.?\/.*?): (?:IO error for operation on .*: )?(.*?)(?: \(os error \d+\))?$/;

export interface Hit {
  /** Absolute, or relative to where the search starts. */
  file: string;
  /** What is shown after the file's name. */
  detail: string;
  /** The detail had bytes that are not UTF-8. */
  lossy?: boolean;
}

export interface Search {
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
    ...naming("Could not be read", unread),
    ...(tree && !more ? await leftOutOf(tree, context) : []),
  ].filter((remark) => typeof remark === "string");
  const result = (shown: string[]) =>
    [...remarks, ...(shown.length < lines.length ? ["There are more. Narrow the search"] : [])].reduce(
      withRemark,
      lines.length > 0 || late ? shown.join("\n") : "Nothing found.",
    );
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
  const options = [
    "--no-config",
    "--no-ignore-messages",
    "--null",
    "--hidden",
    ...("root" in within ? limitsOf(within) : []),
  ];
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
    for await (const { file, detail, lossy = false } of hitsIn(
      new ByteReader(child.stdout[Symbol.asyncIterator]()),
    )) {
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
