import { relative } from "node:path";
import fuzzysort, { type Snapshot } from "fuzzysort";
import * as z from "zod";
import { pause } from "../../base/async.ts";
import { absolutePath } from "../../config/paths.ts";
import { readCache, writeCache } from "../../platform/files.ts";
import { isClosed } from "../../policy/floor.ts";
import { locatePath } from "../gate/judge.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { entriesOf, listFiles } from "./list-files.ts";

const MAX_INDEXED = 200_000;
const MAX_INDEXES = 4;
const IDLE_MS = 5 * 60 * 1000;
/** An index that is this quick to make is made again before it answers. A slower one is renewed behind the answer. */
const QUICK_MS = 25;
const CANDIDATES = 60;
/** Queries that warm up each path through the matcher, which is several times slower until it has been compiled. */
const WARM_UPS = ["s", "se", "set", "sets", "s e"];
const SHOWN = 20;
const RECENT_FILES = 50;
const RECENT_DIRECTORIES = 100;
/** Added to the score, out of 1, of the file that was mentioned last. Earlier ones get less. */
const RECENT_BONUS = 0.3;

/** The files that were mentioned in each directory, the latest first. */
const Recent = z.array(z.object({ directory: z.string(), paths: z.array(z.string()) }));

interface Index {
  paths: string[];
  known: Set<string>;
  snapshot: Snapshot;
  costMs: number;
  staleAt: number;
}

/** Ranks a directory's files for `@`, the same for every client. */
export class FileSearch {
  private readonly indexes = new Map<string, { index: Promise<Index>; idle: NodeJS.Timeout }>();
  private closed = false;

  constructor(private readonly recentFile: string) {}

  async search(query: string, gate: PathGate): Promise<string[]> {
    const { directory } = gate.situation;
    const elsewhere = /^(\/|~\/|\.\.\/)/.test(query);
    const folder = elsewhere ? query.slice(0, query.lastIndexOf("/") + 1) : ".";
    if (!gate.wouldRead(folder)) return [];
    const found = elsewhere
      ? browse(folder, query.slice(folder.length), directory)
      : rank(query.replace(/^\.\//, ""), await this.indexOf(directory, gate), this.recentIn(directory));
    const shown: string[] = [];
    for (const path of found.slice(0, CANDIDATES))
      if (shown.length < SHOWN && !path.includes('"') && gate.wouldRead(path)) shown.push(path);
    return shown;
  }

  remember(directory: string, mentioned: string[]): void {
    const used = mentioned.map((path) => relative(directory, absolutePath(path, directory)));
    const paths = [...new Set([...used, ...this.recentIn(directory)])].slice(0, RECENT_FILES);
    const others = (readCache(this.recentFile, Recent) ?? []).filter(
      (entry) => entry.directory !== directory,
    );
    writeCache(this.recentFile, [{ directory, paths }, ...others].slice(0, RECENT_DIRECTORIES));
  }

  close(): void {
    this.closed = true;
    for (const directory of this.indexes.keys()) this.forget(directory);
  }

  private recentIn(directory: string): string[] {
    return readCache(this.recentFile, Recent)?.find((entry) => entry.directory === directory)?.paths ?? [];
  }

  private async indexOf(directory: string, gate: PathGate): Promise<Index> {
    const index = await this.keep(directory, this.indexes.get(directory)?.index ?? build(directory, gate));
    if (performance.now() < index.staleAt) return index;
    index.staleAt = Number.POSITIVE_INFINITY;
    if (index.costMs < QUICK_MS) return this.keep(directory, build(directory, gate));
    const renewed = build(directory, gate, index);
    const replace = () => void this.keep(directory, renewed);
    renewed.then(replace, replace);
    return index;
  }

  private keep(directory: string, index: Promise<Index>): Promise<Index> {
    if (this.closed) return index;
    this.forget(directory);
    for (const old of [...this.indexes.keys()].slice(0, 1 - MAX_INDEXES)) this.forget(old);
    this.indexes.set(directory, { index, idle: setTimeout(() => this.forget(directory), IDLE_MS).unref() });
    index.catch(() => this.forget(directory));
    return index;
  }

  private forget(directory: string): void {
    clearTimeout(this.indexes.get(directory)?.idle);
    this.indexes.delete(directory);
  }
}

/** Indexes a directory. While an older index is `serving`, this takes its time, so as to hold up no keystroke. */
async function build(directory: string, { machine }: PathGate, serving?: Index): Promise<Index> {
  const policy = machine.policy();
  const started = performance.now();
  const { paths } = await listFiles(directory, {
    limit: MAX_INDEXED,
    skip: (path) => isClosed({ path, named: path }, policy),
  });
  const costMs = performance.now() - started;
  const age = { costMs, staleAt: performance.now() + (costMs < QUICK_MS ? 0 : costMs * 20) };
  if (serving?.paths.length === paths.length && serving.paths.every((path, at) => path === paths[at]))
    return { ...serving, ...age };
  const snapshot = fuzzysort.snapshot(paths);
  // A snapshot prepares itself in slices, in less time than the listing took. A search does the rest in one go.
  if (serving) await pause(costMs);
  else for (const query of WARM_UPS) fuzzysort.go(query, snapshot, { limit: CANDIDATES, threshold: 0 });
  return { paths, known: new Set(paths), snapshot, ...age };
}

function rank(query: string, { paths, known, snapshot }: Index, remembered: string[]): string[] {
  const recent = remembered.flatMap((path) => [path, `${path}/`]).filter((path) => known.has(path));
  // With no name typed, it is a look into a directory.
  if (query === "" || (query.endsWith("/") && known.has(query))) {
    const inside = (path: string) => path.startsWith(query) && path !== query;
    return [...new Set([...recent.filter(inside), ...paths.filter(inside).slice(0, CANDIDATES)])];
  }
  const matches = [
    ...fuzzysort.go(query, snapshot, { limit: CANDIDATES, threshold: 0 }),
    ...fuzzysort.go(query, recent, { limit: 0, threshold: 0 }),
  ];
  const bonus = new Map(recent.map((path, at) => [path, RECENT_BONUS * (1 - at / RECENT_FILES)]));
  const scores = new Map(matches.map(({ target, score }) => [target, score + (bonus.get(target) ?? 0)]));
  return [...scores].sort(([, a], [, b]) => b - a).map(([path]) => path);
}

/** Outside the session's directory there is no index, so a path is completed one folder at a time. */
function browse(folder: string, typed: string, directory: string): string[] {
  const names = entriesOf(locatePath("read", folder, directory).path).map(
    (entry) => entry.name + (entry.isDirectory() ? "/" : ""),
  );
  const ranked = typed
    ? fuzzysort.go(typed, names, { limit: CANDIDATES, threshold: 0 }).map(({ target }) => target)
    : names;
  return ranked.map((name) => folder + name);
}
