import { appendFileSync, rmSync } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { basename } from "node:path";
import { makeParentFolder, pathsIn, unlessGone } from "../../platform/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { roomOn, sizeOf } from "../machine/disk.ts";

/** A disk is short when it has less free than the smaller of these. */
const SHORT = { bytes: 256 * 1024 * 1024, share: 0.1 };
const OF_EXEC = /^std(out|err)(\.\d+)?$/;

/** The files of commands' output, in all sessions. They are a convenience, so the oldest go when room is needed. */
export class KeptOutput {
  /** Each file's size, oldest first. */
  private sizes = new Map<string, number>();
  private total = 0;

  /** `folder` has a folder for each session, and `onDisk` is one that exists on the same disk. */
  constructor(
    private readonly folder: string,
    private readonly onDisk: string,
    private readonly maxBytes: number = LIMITS.keptOutputBytes,
  ) {}

  /** Adds bytes to a file, less any that it has already. Throws, saying why, if they can't be kept. */
  append(path: string, offset: number, bytes: Uint8Array): void {
    const size = sizeOf(path);
    if (offset > size) throw new Error("its start had to make room, or came while the daemon was down");
    const fresh = bytes.subarray(size - offset);
    if (fresh.length === 0) return;
    const lack = this.makeRoom(fresh.length, path);
    if (lack) throw new Error(lack);
    makeParentFolder(path);
    appendFileSync(path, fresh, { mode: 0o600 });
    this.count(path, size + fresh.length);
  }

  remove(path: string): void {
    rmSync(path, { force: true });
    this.count(path, 0);
  }

  /** Removes the oldest files but one until this much more fits. Gives why it still doesn't, if so. */
  makeRoom(bytes = 0, spared?: string): string | undefined {
    const lack = () => {
      if (this.total + bytes > this.maxBytes)
        return `commands' output may take ${this.maxBytes / 1e6} MB here`;
      const { free, size } = roomOn(this.onDisk);
      return free - bytes < Math.min(SHORT.bytes, size * SHORT.share)
        ? "the disk is short of room"
        : undefined;
    };
    for (const path of this.sizes.keys()) {
      if (!lack()) break;
      if (path !== spared) this.remove(path);
    }
    return lack();
  }

  /** Removes the jobs' output from before this time, and learns of the files that earlier daemons left. */
  async sweep(jobsBefore: number, signal: AbortSignal): Promise<void> {
    const unseen = new Set(this.sizes.keys());
    const found: { path: string; size: number; mtimeMs: number }[] = [];
    for (const session of await pathsIn(this.folder)) {
      signal.throwIfAborted();
      for (const path of await pathsIn(session)) {
        const ofJob = path.endsWith(".log");
        const stats = (ofJob || OF_EXEC.test(basename(path))) && (await stat(path).catch(unlessGone));
        if (!stats) continue;
        if (ofJob && stats.mtimeMs < jobsBefore) await rm(path, { force: true });
        else if (!unseen.delete(path)) found.push({ path, size: stats.size, mtimeMs: stats.mtimeMs });
      }
    }
    const older = found.sort((a, b) => a.mtimeMs - b.mtimeMs).map(({ path, size }) => [path, size] as const);
    this.sizes = new Map([...older, ...[...this.sizes].filter(([path]) => !unseen.has(path))]);
    this.total = [...this.sizes.values()].reduce((sum, size) => sum + size, 0);
    this.makeRoom();
  }

  private count(path: string, size: number): void {
    this.total += size - (this.sizes.get(path) ?? 0);
    this.sizes.delete(path);
    if (size > 0) this.sizes.set(path, size);
  }
}
