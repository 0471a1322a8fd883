import { existsSync, lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";

import { FarhandError } from "../protocol/errors.ts";
import { errorCode } from "./files.ts";

const MAX_LINKS = 40;

/**
 * Where an absolute path leads once every symlink is followed, whether or not anything is there yet.
 * A dangling link counts as its target, because writing to it would create that.
 */
export function realPath(path: string): string {
  try {
    if (existsSync(path)) return realpathSync.native(path);
  } catch (error) {
    if (!["ENOENT", "ENOTDIR", "EACCES", "ELOOP"].includes(errorCode(error) ?? "")) throw error;
  }
  // One segment at a time, as the kernel goes: `..` after a link is the parent of where the link leads.
  const ahead = path.split("/").reverse();
  const behind: string[] = [];
  let existing = 0;
  let links = 0;
  for (let segment = ahead.pop(); segment !== undefined; segment = ahead.pop()) {
    if (segment === "..") behind.pop();
    existing = Math.min(existing, behind.length);
    if (["", ".", ".."].includes(segment)) continue;
    const found = existing === behind.length ? lookAt(`/${[...behind, segment].join("/")}`) : undefined;
    if (found?.target === undefined) {
      behind.push(segment);
      if (found) existing++;
      continue;
    }
    if (++links > MAX_LINKS) throw new FarhandError("invalid", `${path} is a loop of symbolic links.`);
    if (found.target.startsWith("/")) behind.length = 0;
    ahead.push(...found.target.split("/").reverse());
  }
  return `/${behind.join("/")}`;
}

function lookAt(path: string): { target?: string } | undefined {
  try {
    const found = lstatSync(path, { throwIfNoEntry: false });
    return found && { target: found.isSymbolicLink() ? readlinkSync(path) : undefined };
  } catch {
    // Under a file, or in a folder that this account can't enter and so no tool can.
    return undefined;
  }
}

/** The real path of a directory that must exist. */
export function realDirectory(path: string): string {
  const real = realPath(path);
  const found = statSync(real, { throwIfNoEntry: false });
  if (found?.isDirectory()) return real;
  throw new FarhandError(
    "not_found",
    found ? `${path} is not a directory.` : `There is no directory ${path}.`,
  );
}
