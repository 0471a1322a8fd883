import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Paths } from "../../../config/paths.ts";
import { statsOf, UndoJournal } from "./journal.ts";
import { copiesFolder, sizeOfCopy } from "./snapshot.ts";

/** A file takes whole blocks, which counts when there are many small ones. */
const BLOCK = 4_096;
/** Measuring reads every folder, so it waits until this share of the limit has been added. */
const SLACK = 1 / 50;

/** Holds all snapshots and journals together to a size. */
export class UndoQuota {
  private added = Number.POSITIVE_INFINITY;

  constructor(
    private readonly paths: Paths,
    private readonly limit: number,
  ) {}

  /** Counts newly stored files, and removes the oldest data if that passes the limit. `inUse` is what the calls that are under way need. */
  grew(sizes: number[], inUse: { directories: string[]; sessions: string[] }): void {
    if (sizes.length === 0) return;
    this.added += total(sizes);
    if (this.added < this.limit * SLACK) return;
    this.added = 0;

    const { snapshots, undo } = this.paths;
    const caches = oldestFirst(snapshots).map((name) => {
      const folder = join(snapshots, name);
      return { folder, bytes: total(namesIn(folder).map(sizeOfCopy)) };
    });
    const journals = oldestFirst(undo).map((session) => {
      const journal = new UndoJournal(this.paths, session);
      return { session, journal, bytes: bytesIn(journal.folder) };
    });
    let excess = [...caches, ...journals].reduce((sum, { bytes }) => sum + bytes, -this.limit);

    // A directory's copies go first, since they can be made again.
    const needed = inUse.directories.map((directory) => copiesFolder(directory, this.paths));
    for (const { folder, bytes } of caches) {
      if (excess <= 0 || needed.includes(folder)) continue;
      rmSync(folder, { recursive: true, force: true });
      excess -= bytes;
    }
    for (const { session, journal, bytes } of journals) {
      if (excess <= 0) return;
      if (inUse.sessions.includes(session)) dropOldTurns(journal, bytes - excess);
      else rmSync(journal.folder, { recursive: true, force: true });
      excess -= bytes - bytesIn(journal.folder);
    }
  }
}

/** The latest turn stays, whatever its size. */
function dropOldTurns(journal: UndoJournal, room: number): void {
  const { undo, redo } = journal.read();
  while (undo.length > 1 && bytesIn(journal.folder) > room) {
    undo.shift();
    journal.write({ undo, redo });
  }
}

function oldestFirst(folder: string): string[] {
  return namesIn(folder)
    .map((name) => ({ name, used: statsOf(join(folder, name))?.mtimeMs ?? 0 }))
    .sort((a, b) => a.used - b.used)
    .map(({ name }) => name);
}

function bytesIn(folder: string): number {
  return total(namesIn(folder).map((name) => statsOf(join(folder, name))?.size ?? 0));
}

function namesIn(folder: string): string[] {
  return statsOf(folder)?.isDirectory() ? readdirSync(folder) : [];
}

function total(sizes: number[]): number {
  return sizes.reduce((sum, size) => sum + Math.ceil(size / BLOCK) * BLOCK, 0);
}
