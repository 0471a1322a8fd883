/** What judging a command line needs to know of the file system. */
export interface Disk {
  realPath(path: string): string;
  /** The names in a directory. Undefined: there are too many to judge. */
  list(directory: string): string[] | undefined;
  /** Whether every account on the machine could read what is at a real path, or learn that nothing is. */
  isPublic(path: string): boolean;
  /** Whether /undo could keep a copy of what is at a real path. True if nothing is. */
  canCopy(path: string): boolean;
  /** The top of the git repository around a directory, if nothing in its config or hooks can run a program. */
  tameRepository(directory: string): string | undefined;
}

/** `path` is real, with every symlink followed. `named` is the absolute path as the call gave it. */
export interface PathAccess {
  kind: "read" | "write";
  path: string;
  named: string;
  /** It is only listed or measured, and nothing in a file is read. */
  names?: boolean;
}

/** The kernel's own trees, which hold no ordinary files. */
export const KERNEL_FOLDERS = ["/proc", "/sys", "/dev"];

/** Whether a path is a directory or lies under it. Both are absolute and normalised. */
export function isUnder(path: string, directory: string): boolean {
  const next = path[directory.length];
  return (next === undefined || next === "/" || directory === "/") && path.startsWith(directory);
}

export function isUnderAny(path: string, directories: readonly string[]): boolean {
  return directories.some((directory) => isUnder(path, directory));
}

/** Removes `.`, `..` and doubled slashes from an absolute path, by its text alone. */
export function normalise(path: string): string {
  const kept: string[] = [];
  for (const segment of path.split("/")) {
    if (segment === "..") kept.pop();
    else if (segment !== "" && segment !== ".") kept.push(segment);
  }
  return `/${kept.join("/")}`;
}

/** Makes a path absolute. It leaves `..` in place, because after a symlink that doesn't mean what its text says. */
export function resolveIn(directory: string, path: string): string {
  return path.startsWith("/") ? path : `${directory}/${path}`;
}

export function lastSegment(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function expandHome(path: string, home: string): string {
  return path.replace(/^~(?=\/|$)/, () => home);
}

/** Whether text matches a pattern that was split at its wildcards. It never backtracks, so no input makes it slow. */
export function matchesWildcards(text: string, pieces: readonly string[]): boolean {
  const first = pieces[0] ?? "";
  const last = pieces.at(-1) ?? "";
  if (pieces.length === 1) return text === first;
  if (!text.startsWith(first) || !text.endsWith(last)) return false;
  let at = first.length;
  for (const piece of pieces.slice(1, -1)) {
    const found = text.indexOf(piece, at);
    if (found === -1) return false;
    at = found + piece.length;
  }
  return at <= text.length - last.length;
}
