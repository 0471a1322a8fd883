import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  type Stats,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { sha256 } from "../../../platform/digest.ts";
import { errorCode, readJson, writeJson } from "../../../platform/files.ts";
import type { Paths } from "../../../platform/paths.ts";
import { LIMITS } from "../../../protocol/limits.ts";

const TURNS_KEPT = 20;

/** What was at a path. Null: nothing. The content of a link is its target. */
const Version = z.object({ hash: z.string(), mode: z.int(), uid: z.int(), gid: z.int() }).nullable();
export type Version = z.infer<typeof Version>;

const Folder = z.object({ path: z.string(), mode: z.int(), uid: z.int(), gid: z.int() });
export type Folder = z.infer<typeof Folder>;

const Change = z.object({
  path: z.string(),
  before: Version,
  after: Version,
  /** The directories that came or went with the file, the innermost first. */
  folders: z.array(Folder),
  /** Why it can't be taken back. */
  obstacle: z.string().optional(),
});
export type Change = z.infer<typeof Change>;

const TurnChanges = z.object({
  turn: z.string(),
  title: z.string(),
  changes: z.array(Change),
  /** Why there may be changes that are not among these. */
  gap: z.string().optional(),
});
export type TurnChanges = z.infer<typeof TurnChanges>;

const Stacks = z.object({ undo: z.array(TurnChanges), redo: z.array(TurnChanges) });
type Stacks = z.infer<typeof Stacks>;

/** A file as it is now. `content` is absent for one that is too large or that can't be read, and for a directory. */
export interface Found {
  stats: Stats;
  content?: Buffer;
}

export function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "EACCES", "ELOOP"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

export function look(path: string): Found | undefined {
  const stats = statsOf(path);
  if (!stats) return undefined;
  try {
    if (stats.isSymbolicLink()) return { stats, content: readlinkSync(path, "buffer") };
    return {
      stats,
      content: stats.isFile() && stats.size <= LIMITS.editedFileBytes ? readFileSync(path) : undefined,
    };
  } catch (error) {
    if (["ENOENT", "EACCES", "EPERM"].includes(errorCode(error) ?? "")) return { stats };
    throw error;
  }
}

/** The directories above a path, for as long as `only` gives one. */
export function foldersAbove(path: string, only: (folder: string) => Stats | undefined): Folder[] {
  const parent = dirname(path);
  const stats = parent === path ? undefined : only(parent);
  if (!stats) return [];
  return [{ path: parent, mode: stats.mode, uid: stats.uid, gid: stats.gid }, ...foldersAbove(parent, only)];
}

export function versionOf(found: Found | undefined): Version {
  if (!found) return null;
  const { mode, uid, gid } = found.stats;
  return { hash: found.content ? sha256(found.content) : "", mode, uid, gid };
}

export function isSame(a: Version, b: Version): boolean {
  return a?.hash === b?.hash && a?.mode === b?.mode;
}

/** One session's file changes by turn, with the content that it takes to reverse them. */
export class UndoJournal {
  private readonly folder: string;

  constructor(paths: Paths, session: string) {
    this.folder = join(paths.undo, session);
  }

  read(): Stacks {
    return readJson(join(this.folder, "turns.json"), Stacks) ?? { undo: [], redo: [] };
  }

  write(stacks: Stacks): void {
    writeJson(join(this.folder, "turns.json"), stacks);
    const changes = [...stacks.undo, ...stacks.redo].flatMap((turn) => turn.changes);
    const needed = new Set([
      "turns.json",
      ...changes.flatMap(({ before, after }) => [before?.hash, after?.hash]),
    ]);
    for (const name of readdirSync(this.folder)) if (!needed.has(name)) rmSync(join(this.folder, name));
  }

  /** Keeps a file's content, and gives its version. The next `write` must name it. */
  keep(found: Found | undefined): Version {
    const version = versionOf(found);
    const path = join(this.folder, version?.hash ?? "");
    if (!found?.content || existsSync(path)) return version;
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.tmp`, found.content, { mode: 0o600 });
    renameSync(`${path}.tmp`, path);
    return version;
  }

  contentOf({ hash }: NonNullable<Version>): Buffer {
    const content = readFileSync(join(this.folder, hash));
    if (sha256(content) !== hash) throw new Error("the saved copy is damaged");
    return content;
  }

  /** Adds to a turn's changes. Each file keeps the version that it had before the turn first changed it. */
  record({ turn, title, changes, gap }: TurnChanges): void {
    const { undo } = this.read();
    const earlier = undo.at(-1)?.turn === turn ? undo.pop() : undefined;
    const merged = new Map(earlier?.changes.map((change) => [change.path, change]));
    for (const change of changes) {
      const first = merged.get(change.path);
      const meddled =
        first && !isSame(first.after, change.before)
          ? "something else changed it during the turn"
          : undefined;
      const obstacle = first?.obstacle ?? change.obstacle ?? meddled;
      const { folders } = first?.folders.length ? first : change;
      merged.set(change.path, { ...(first ?? change), after: change.after, folders, obstacle });
    }
    const lasting = [...merged.values()].filter(
      ({ before, after, obstacle }) => obstacle || !isSame(before, after),
    );
    const whole = { turn, title, changes: lasting, gap: gap ?? earlier?.gap };
    if (lasting.length > 0 || whole.gap) undo.push(whole);
    this.write({ undo: undo.slice(-TURNS_KEPT), redo: [] });
  }
}
