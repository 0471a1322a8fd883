import {
  existsSync,
  lstatSync,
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
import type { Paths } from "../../../config/paths.ts";
import { errorCode, makeParentFolder, readJson, writeJson } from "../../../platform/files.ts";
import { sha256 } from "../../../platform/hashes.ts";
import { holdsCredentials } from "../../../policy/sensitive-paths.ts";
import { LIMITS } from "../../../protocol/limits.ts";

const TURNS_KEPT = 20;
const [TURNS, UNDER_WAY] = ["turns.json", "under-way.json"];

/** What was at a path. Null: nothing. The content of a link is its target. */
const Version = z
  .object({
    /** Empty: the content was not read, so only `size` and `modified` tell it from another. */
    hash: z.string(),
    mode: z.int(),
    uid: z.int(),
    gid: z.int(),
    size: z.int().optional(),
    modified: z.number().optional(),
  })
  .nullable();
export type Version = z.infer<typeof Version>;

const Folder = z.object({ path: z.string(), mode: z.int(), uid: z.int(), gid: z.int() });
export type Folder = z.infer<typeof Folder>;

/** A file as it is now. `content` is absent for one that is too large or that can't be read, and for a directory. */
export interface FileState {
  stats: Stats;
  content?: Buffer;
}

const Change = z.object({
  path: z.string(),
  before: Version,
  after: Version,
  /** The directories that came or went with the file, the innermost first. */
  folders: z.array(Folder),
  /** Why it can't be taken back. */
  obstacle: z.string().optional(),
  /** It is ignored or outside the directory, so it was only seen to change. */
  untracked: z.boolean().optional(),
  /** A job that writes it was still running, so `after` is not its last version. */
  ongoing: z.boolean().optional(),
  /** `after` was found by a snapshot, so it may be what a person saved while a command ran. */
  inferred: z.boolean().optional(),
  /** What others put there during the turn, or may have, and the turn then overwrote. */
  between: z.array(Version).optional(),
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

/** One session's file changes by turn, with the content that it takes to reverse them. */
export class UndoJournal {
  readonly folder: string;

  constructor(paths: Paths, session: string) {
    this.folder = join(paths.undo, session);
  }

  read(): Stacks {
    return readJson(join(this.folder, TURNS), Stacks) ?? { undo: [], redo: [] };
  }

  /** Also drops the content that no turn needs any more. */
  write(stacks: Stacks): void {
    writeJson(join(this.folder, TURNS), stacks);
    const changes = [...stacks.undo, ...stacks.redo, this.underWay() ?? []]
      .flat()
      .flatMap((turn) => turn.changes);
    const versions = changes.flatMap(({ before, after, between = [] }) => [before, after, ...between]);
    const needed = new Set([TURNS, UNDER_WAY, ...versions.map((version) => version?.hash)]);
    for (const name of readdirSync(this.folder)) if (!needed.has(name)) rmSync(join(this.folder, name));
  }

  /** Keeps a file's content, and gives its version. The next `begin` or `write` must name it. */
  keep(found: FileState | undefined): Version {
    const version = versionOf(found);
    const path = join(this.folder, version?.hash ?? "");
    if (!found?.content || existsSync(path)) return version;
    makeParentFolder(path);
    writeWhole(path, found.content);
    return version;
  }

  /** Undefined: no copy was kept, or it is damaged. */
  contentOf(version: Version): Buffer | undefined {
    const path = version?.hash && join(this.folder, version.hash);
    const content = path && existsSync(path) ? readFileSync(path) : undefined;
    return content && sha256(content) === version?.hash ? content : undefined;
  }

  /** Leaves what is to be recorded if calls that are about to run are never seen to end. */
  begin(ifCutShort: TurnChanges): void {
    const path = join(this.folder, UNDER_WAY);
    makeParentFolder(path);
    writeWhole(path, JSON.stringify(ifCutShort));
  }

  /** Records how those calls ended. With no argument, any that were begun count as cut short. */
  end(outcome = this.underWay()): void {
    if (outcome && (outcome.changes.length > 0 || outcome.gap)) this.record(outcome);
    rmSync(join(this.folder, UNDER_WAY), { force: true });
  }

  private underWay(): TurnChanges | undefined {
    try {
      return readJson(join(this.folder, UNDER_WAY), TurnChanges);
    } catch {
      // It is not synced, so a power cut can leave it empty.
      return { turn: "", title: "the last turn", changes: [], gap: "the machine stopped while it ran" };
    }
  }

  /** Adds to a turn's changes. */
  private record({ turn, title, changes, gap }: TurnChanges): void {
    const { undo, redo } = this.read();
    const earlier = undo.at(-1)?.turn === turn ? undo.pop() : undefined;
    const merged = new Map(earlier?.changes.map((change) => [change.path, change]));
    for (const change of changes) {
      const first = merged.get(change.path);
      merged.set(change.path, first ? combine(first, change) : change);
    }
    const whole = {
      turn,
      title,
      changes: [...merged.values()].filter(isWorthKeeping),
      gap: gap ?? earlier?.gap,
    };
    if (whole.changes.length > 0 || whole.gap) undo.push(whole);
    // A log that grew meanwhile is no reason to give up /redo.
    const sawOnlyUntracked = !gap && changes.every(({ untracked }) => untracked);
    this.write({ undo: undo.slice(-TURNS_KEPT), redo: sawOnlyUntracked ? redo : [] });
  }
}

/** A file keeps the version that it had before the turn first changed it. */
function combine(first: Change, next: Change): Change {
  const unbroken = isSame(first.after, next.before);
  const changedByOthers = unbroken || first.ongoing ? undefined : "something else changed it during the turn";
  const obstacle = first.obstacle ?? next.obstacle ?? changedByOthers;
  const displaced = next.before?.hash && (!unbroken || first.obstacle || first.inferred) ? [next.before] : [];
  const between = [...(first.between ?? []), ...displaced];
  return {
    ...first,
    after: next.after,
    folders: first.folders.length > 0 ? first.folders : next.folders,
    obstacle,
    untracked: first.untracked && next.untracked,
    inferred: next.inferred,
    ongoing: first.ongoing || next.ongoing,
    between: between.length > 0 ? between : undefined,
  };
}

function isWorthKeeping({ before, after, obstacle, ongoing, between }: Change): boolean {
  return Boolean(ongoing || between || (obstacle && (before || after))) || !isSame(before, after);
}

/** Writes a private file so that a crash leaves no part of it under its name. It is not synced. */
export function writeWhole(path: string, content: Buffer | string): void {
  writeFileSync(`${path}.tmp`, content, { mode: 0o600 });
  renameSync(`${path}.tmp`, path);
}

export function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

export function readState(path: string): FileState | undefined {
  const stats = statsOf(path);
  if (!stats) return undefined;
  try {
    if (stats.isSymbolicLink()) return { stats, content: readlinkSync(path, "buffer") };
    if (!stats.isFile() || stats.size > LIMITS.editedFileBytes) return { stats };
    return { stats, content: readFileSync(path) };
  } catch (error) {
    if (["ENOENT", "EACCES", "EPERM"].includes(errorCode(error) ?? "")) return { stats };
    throw error;
  }
}

/** As `readState`, without the content. */
export function statOnly(path: string): FileState | undefined {
  const stats = statsOf(path);
  return stats && { stats };
}

/** As `readState`, for content that may be stored. A file of credentials is never copied, or even hashed. */
export function readUnlessSecret(path: string): FileState | undefined {
  return holdsCredentials(path) ? statOnly(path) : readState(path);
}

/** The directories above a path, for as long as `only` gives one. */
export function foldersAbove(path: string, only: (folder: string) => Stats | undefined): Folder[] {
  const parent = dirname(path);
  const stats = parent === path ? undefined : only(parent);
  if (!stats) return [];
  return [{ path: parent, mode: stats.mode, uid: stats.uid, gid: stats.gid }, ...foldersAbove(parent, only)];
}

export function versionOf(found: FileState | undefined): Version {
  if (!found) return null;
  const { stats, content } = found;
  const owned = { mode: stats.mode, uid: stats.uid, gid: stats.gid };
  if (content) return { ...owned, hash: sha256(content), size: content.length };
  return { ...owned, hash: "", size: stats.isFile() ? stats.size : undefined, modified: stats.mtimeMs };
}

export function isSame(a: Version, b: Version): boolean {
  const sameContent = a?.hash ? a.hash === b?.hash : a?.size === b?.size && a?.modified === b?.modified;
  return sameContent && a?.mode === b?.mode;
}
