import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { SYSTEM_FOLDERS, type View } from "../../platform/sandbox/bubblewrap.ts";
import { decidePath } from "../../policy/decide-path.ts";
import { expandHome, isUnder, isUnderAny } from "../../policy/paths.ts";
import { isBound } from "../../policy/steps.ts";
import type { PathAccess, Policy, Run, Situation } from "../../policy/types.ts";
import { walk } from "./walk.ts";

/** Each mount adds to the time that a sandbox takes to start. */
const MAX_MOUNTS = 1_000;
const WORLD_READABLE = 0o004;

type Mount = View["mounts"][number];

/** What a command's sandbox shows and hides. Undefined: all that must be hidden could not be found. */
export async function surveyView(
  command: string,
  { files, narrow }: Run,
  writable: boolean,
  situation: Situation,
  policy: Policy,
): Promise<View | undefined> {
  const { directory, ownFiles, role } = situation;
  const { roots, readRoots } = policy.remote;
  const mentioned = role === "local" ? mentionedPaths(command, policy) : [];
  const shown = outermost([directory, ...roots, ...readRoots, ...mentioned].filter(existsSync));
  const visible = [...shown, ...SYSTEM_FOLDERS];
  if (!files.every(({ path }) => isUnderAny(path, [...visible, ownFiles]))) return undefined;

  const written = files.flatMap(({ kind, path }) => (kind === "write" ? dirname(path) : []));
  const open = writable ? outermost(narrow ? written : roots) : [];
  if (writable) makeClosedFolders(open, policy);
  const guarded = isBound(situation, policy) ? policy.rules.guardedDirectories() : [];
  const survey = new Survey({ shown, open, guarded, files, narrow }, situation, policy);
  const singled = [...guarded, ...policy.closedFolders, ...policy.program].filter((path) =>
    isUnderAny(path, visible),
  );
  const entered = [...new Set([...shown, "/etc", ...singled])].filter((path) => survey.visitTop(path));
  const complete = await walk(outermost(entered), {
    entry: (path, entry) => survey.visit(path, entry),
    unlistable: (path) => survey.mounts.set(path, "hidden folder"),
  });
  if (!complete || survey.mounts.size > MAX_MOUNTS) return undefined;

  const special = [...survey.mounts].map(([path, as]): Mount => ({ path, as }));
  const hidden = special.flatMap(({ path, as }) => (as === "hidden folder" ? path : []));
  const frozen = special.flatMap(({ path, as }) => (as === "readable" ? path : []));
  // A mount can't be renamed, but a folder above it can, and another could then be made in its place.
  const pinned = special
    .flatMap(({ path }) => foldersAbove(path, open))
    .filter((path) => !isUnderAny(path, frozen));
  const mounts = [
    ...shown.map((path): Mount => ({ path, as: "readable" })),
    ...[...open, ...pinned].map((path): Mount => ({ path, as: "writable" })),
    ...special,
  ].filter(({ path }) => !hidden.some((folder) => folder !== path && isUnder(path, folder)));
  const distinct = [...new Map(mounts.map((mount) => [mount.path, mount])).values()];
  distinct.sort((a, b) => a.path.length - b.path.length);
  return {
    directory,
    network: writable && !narrow,
    mounts: [...distinct, { path: ownFiles, as: "readable" }],
  };
}

/** Whether anything under these directories is more than the caller may read without asking. */
export async function holdsSecrets(
  trees: readonly string[],
  situation: Situation,
  policy: Policy,
): Promise<boolean> {
  let found = false;
  const complete = await walk(trees, {
    entry(path) {
      found ||=
        decidePath("execute_command", { kind: "read", path, named: path }, situation, policy).decision !==
        "allow";
      return !found;
    },
    unlistable: () => undefined,
  });
  return found || !complete;
}

type Kind = Record<"isDirectory" | "isFIFO", () => boolean>;

/** Collects the paths that a sandbox must hide, or keep from being written. */
class Survey {
  readonly mounts = new Map<string, Mount["as"]>();
  private readonly policy: Policy;
  private readonly singled: Set<string>;

  constructor(
    private readonly scope: {
      shown: string[];
      open: string[];
      guarded: string[];
      files: readonly PathAccess[];
      narrow?: boolean;
    },
    private readonly situation: Situation,
    policy: Policy,
  ) {
    // The system's folders are outside the roots and yet shown, so there only the floor and the rules hide things.
    this.policy = { ...policy, remote: { ...policy.remote, readRoots: ["/"] } };
    this.singled = new Set([...policy.closedFolders, ...policy.program]);
  }

  /** Whether to walk a directory that the survey starts from. */
  visitTop(path: string): boolean {
    const found = statOf(path);
    return found !== undefined && this.visit(path, found, true) && found.isDirectory();
  }

  visit(path: string, kind: Kind, suspect = false): boolean {
    const { shown, open, guarded, files } = this.scope;
    const inEtc = path.startsWith("/etc/");
    // Judging every file would be slow, and with no rule on it only these can be other than ordinary.
    const notable =
      suspect ||
      inEtc ||
      path[path.lastIndexOf("/") + 1] === "." ||
      this.singled.has(path) ||
      isUnderAny(path, guarded);
    const isPrivate =
      inEtc && !isUnderAny(path, shown) && !((statOf(path)?.mode ?? WORLD_READABLE) & WORLD_READABLE);
    const judgedAlready = () => files.some((file) => file.path === path);
    // A named pipe takes writes even on a read-only mount.
    if (isPrivate || kind.isFIFO() || (notable && !this.allows("read", path) && !judgedAlready())) {
      this.mounts.set(path, kind.isDirectory() ? "hidden folder" : "hidden file");
      return false;
    }
    if (
      notable &&
      isUnderAny(path, open) &&
      !this.allows("write", path) &&
      this.allows("write", dirname(path), true)
    ) {
      this.mounts.set(path, "readable");
    }
    return true;
  }

  private allows(kind: PathAccess["kind"], path: string, orOutside = false): boolean {
    if (orOutside && !isUnderAny(path, this.scope.open)) return true;
    // The roots are writable as in auto mode. Beside a redirect's file, .git and its like stay as they are.
    const asIf: Partial<Situation> = this.scope.narrow ? { mode: "edit", directory: "/" } : { mode: "auto" };
    if (
      kind === "write" &&
      this.scope.files.some((file) => file.kind === "write" && isUnder(file.path, path))
    )
      return true;
    const situation: Situation = kind === "write" ? { ...this.situation, ...asIf } : this.situation;
    const policy: Policy =
      kind === "write" ? { ...this.policy, remote: { ...this.policy.remote, maxMode: "auto" } } : this.policy;
    return (
      decidePath("execute_command", { kind, path, named: path }, situation, policy, true).decision === "allow"
    );
  }
}

/** The local user may read anywhere, which is too much to survey, so the sandbox shows what the line mentions. */
function mentionedPaths(command: string, { home, disk }: Policy): string[] {
  const words = command.match(/(?<![\w.])(~|\/[\w.@-]+)(\/[\w.@-]+)+/g) ?? [];
  return [...new Set(words)]
    .slice(0, 32)
    .map((word) => disk.realPath(expandHome(word, home)))
    .filter((path) => !isUnderAny(path, [...SYSTEM_FOLDERS, "/proc", "/sys", "/dev"]));
}

/** Only what exists can be hidden, and a command that could make ~/.ssh could put a key in it. */
function makeClosedFolders(open: string[], { home, closedFolders }: Policy): void {
  const folders = [
    join(home, ".ssh"),
    join(home, ".gnupg"),
    ...closedFolders.filter((path) => !/\.(yaml|md)$/.test(path)),
  ];
  for (const folder of folders) {
    if (isUnderAny(folder, open) && !existsSync(folder)) mkdirSync(folder, { recursive: true, mode: 0o700 });
  }
}

function outermost(paths: readonly string[]): string[] {
  return [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isUnder(path, other)));
}

function foldersAbove(path: string, within: string[]): string[] {
  const parent = dirname(path);
  return parent !== path && isUnderAny(parent, within) ? [parent, ...foldersAbove(parent, within)] : [];
}

function statOf(path: string) {
  try {
    return statSync(path);
  } catch {
    // Gone, or out of this account's reach and so of its commands'.
    return undefined;
  }
}
