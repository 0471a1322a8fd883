import {
  chmodSync,
  constants,
  lchownSync,
  mkdirSync,
  readdirSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { realPath } from "../../../platform/real-path.ts";
import { FarhandError, messageOf } from "../../../protocol/errors.ts";
import { applyChange } from "../../../tools/files/change.ts";
import { shortName } from "../../../tools/files/path.ts";
import type { PathGate } from "../../gate/path-gate.ts";
import {
  type Change,
  type Folder,
  type Found,
  isSame,
  look,
  UndoJournal,
  type Version,
  versionOf,
} from "./journal.ts";

const LISTED = 50;

/** Takes back the latest turn that changed files, or puts back the latest that was taken. Gives a report. */
export function reverse(direction: "undo" | "redo", session: string, gate: PathGate): string {
  const { mode, directory } = gate.situation;
  if (mode === "plan")
    throw new FarhandError(
      "denied",
      `/${direction} changes files, and plan mode allows none. Switch to another mode.`,
    );
  const journal = new UndoJournal(gate.machine.paths, session);
  const stacks = journal.read();
  const turn = stacks[direction].pop();
  if (!turn) return `There is nothing to ${direction}.`;

  const done: Change[] = [];
  const lines = { Restored: [] as string[], Removed: [] as string[], "Left alone": [] as string[] };
  const sides = ({ before, after }: Change) =>
    direction === "undo" ? { from: after, to: before } : { from: before, to: after };
  // Removals go first, since a file may have taken the place of a directory or the other way round.
  for (const change of turn.changes.toSorted((a, b) => Number(!!sides(a).to) - Number(!!sides(b).to))) {
    const { from, to } = sides(change);
    const name = shortName(change.path, directory);
    try {
      restore(change, from, to, journal, () =>
        gate.pass(direction, { kind: "write", path: change.path, named: change.path }),
      );
      done.push(change);
      lines[to ? "Restored" : "Removed"].push(name);
    } catch (error) {
      lines["Left alone"].push(`${name}: ${messageOf(error)}`);
    }
  }
  if (done.length > 0)
    stacks[direction === "undo" ? "redo" : "undo"].push({ ...turn, changes: done, gap: undefined });
  journal.write(stacks);

  const heading = done.length === 0 ? `Could not ${direction}` : direction === "undo" ? "Undid" : "Redid";
  return [
    `${heading} the file changes of "${turn.title}".`,
    ...Object.entries(lines).flatMap(([label, names]) => (names.length > 0 ? list(label, names) : [])),
    ...(turn.gap ? [`What its commands changed was not recorded: ${turn.gap}.`] : []),
  ].join("\n");
}

function list(label: string, names: string[]): string[] {
  const more = names.length > LISTED ? [`and ${names.length - LISTED} more`] : [];
  return [`${label}:`, ...[...names.toSorted().slice(0, LISTED), ...more].map((name) => `  ${name}`)];
}

/** Throws, with the reason, if the file is left as it is. */
function restore(
  { path, folders, obstacle }: Change,
  from: Version,
  to: Version,
  journal: UndoJournal,
  permit: () => void,
): void {
  if (obstacle) throw new Error(obstacle);
  if (realPath(dirname(path)) !== dirname(path)) throw new Error("its directory has become a link");
  const now = look(path);
  if (isSame(versionOf(now), to)) throw new Error("it is that way already");
  if (!isSame(versionOf(now), from)) throw new Error("it has changed since");
  permit();
  journal.keep(now);
  if (to) write(path, folders, now, to, journal.contentOf(to));
  else remove(path, folders);
}

/** One that was private must not come back open to all. */
function makeFolder({ path, mode, uid, gid }: Folder): void {
  if (!mkdirSync(path, { recursive: true })) return;
  if (process.getuid?.() === 0) lchownSync(path, uid, gid);
  chmodSync(path, (mode & ~constants.S_IFMT) | constants.S_IRWXU);
}

function write(
  path: string,
  folders: Folder[],
  now: Found | undefined,
  { mode, uid, gid }: NonNullable<Version>,
  content: Buffer,
): void {
  const link = (mode & constants.S_IFMT) === constants.S_IFLNK;
  if (now?.stats.isFile() && !link && now.stats.mode & constants.S_IWUSR) {
    applyChange({ path, before: now.content, after: content });
  } else {
    rmSync(path, { force: true });
    for (const folder of folders.toReversed()) makeFolder(folder);
    mkdirSync(dirname(path), { recursive: true });
    if (link) symlinkSync(content, path);
    else writeFileSync(path, content, { flag: "wx", mode: 0o600, flush: true });
  }
  if (process.getuid?.() === 0) lchownSync(path, uid, gid);
  if (!link && look(path)?.stats.mode !== mode) chmodSync(path, mode & ~constants.S_IFMT);
}

/** The directories that were made for a file go with it, once they are empty. */
function remove(path: string, folders: Folder[]): void {
  rmSync(path);
  for (const folder of folders) if (readdirSync(folder.path).length === 0) rmdirSync(folder.path);
}
