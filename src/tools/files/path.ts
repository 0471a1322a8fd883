import { existsSync, opendirSync, statSync } from "node:fs";
import { join, parse } from "node:path";
import * as z from "zod";
import { FarhandError } from "../../base/errors.ts";
import { nearestWord } from "../../base/spelling.ts";
import { errorCode, realPath } from "../../platform/files.ts";

/** How many of a folder's names are compared with one that is not there. */
const MAX_COMPARED = 5_000;

/** Whether the caller may see a real path, and for a folder its entries, without asking. */
export type MayRead = (realPath: string) => boolean;

export const Path = z
  .string()
  .max(4096)
  .refine((path) => !path.includes("\0"), "a path can't hold a NUL")
  .describe("Absolute, or relative to the working directory.");

/** The size of a regular file, or `undefined` if nothing is there. Opening a pipe or a device could wait for ever. */
export function regularFileSize(path: string): number | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found || found.isFile()) return found?.size;
  throw new FarhandError(
    "invalid",
    `${path} is ${found.isDirectory() ? "a directory" : "not a regular file"}.`,
  );
}

/** Gives back the real path of a directory, and throws if there is none. */
export function existingDirectory(path: string, mayRead: MayRead): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (found?.isDirectory()) return path;
  throw found
    ? new FarhandError("not_found", `${path} is not a directory.`)
    : notFound("directory", path, mayRead);
}

/** The error for a real path with nothing at it. It offers the near match, or else the nearest folder that exists. */
export function notFound(kind: "file" | "directory", path: string, mayRead: MayRead): FarhandError {
  return new FarhandError("not_found", `There is no ${kind} ${path}.${suggestPath(path, mayRead)}`);
}

/** Corrects a path one name at a time, looking only into folders that the caller could list. */
function suggestPath(path: string, mayRead: MayRead): string {
  let at = "/";
  let advice: string | undefined;
  for (const name of path.split("/").filter(Boolean)) {
    const listable = () => mayRead(realPath(at));
    // Until a name is corrected, the path is the caller's own, and reveals nothing.
    if (existsSync(join(at, name)) && (advice === undefined || listable())) {
      at = join(at, name);
      continue;
    }
    if (!listable()) return advice ?? "";
    advice ??= ` The nearest directory that exists is ${at}.`;
    const near = nearestName(name, namesIn(at));
    if (!near || !existsSync(join(at, near))) return advice;
    at = join(at, near);
  }
  return ` Did you mean ${at}?`;
}

/** The same name in another case or Unicode form, with a slip or two, or with another extension. */
function nearestName(typed: string, names: string[]): string | undefined {
  const plain = (name: string) => name.normalize("NFKC").toLowerCase().trim();
  const known = new Map(names.sort().map((name) => [plain(name), name]));
  const sought = plain(typed);
  const slips = Math.min(2, Math.floor(sought.length / 4));
  const similar = [...known.keys()].filter((name) => Math.abs(name.length - sought.length) <= slips);
  const near =
    [...known.keys()].find((name) => name === sought || parse(name).name === sought) ??
    nearestWord(sought, similar, slips) ??
    [...known.keys()].find((name) => parse(name).name === parse(sought).name);
  return near && known.get(near);
}

function namesIn(folder: string): string[] {
  const names: string[] = [];
  try {
    const entries = opendirSync(folder);
    try {
      for (let entry = entries.readSync(); entry && names.length < MAX_COMPARED; entry = entries.readSync())
        names.push(entry.name);
    } finally {
      entries.closeSync();
    }
  } catch (error) {
    // A folder that this account can't list offers no match.
    if (!errorCode(error)) throw error;
  }
  return names;
}

/** Relative if the path is under the directory, and absolute otherwise. */
export function shortName(path: string, directory: string): string {
  return path.startsWith(`${directory}/`) ? path.slice(directory.length + 1) : path;
}
