import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  fsyncSync,
  lchownSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { FarhandError, messageOf } from "../../../base/errors.ts";
import { randomId } from "../../../base/ids.ts";
import { realPath } from "../../../platform/files.ts";
import { isUnder } from "../../../policy/paths.ts";
import { applyChange } from "../../../tools/files/change.ts";
import { shortName } from "../../../tools/files/path.ts";
import type { PathGate } from "../../gate/path-gate.ts";
import {
  type Change,
  type FileState,
  type Folder,
  isSame,
  readState,
  type TurnChanges,
  type UndoJournal,
  type Version,
  versionOf,
} from "./journal.ts";

const LISTED = 50;
const HEADINGS = ["Restored", "Removed", "Left alone", "Changed, and not tracked"] as const;

type Direction = "undo" | "redo";

/** One file's way from one version to another. */
interface Move {
  change: Change;
  from: Version;
  to: Version;
}

interface Reversal {
  report: string;
  /** Present if anything that the turn changed is not, or may not be, as it was. */
  failure?: FarhandError;
}

/** Takes back the latest turn that changed files, or puts back the latest that was taken. */
export async function reverse(direction: Direction, journal: UndoJournal, gate: PathGate): Promise<Reversal> {
  if (gate.situation.mode === "plan")
    throw new FarhandError(
      "denied",
      `/${direction} changes files, and plan mode allows none. Switch to another mode.`,
    );
  const stacks = journal.read();
  const turn = stacks[direction].pop();
  if (!turn) return { report: `There is nothing to ${direction}.` };

  const work = new Reverser(direction, turn, journal, gate);
  await work.run();
  const { done, pending } = work;
  if (done.length > 0)
    stacks[direction === "undo" ? "redo" : "undo"].push({ ...turn, changes: done, gap: undefined });
  const next = stacks[direction].at(-1);
  if (pending.length > 0) stacks[direction].push({ ...turn, changes: pending });
  journal.write(stacks);
  return work.describe(pending.length > 0 ? turn : next);
}

/** Reverses one turn. It destroys nothing: content is set aside before it leaves the disk or the journal. */
class Reverser {
  readonly done: Change[] = [];
  /** Changes that stay in the journal, because their content could not be set aside. */
  readonly pending: Change[] = [];
  /** The report's line for each file, with the heading that it goes under. */
  private readonly lines: [(typeof HEADINGS)[number], string][] = [];
  /** What is removed or overwritten. */
  private readonly replaced: KeptFiles;
  /** The versions that are not put back. */
  private readonly unrestored: KeptFiles;
  private failed = false;
  /** A file whose content is gone and can't be brought back. A new file may be all that is left of it. */
  private lost?: string;

  constructor(
    private readonly direction: Direction,
    private readonly turn: TurnChanges,
    private readonly journal: UndoJournal,
    private readonly gate: PathGate,
  ) {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
    const top = join(gate.machine.paths.undone, `${time}-${randomId().slice(0, 6)}`);
    this.replaced = new KeptFiles(join(top, "replaced"));
    this.unrestored = new KeptFiles(join(top, "unrestored"));
  }

  async run(): Promise<void> {
    const moves = this.turn.changes.map((change) =>
      this.direction === "undo"
        ? { change, from: change.after, to: change.before }
        : { change, from: change.before, to: change.after },
    );
    this.lost = moves.find((move) => move.change.obstacle && lostContent(move))?.change.path;
    for (const move of inOrder(moves)) {
      // Other work runs between files, since each is synced to the disk and a turn can have changed thousands.
      await nextPass();
      const { path, untracked } = move.change;
      if (untracked && !lostContent(move)) this.lines.push(["Changed, and not tracked", this.nameOf(path)]);
      else this.attempt(move);
    }
  }

  describe(next: TurnChanges | undefined): Reversal {
    const { direction, turn, done, gate } = this;
    const untrackedOnly = turn.changes.every(({ untracked }) => untracked);
    const unfinished = this.failed || turn.gap !== undefined || untrackedOnly;
    const verb = direction === "undo" ? "Undid" : "Redid";
    const days = gate.machine.config().retention.snapshots;
    const where = (what: string, files: KeptFiles) => {
      const folder = files.location(gate.situation.directory);
      return folder ? `${what} kept${Number.isFinite(days) ? ` for ${days} days` : ""} in ${folder}` : [];
    };
    const report = [
      `${unfinished && done.length === 0 ? `Could not ${direction}` : verb} the file changes of "${turn.title}".`,
      HEADINGS.flatMap((heading) => list(heading, this.lines)),
      turn.gap ? `What its commands changed was not recorded: ${turn.gap}.` : [],
      where("What was removed or overwritten is", this.replaced),
      where("The versions that were not restored are", this.unrestored),
    ]
      .flat()
      .join("\n");
    if (!unfinished) return { report };
    const what =
      done.length > 0 ? `/${direction} did only part of its work.` : `/${direction} changed nothing.`;
    const warning = next ? ` Another /${direction} would go on to "${next.title}".` : "";
    return { report, failure: new FarhandError("conflict", what + warning) };
  }

  private attempt(move: Move): void {
    const { change, to } = move;
    const name = this.nameOf(change.path);
    let unused = change.between ?? [];
    try {
      if (this.restore(move)) this.lines.push([to ? "Restored" : "Removed", name]);
      else this.lines.push(["Left alone", `${name}: it is that way already`]);
    } catch (error) {
      this.lines.push(["Left alone", `${name}: ${messageOf(error)}`]);
      this.failed = true;
      if (lostContent(move)) this.lost ??= change.path;
      unused = [to, ...unused];
    }
    this.setAside(change, unused);
  }

  /** False: there was nothing to do. Throws, with the reason, if the file is left as it is. */
  private restore({ change, from, to }: Move): boolean {
    const { path, folders, obstacle, ongoing } = change;
    if (obstacle) throw new Error(obstacle);
    if (realPath(dirname(path)) !== dirname(path)) throw new Error("its directory has become a link");
    const now = readState(path);
    const current = versionOf(now);
    if (isSame(current, to)) return false;
    if (!isSame(current, from) && !(ongoing && now?.content)) throw new Error("it has changed since");
    if (!to && this.lost) throw new Error(`it may hold what is left of ${this.nameOf(this.lost)}`);
    const content = this.journal.contentOf(to);
    if (to && !content) throw new Error(to.hash ? "the saved copy is damaged" : "it is over 10 MB");
    this.gate.pass(this.direction, { kind: "write", path, named: path });

    if (now) this.replaced.add(path, now.content);
    this.journal.keep(now);
    if (to && content) write(path, folders, now, to, content);
    else remove(path, folders);
    const left = this.direction === "undo" ? { after: current } : { before: current };
    this.done.push({ ...change, ...left, ongoing: undefined, between: undefined });
    return true;
  }

  /** Keeps versions for the person, since they are about to leave the journal, which may have their only copy. */
  private setAside(change: Change, versions: Version[]): void {
    try {
      const contents = versions.flatMap((version) => this.journal.contentOf(version) ?? []);
      for (const [index, content] of contents.entries())
        this.unrestored.add(index === 0 ? change.path : `${change.path}.~${index}~`, content);
    } catch {
      this.failed = true;
      this.pending.push(change);
    }
  }

  private nameOf(path: string): string {
    return shortName(path, this.gate.situation.directory);
  }
}

/** Whether the change that a move would reverse deleted a file, or shortened one of which there is no copy. */
function lostContent({ from, to }: Move): boolean {
  if (!to || !from) return Boolean(to);
  return !to.hash && (to.size ?? 0) > (from.size ?? 0);
}

/** Removals go last, when it is known what came back, unless a file and a directory have changed places. */
function inOrder(moves: Move[]): Move[] {
  const above = (path: string): string[] => (path === "/" ? [] : [dirname(path), ...above(dirname(path))]);
  const files = new Set(moves.flatMap(({ change, to }) => (to ? change.path : [])));
  const folders = new Set([...files].flatMap(above));
  const isInTheWay = (path: string) => folders.has(path) || above(path).some((folder) => files.has(folder));
  const ranked = moves.map((move) => ({ move, rank: move.to ? 1 : isInTheWay(move.change.path) ? 0 : 2 }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ move }) => move);
}

function list(heading: string, lines: [string, string][]): string[] {
  const names = lines.flatMap(([under, name]) => (under === heading ? name : []));
  if (names.length === 0) return [];
  const more = names.length > LISTED ? [`and ${names.length - LISTED} more`] : [];
  return [`${heading}:`, ...[...names.toSorted().slice(0, LISTED), ...more].map((name) => `  ${name}`)];
}

/** Makes a folder with its old owner and mode, so that a private one doesn't come back open to all. */
function makeFolder({ path, mode, uid, gid }: Folder): void {
  if (!mkdirSync(path, { recursive: true })) return;
  if (process.getuid?.() === 0) lchownSync(path, uid, gid);
  chmodSync(path, (mode & ~constants.S_IFMT) | constants.S_IRWXU);
}

function write(
  path: string,
  folders: Folder[],
  now: FileState | undefined,
  { mode, uid, gid }: NonNullable<Version>,
  content: Buffer,
): void {
  const link = (mode & constants.S_IFMT) === constants.S_IFLNK;
  if (now?.content && now.stats.isFile() && !link && now.stats.mode & constants.S_IWUSR) {
    applyChange({ path, before: now.content, after: content });
  } else {
    rmSync(path, { force: true });
    for (const folder of folders.toReversed()) makeFolder(folder);
    mkdirSync(dirname(path), { recursive: true });
    if (link) symlinkSync(content, path);
    else writeFileSync(path, content, { flag: "wx", mode: 0o600, flush: true });
  }
  if (process.getuid?.() === 0) lchownSync(path, uid, gid);
  if (!link && readState(path)?.stats.mode !== mode) chmodSync(path, mode & ~constants.S_IFMT);
}

/** The directories that were made for a file go with it, once they are empty. */
function remove(path: string, folders: Folder[]): void {
  rmSync(path);
  for (const folder of folders) if (readdirSync(folder.path).length === 0) rmdirSync(folder.path);
}

/**
 * Plain files that one /undo or /redo sets aside for a person, each under its own full path. They outlast the
 * journal and the chat, and only retention removes them. A link is kept as a file that holds its target.
 */
class KeptFiles {
  private readonly paths: string[] = [];

  constructor(private readonly folder: string) {}

  /** With no `content`, the file itself is copied. The copy is on the disk when this returns. */
  add(path: string, content: Buffer | undefined): void {
    const copy = join(this.folder, path);
    mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
    if (content) writeFileSync(copy, content, { flag: "wx" });
    else copyFileSync(path, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    chmodSync(copy, 0o600);
    const file = openSync(copy, "r");
    try {
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    this.paths.push(path);
  }

  /** The folder that stands for `directory`, or for `/` if any file was outside it. Undefined: nothing was kept. */
  location(directory: string): string | undefined {
    if (this.paths.length === 0) return undefined;
    return this.paths.every((path) => isUnder(path, directory)) ? join(this.folder, directory) : this.folder;
  }
}
