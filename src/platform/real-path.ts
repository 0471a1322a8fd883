import { readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { FarhandError } from "../protocol/errors.ts";
import { errorCode } from "./files.ts";

const MAX_LINKS = 40;

/**
 * Where an absolute path leads once every symlink is followed, whether or not anything is there yet.
 * A dangling link counts as its target, because writing to it would create that.
 */
export function realPath(path: string, linksLeft = MAX_LINKS): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!["ENOENT", "ENOTDIR", "EACCES", "ELOOP"].includes(errorCode(error) ?? "")) throw error;
  }
  if (linksLeft === 0) throw new FarhandError("invalid", `${path} is a loop of symbolic links.`);
  const parent = realPath(dirname(path), linksLeft);
  const place = join(parent, basename(path));
  const target = linkTarget(place);
  return target === undefined ? place : realPath(resolve(parent, target), linksLeft - 1);
}

function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    // Not a link, not there, or in a folder that this account can't enter and so no tool can.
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
