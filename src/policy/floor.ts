import { isUnderAny } from "./paths.ts";
import type { PathAccess, Policy } from "./types.ts";

// Case is ignored because macOS's file system ignores it.
const CLOSED = [
  /\/\.(ssh|gnupg)(\/|$)/i,
  /^(\/private)?\/etc\/g?shadow-?$/i,
  // The daemon's own environment and memory hold its keys.
  /^\/proc\/\d+\/(task\/\d+\/)?(environ|mem)$/,
];

/** Whether no caller may touch a path, in any mode. A link out of a closed folder is closed too. */
export function isClosed({ path, named }: PathAccess, { closedFolders }: Policy): boolean {
  return [path, named].some(
    (form) => CLOSED.some((pattern) => pattern.test(form)) || isUnderAny(form, closedFolders),
  );
}
