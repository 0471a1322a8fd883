import { statSync } from "node:fs";
import * as z from "zod";
import { FarhandError } from "../../protocol/errors.ts";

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

export function noSuchFile(path: string): FarhandError {
  return new FarhandError("not_found", `There is no file ${path}.`);
}

/** Relative if the path is under the directory, and absolute otherwise. */
export function shortName(path: string, directory: string): string {
  return path.startsWith(`${directory}/`) ? path.slice(directory.length + 1) : path;
}
