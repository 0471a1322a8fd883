import fuzzysort, { type Snapshot } from "fuzzysort";
import * as z from "zod";
import { readJson, writeJson } from "../../platform/files.ts";
import { isClosed } from "../../policy/floor.ts";
import { isKind } from "../../protocol/errors.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { locatePath } from "../gate/policy.ts";
import { entriesOf, listFiles } from "./list-files.ts";

const MAX_INDEXED = 200_000;
const MAX_INDEXES = 4;
const IDLE_MS = 5 * 60 * 1000;
/** An index that is this quick to make is made again before it answers. A slower one is renewed behind the answer. */
const QUICK_MS = 25;
const CANDIDATES = 60;
const SHOWN = 20;
const RECENT_FILES = 50;
const RECENT_DIRECTORIES = 100;
/** Added to the score, out of 1, of the file that was mentioned last. Earlier ones get less. */
const RECENT_BONUS = 0.3;

/** By directory, the latest first. */
const Recent = z.array(z.object({ directory: z.string(), paths: z.array(z.string()) }));

interface Index {
  paths: string[];
  snapshot: Snapshot;
  costMs: number;
  staleAt: number;
}

/** Ranks a directory's files for `@`, the same for every window. */
export class FileSearch {
  private readonly indexes = new Map<string, { index: Promise<Index>; idle: NodeJS.Timeout }>();

  constructor(private readonly recentFile: string) {}

  async search(query: string, gate: PathGate): Promise<string[]> {
    const { directory } = gate.situation;
    const passes = (path: string) => {
      try {
        return gate.wouldPass(locatePath("read", path, directory));
      } catch (error) {
        // A loop of links leads nowhere, and must not spoil the list that it is in.
        if (isKind(error, "invalid")) return false;
        throw error;
      }
    };
    const elsewhere = /^(\/|~\/|\.\.\/)/.test(query);
    const folder = elsewhere ? query.slice(0, query.lastIndexOf("/") + 1) : ".";
    if (!passes(folder)) return [];
    const found = elsewhere
      ? browse(folder, query.slice(folder.length), directory)
      : rank(query.replace(/^\.\//, ""), await this.indexOf(directory, gate), this.recentIn(directory));
    return found.filter((path) => !path.includes('"') && passes(path)).slice(0, SHOWN);
  }

  remember(directory: string, used: string[]): void {
    const paths = [...new Set([...used, ...this.recentIn(directory)])].slice(0, RECENT_FILES);
    const others = (readJson(this.recentFile, Recent) ?? []).filter((entry) => entry.directory !== directory);
    writeJson(this.recentFile, [{ directory, paths }, ...others].slice(0, RECENT_DIRECTORIES));
  }

  private recentIn(directory: string): string[] {
    return readJson(this.recentFile, Recent)?.find((entry) => entry.directory === directory)?.paths ?? [];
  }

  private async indexOf(directory: string, gate: PathGate): Promise<Index> {
    const index = await this.keep(directory, this.indexes.get(directory)?.index ?? build(directory, gate));
    if (performance.now() < index.staleAt) return index;
    index.staleAt = Number.POSITIVE_INFINITY;
    const renewed = build(directory, gate);
    if (index.costMs < QUICK_MS) return this.keep(directory, renewed);
    const replace = () => void this.keep(directory, renewed);
    renewed.then(replace, replace);
    return index;
  }

  private keep(directory: string, index: Promise<Index>): Promise<Index> {
    const forget = (known: string) => {
      clearTimeout(this.indexes.get(known)?.idle);
      this.indexes.delete(known);
    };
    forget(directory);
    for (const old of [...this.indexes.keys()].slice(0, 1 - MAX_INDEXES)) forget(old);
    this.indexes.set(directory, { index, idle: setTimeout(forget, IDLE_MS, directory).unref() });
    index.catch(() => forget(directory));
    return index;
  }
}

async function build(directory: string, { machine }: PathGate): Promise<Index> {
  const policy = machine.policy();
  const started = performance.now();
  const { paths } = await listFiles(directory, {
    limit: MAX_INDEXED,
    skip: (path) => isClosed({ path, named: path }, policy),
  });
  const snapshot = fuzzysort.snapshot(paths);
  const costMs = performance.now() - started;
  return { paths, snapshot, costMs, staleAt: performance.now() + (costMs < QUICK_MS ? 0 : costMs * 20) };
}

function rank(query: string, { paths, snapshot }: Index, remembered: string[]): string[] {
  const recent = remembered.filter((path) => paths.includes(path));
  // With no name typed, it is a look into a directory.
  if (query === "" || (query.endsWith("/") && paths.includes(query))) {
    const inside = (path: string) => path.startsWith(query) && path !== query;
    return [...new Set([...recent.filter(inside), ...paths.filter(inside).slice(0, CANDIDATES)])];
  }
  const matches = [
    ...fuzzysort.go(query, snapshot, { limit: CANDIDATES, threshold: 0 }),
    ...fuzzysort.go(query, recent, { limit: 0, threshold: 0 }),
  ];
  const scoreOf = ({ target, score }: (typeof matches)[number]) =>
    score + (recent.includes(target) ? RECENT_BONUS * (1 - recent.indexOf(target) / RECENT_FILES) : 0);
  return [...new Set(matches.sort((a, b) => scoreOf(b) - scoreOf(a)).map(({ target }) => target))];
}

/** Outside the session's directory there is no index, so a path is completed one folder at a time. */
function browse(folder: string, typed: string, directory: string): string[] {
  const names = entriesOf(locatePath("read", folder, directory).path).map(
    (entry) => entry.name + (entry.isDirectory() ? "/" : ""),
  );
  const ranked = typed
    ? fuzzysort.go(typed, names, { limit: CANDIDATES, threshold: 0 }).map(({ target }) => target)
    : names;
  return ranked.slice(0, CANDIDATES).map((name) => folder + name);
}
