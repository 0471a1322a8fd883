import { dirname } from "node:path";
import { messageOf } from "../../../base/errors.ts";
import { realPath } from "../../../platform/files.ts";
import { holdsCredentials } from "../../../policy/sensitive-paths.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import {
  type Change,
  type FileState,
  foldersAbove,
  isSame,
  readUnlessSecret,
  statOnly,
  statsOf,
  type TurnChanges,
  type UndoJournal,
  versionOf,
} from "./journal.ts";
import type { Difference, Snapshot } from "./snapshot.ts";

/** Undo keeps a copy of what it removes, and would block the daemon for too long on more. */
const MAX_REMOVED_BYTES = 200_000_000;
const MAX_UNTRACKED = 200;
const CUT_SHORT = "Farhand stopped, or could not write, before the call had ended";

/** A file that a call said it would write. */
interface Target {
  before?: FileState;
  /** The directories above it that were not there. */
  missing: string[];
  /** It was read before any snapshot was begun, so its `before` is the earlier one. */
  first: boolean;
}

/** The time in which one or more calls of a session may be changing files, and what it takes to tell what they did. */
export class Recording {
  calls = 0;
  /** The directory before the calls. A string says why there is none. Absent: every call names all that it writes. */
  snapshot?: Promise<Snapshot | string>;
  /** What other sessions' calls wrote meanwhile. */
  readonly foreign = new Set<string>();
  /** Another session's command ran in the same place, so nobody can say whose a change is. */
  overlapped = false;
  /** A call returned while its command was still running. */
  leftJobRunning = false;
  /** The journal knows that it is under way. */
  begun = false;
  closing?: Promise<void>;
  readonly targets = new Map<string, Target>();
  /** Files that are not copied, but whose loss must be noticed. */
  private readonly observed = new Map<string, FileState | undefined>();
  /** The directory is as its snapshot has it. */
  unchanged = false;

  constructor(
    readonly directory: string,
    readonly turn: Pick<TurnChanges, "turn" | "title">,
    readonly journal: UndoJournal,
  ) {}

  addTargets(paths: string[]): void {
    for (const path of paths) {
      if (!this.targets.has(path))
        this.targets.set(path, { before: fileAt(path), missing: missingAbove(path), first: !this.snapshot });
    }
  }

  observe(paths: Iterable<string>): void {
    for (const path of paths) if (!this.observed.has(path)) this.observed.set(path, statOnly(path));
  }

  /** Stores the targets' content, with a note that their turn is not yet recorded. */
  begin(): void {
    const changes = [...this.targets].map(([path, { before }]): Change => {
      const version = this.journal.keep(before);
      return { path, before: version, after: version, folders: [], obstacle: "its change was not recorded" };
    });
    this.journal.begin({ ...this.turn, changes, gap: CUT_SHORT });
    this.begun = true;
  }

  /** What the calls did, with the earlier content stored. */
  async outcome(): Promise<TurnChanges> {
    const [taken, ongoing] = [await this.snapshot, this.leftJobRunning];
    const snapshot = typeof taken === "object" ? taken : undefined;
    const found = typeof taken === "object" ? await taken.differences().catch(messageOf) : taken;
    this.unchanged = snapshot !== undefined && found === undefined;
    const changes = new Map<string, Change>();
    for (const difference of typeof found === "object" ? found : []) {
      const { path } = difference;
      if (!this.targets.get(path)?.first)
        changes.set(path, { ...this.changeOf(difference, this.overlapped), inferred: true });
    }
    for (const [path, { before, missing }] of this.targets) {
      const after = fileAt(path);
      if (changes.has(path) || (!ongoing && isSame(versionOf(before), versionOf(after)))) continue;
      const folders = foldersAbove(path, (folder) =>
        missing.includes(folder) ? statsOf(folder) : undefined,
      );
      changes.set(path, {
        ...this.changeOf({ path, before, after, folders }),
        ongoing: ongoing || undefined,
      });
    }
    const known = (path: string) => changes.has(path) || this.targets.has(path) || !!snapshot?.tracks(path);
    // What is ignored and was not there before is new.
    for (const path of snapshot?.ignored ?? [])
      if (!this.observed.has(path)) this.observed.set(path, undefined);
    const gap = typeof found === "string" ? found : undefined;
    return { ...this.turn, changes: [...changes.values(), ...this.untracked(known)], gap };
  }

  private changeOf({ path, before, after, folders, obstacle }: Difference, overlapped = false): Change {
    const shared = overlapped || this.foreign.has(path);
    return {
      path,
      before: this.journal.keep(before),
      after: versionOf(after),
      folders,
      obstacle:
        obstacle ??
        whyUncopied(path, before, after) ??
        (shared ? "another session was changing files here at the same time" : undefined),
    };
  }

  /** The changes to files that were only observed. Deleted ones come first, since they decide whether the turn's new files may be removed. */
  private untracked(known: (path: string) => boolean): Change[] {
    const obstacle = "it is not tracked, so no copy was kept";
    return [...this.observed]
      .filter(([path]) => !known(path) && !this.foreign.has(path))
      .map(([path, before]) => ({ path, before: versionOf(before), after: versionOf(statOnly(path)) }))
      .filter(({ before, after }) => !isSame(before, after))
      .sort((a, b) => Number(!!a.after) - Number(!!b.after))
      .slice(0, MAX_UNTRACKED)
      .map((change) => ({ ...change, folders: [], obstacle, untracked: true }));
  }
}

function whyUncopied(path: string, before?: FileState, after?: FileState): string | undefined {
  if (holdsCredentials(path)) return "it may hold credentials, so no copy is kept";
  const size = after?.stats.size ?? 0;
  const removable = !after || after.content || (size > LIMITS.editedFileBytes && size <= MAX_REMOVED_BYTES);
  return removable && (!before || before.content) ? undefined : "it is over 10 MB, or could not be read";
}

/** A command may put a directory in a target's place, or a link in the place of its directory. */
function fileAt(path: string): FileState | undefined {
  const found = readUnlessSecret(path);
  return found && !found.stats.isDirectory() && realPath(dirname(path)) === dirname(path) ? found : undefined;
}

function missingAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === path || statsOf(parent) ? [] : [parent, ...missingAbove(parent)];
}
