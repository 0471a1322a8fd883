import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, type Stats, utimesSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { FarhandError } from "../../../base/errors.ts";
import type { Paths } from "../../../config/paths.ts";
import { sha256 } from "../../../platform/hashes.ts";
import { holdsCredentials } from "../../../policy/sensitive-paths.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { type ListOptions, listFiles } from "../list-files.ts";
import {
  type FileState,
  type Folder,
  foldersAbove,
  isSame,
  readUnlessSecret,
  statsOf,
  versionOf,
  writeWhole,
} from "./journal.ts";

const MAX_ENTRIES = 20_000;
const MAX_BYTES = 200_000_000;
const FILES_PER_PASS = 500;
/** A file system's clock ticks coarsely, so a file that was changed this lately can change again with the same stamp. */
const TICK_MS = 2_000;

export interface Difference {
  path: string;
  before?: FileState;
  after?: FileState;
  folders: Folder[];
  obstacle?: string;
}

/**
 * A directory as it was before a command. Each file is copied once, under a name made of its inode, size and times,
 * so a later snapshot costs only a `stat` for a file that has not changed.
 */
export class Snapshot {
  /** The files and directories that its listings have passed over for being ignored. */
  readonly ignored = new Set<string>();
  /** The size of each file that it had to copy. */
  readonly copied: number[] = [];
  private taken = Date.now();
  private readonly files = new Map<string, { stats: Stats; content?: Buffer }>();
  private readonly folders = new Map<string, Stats>();
  /** What was there when it was last compared. */
  private listed = new Set<string>();
  /** Nothing had changed within a tick, so any later change shows in a stamp. */
  private settled = true;
  private readonly listing: ListOptions;
  private readonly copies: string;

  constructor(
    private readonly directory: string,
    paths: Paths,
    skip: ListOptions["skip"],
  ) {
    const onIgnored = (path: string) => this.ignored.size < MAX_ENTRIES && this.ignored.add(path);
    this.listing = { limit: MAX_ENTRIES, skip, layers: new Map(), onIgnored };
    this.copies = copiesFolder(directory, paths);
  }

  /** Throws `too_large` past the limits. `alone`: no other snapshot is open, so copies that it doesn't need can go. */
  async take(alone: () => boolean): Promise<void> {
    await this.survey();
    await this.copy(alone).catch((error) => {
      // It may have taken the last of the disk.
      if (alone()) rmSync(this.copies, { recursive: true, force: true });
      throw error;
    });
  }

  /** Lets it stand for the directory as it is now. False: that has changed, and needs a snapshot of its own. */
  async renew(): Promise<boolean> {
    this.taken = Date.now();
    return existsSync(this.copies) && this.isCurrent();
  }

  /** What has changed since. The content of each is read only as it is reached. Undefined: all is as it was. */
  async differences(): Promise<Iterable<Difference> | undefined> {
    if (await this.isCurrent()) return undefined;
    const now = new Set(await this.list());
    this.listed = now;
    const suspects = [...now].filter((path) => !path.endsWith("/") && !this.files.has(path));
    await eachOf(this.files, ([path, known]) => {
      if (known.content || !now.has(path) || !isUntouched(path, known.stats)) suspects.push(path);
    });
    return this.compare(suspects, now);
  }

  tracks(path: string): boolean {
    return (
      this.files.has(path) || this.folders.has(path) || this.listed.has(path) || this.listed.has(`${path}/`)
    );
  }

  /** A new name changes its directory's stamp, so this takes no listing and no ignore rules. */
  private async isCurrent(): Promise<boolean> {
    return (
      this.settled &&
      (await eachOf(this.folders, ([path, stats]) => isUntouched(path, stats))) &&
      (await eachOf(this.files, ([path, { stats }]) => isUntouched(path, stats)))
    );
  }

  private *compare(suspects: string[], now: Set<string>): Iterable<Difference> {
    const inodes = new Set([...this.files.values()].map(({ stats }) => stats.ino));
    const made = (folder: string) => (this.folders.has(folder) ? undefined : statsOf(folder));
    const gone = (folder: string) =>
      folder === this.directory || now.has(`${folder}/`) ? undefined : this.folders.get(folder);
    for (const path of suspects) {
      // A path that isn't listed can still lead to a file, through a link that took its directory's place.
      const [before, after] = [this.before(path), now.has(path) ? readUnlessSecret(path) : undefined];
      if (isSame(versionOf(before), versionOf(after)) && (!before || before.content)) continue;
      const born = after?.stats.birthtimeMs || this.taken;
      // Removing it would lose the only copy, since the place that it came from is not put back.
      const movedIn = !before && after && born < this.taken - TICK_MS && !inodes.has(after.stats.ino);
      const obstacle = movedIn ? "it was moved here from a place that is not tracked" : undefined;
      yield { path, before, after, obstacle, folders: foldersAbove(path, before ? gone : made) };
    }
  }

  private before(path: string): FileState | undefined {
    const known = this.files.get(path);
    if (!known || known.content || holdsCredentials(path)) return known;
    const copy = join(this.copies, copyName(known.stats));
    return { stats: known.stats, content: existsSync(copy) ? readFileSync(copy) : undefined };
  }

  private async list(): Promise<string[]> {
    const { paths, whole } = await listFiles(this.directory, this.listing);
    if (whole) return paths.map((path) => `${this.directory === "/" ? "" : this.directory}/${path}`);
    throw new FarhandError("too_large", `${this.directory} has over 20,000 files that are not ignored`);
  }

  private async survey(): Promise<void> {
    let bytes = 0;
    await eachOf([this.directory, ...(await this.list())], (listed) => {
      const path = listed.replace(/(?<=.)\/$/, "");
      const stats = statsOf(path);
      if (!stats || stats.ctimeMs > this.taken - TICK_MS) this.settled = false;
      if (stats?.isDirectory()) this.folders.set(path, stats);
      else if (stats) {
        this.files.set(path, { stats });
        if (stats.size <= LIMITS.editedFileBytes) bytes += stats.size;
      }
    });
    if (bytes > MAX_BYTES)
      throw new FarhandError("too_large", `${this.directory} has over 200 MB of files that are not ignored`);
  }

  private async copy(alone: () => boolean): Promise<void> {
    mkdirSync(this.copies, { recursive: true, mode: 0o700 });
    utimesSync(this.copies, new Date(), new Date());
    const held = new Set(readdirSync(this.copies));
    const unused = new Set(held);
    await eachOf(this.files, ([path, known]) => {
      if (holdsCredentials(path)) return;
      const stamp = copyName(known.stats);
      unused.delete(stamp);
      const content = held.has(stamp) ? undefined : readUnlessSecret(path)?.content;
      if (content && known.stats.ctimeMs > this.taken - TICK_MS) known.content = content;
      else if (content) {
        writeWhole(join(this.copies, stamp), content);
        this.copied.push(content.length);
      }
    });
    if (alone()) for (const stamp of unused) rmSync(join(this.copies, stamp), { force: true });
  }
}

export function copiesFolder(directory: string, { snapshots }: Paths): string {
  return join(snapshots, sha256(directory).slice(0, 32));
}

export function sizeOfCopy(stamp: string): number {
  return Number(stamp.split("-")[1] ?? 0);
}

function copyName({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${ino}-${size}-${mtimeMs}-${ctimeMs}`;
}

function isUntouched(path: string, { ino, size, mtimeMs, ctimeMs }: Stats): boolean {
  const now = statsOf(path);
  return now?.ino === ino && now.size === size && now.mtimeMs === mtimeMs && now.ctimeMs === ctimeMs;
}

/** Lets the daemon's other work run meanwhile. Stops, and gives false, once `visit` does. */
async function eachOf<T>(items: Iterable<T>, visit: (item: T) => unknown): Promise<boolean> {
  let count = 0;
  for (const item of items) {
    if (++count % FILES_PER_PASS === 0) await nextPass();
    if (visit(item) === false) return false;
  }
  return true;
}
