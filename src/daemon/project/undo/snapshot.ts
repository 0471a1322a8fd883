import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { sha256 } from "../../../platform/digest.ts";
import type { Paths } from "../../../platform/paths.ts";
import { FarhandError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { type ListOptions, listFiles } from "../list-files.ts";
import { type Found, isSame, look, statsOf, versionOf } from "./journal.ts";

const MAX_ENTRIES = 20_000;
const MAX_BYTES = 200_000_000;
const FILES_PER_PASS = 500;
/** A file system's clock ticks coarsely, so a file that was changed this lately can change again with the same stamp. */
const TICK_MS = 2_000;
const KEPT_MS = 7 * 24 * 60 * 60 * 1000;

export interface Difference {
  path: string;
  before?: Found;
  after?: Found;
  folder?: string;
  obstacle?: string;
}

/**
 * A directory as it was before a command. Each file is copied once, under a name made of its inode, size and times,
 * so a later snapshot costs only a `stat` for a file that has not changed.
 */
export class Snapshot {
  private readonly taken = Date.now();
  private readonly files = new Map<string, { stats: Stats; content?: Buffer }>();
  private readonly folders = new Set<string>();
  private readonly listing: ListOptions;
  private readonly copies: string;

  private constructor(
    private readonly directory: string,
    paths: Paths,
    skip: ListOptions["skip"],
  ) {
    this.listing = { limit: MAX_ENTRIES, skip, layers: new Map() };
    this.copies = join(paths.snapshots, sha256(directory).slice(0, 32));
  }

  /** Throws `too_large` past the limits. `alone`: no other snapshot is open, so copies that it doesn't need can go. */
  static async take(
    directory: string,
    paths: Paths,
    skip: ListOptions["skip"],
    alone: () => boolean,
  ): Promise<Snapshot> {
    const snapshot = new Snapshot(directory, paths, skip);
    await snapshot.survey();
    await snapshot.copy(alone);
    return snapshot;
  }

  /** What has changed since. The content of each is read only as it is reached. */
  async differences(): Promise<Iterable<Difference>> {
    const now = (await this.list()).filter((path) => !path.endsWith("/"));
    const suspects: string[] = [];
    for await (const path of paced(new Set([...this.files.keys(), ...now]))) {
      const [known, stats] = [this.files.get(path), statsOf(path)];
      if (!known || !stats || known.content || stampOf(known.stats) !== stampOf(stats)) suspects.push(path);
    }
    return this.compare(suspects);
  }

  private *compare(suspects: string[]): Iterable<Difference> {
    const inodes = new Set([...this.files.values()].map(({ stats }) => stats.ino));
    for (const path of suspects) {
      const found = look(path);
      const [before, after] = [this.before(path), found?.stats.isDirectory() ? undefined : found];
      if (isSame(versionOf(before), versionOf(after)) && (!before || before.content)) continue;
      const born = after?.stats.birthtimeMs || this.taken;
      // Removing it would lose the only copy, since the place that it came from is not put back.
      const movedIn = !before && after && born < this.taken - TICK_MS && !inodes.has(after.stats.ino);
      const obstacle = movedIn ? "it was moved here from a place that is not tracked" : undefined;
      yield {
        path,
        before,
        after,
        obstacle,
        folder: before ? undefined : topmostNew(path, (folder) => this.folders.has(folder)),
      };
    }
  }

  private before(path: string): Found | undefined {
    const known = this.files.get(path);
    if (!known || known.content) return known;
    const copy = join(this.copies, stampOf(known.stats));
    return { stats: known.stats, content: existsSync(copy) ? readFileSync(copy) : undefined };
  }

  private async list(): Promise<string[]> {
    const { paths, whole } = await listFiles(this.directory, this.listing);
    if (whole) return paths.map((path) => join(this.directory, path));
    throw new FarhandError("too_large", `${this.directory} has over 20,000 files that are not ignored`);
  }

  private async survey(): Promise<void> {
    let bytes = 0;
    this.folders.add(this.directory);
    for await (const path of paced(await this.list())) {
      if (path.endsWith("/")) this.folders.add(path.slice(0, -1));
      const stats = path.endsWith("/") ? undefined : statsOf(path);
      if (!stats) continue;
      this.files.set(path, { stats });
      if (stats.size <= LIMITS.editedFileBytes) bytes += stats.size;
    }
    if (bytes > MAX_BYTES)
      throw new FarhandError("too_large", `${this.directory} has over 200 MB of files that are not ignored`);
  }

  private async copy(alone: () => boolean): Promise<void> {
    mkdirSync(this.copies, { recursive: true, mode: 0o700 });
    utimesSync(this.copies, new Date(), new Date());
    const held = new Set(readdirSync(this.copies));
    const unused = new Set(held);
    for await (const [path, known] of paced(this.files)) {
      const stamp = stampOf(known.stats);
      unused.delete(stamp);
      const content = held.has(stamp) ? undefined : look(path)?.content;
      if (content && known.stats.ctimeMs > this.taken - TICK_MS) known.content = content;
      else if (content) {
        writeFileSync(join(this.copies, "staged"), content, { mode: 0o600 });
        renameSync(join(this.copies, "staged"), join(this.copies, stamp));
      }
    }
    if (alone()) for (const stamp of unused) rmSync(join(this.copies, stamp), { force: true });
  }
}

/** The highest directory above a path that did not exist. */
export function topmostNew(path: string, existed: (folder: string) => boolean): string | undefined {
  const parent = dirname(path);
  return parent === path || existed(parent) ? undefined : (topmostNew(parent, existed) ?? parent);
}

export function forgetOldSnapshots({ snapshots }: Paths): void {
  for (const name of existsSync(snapshots) ? readdirSync(snapshots) : []) {
    const folder = join(snapshots, name);
    if (statSync(folder).mtimeMs < Date.now() - KEPT_MS) rmSync(folder, { recursive: true, force: true });
  }
}

function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${ino}-${size}-${mtimeMs}-${ctimeMs}`;
}

/** Lets the daemon's other work run meanwhile. */
async function* paced<T>(items: Iterable<T>): AsyncGenerator<T> {
  let count = 0;
  for (const item of items) {
    if (++count % FILES_PER_PASS === 0) await nextPass();
    yield item;
  }
}
