import { lstatSync, readFileSync, readlinkSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod";
import { errorCode } from "../../../platform/files.ts";
import { sha256 } from "../../../platform/hashes.ts";
import { holdsCredentials } from "../../../policy/credential-files.ts";
import { LIMITS } from "../../../protocol/limits.ts";

/** What was at a path. Null: nothing. The content of a link is its target. */
export const Version = z
  .object({
    /** Empty: the content was not read, so only `size` and `modified` tell it from another. */
    hash: z.string(),
    mode: z.int(),
    uid: z.int(),
    gid: z.int(),
    size: z.int().optional(),
    modified: z.number().optional(),
  })
  .nullable();
export type Version = z.infer<typeof Version>;

export const Folder = z.object({ path: z.string(), mode: z.int(), uid: z.int(), gid: z.int() });
export type Folder = z.infer<typeof Folder>;

/** A file as it is now. `content` is absent for one that is too large or that can't be read, and for a directory. */
export interface FileState {
  stats: Stats;
  content?: Buffer;
}

export function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

export function readState(path: string): FileState | undefined {
  const stats = statsOf(path);
  if (!stats) return undefined;
  try {
    if (stats.isSymbolicLink()) return { stats, content: readlinkSync(path, "buffer") };
    return {
      stats,
      content: stats.isFile() && stats.size <= LIMITS.editedFileBytes ? readFileSync(path) : undefined,
    };
  } catch (error) {
    if (["ENOENT", "EACCES", "EPERM"].includes(errorCode(error) ?? "")) return { stats };
    throw error;
  }
}

/** As `readState`, without the content. */
export function statOnly(path: string): FileState | undefined {
  const stats = statsOf(path);
  return stats && { stats };
}

/** As `readState`, for content that may be stored. A file of credentials is never copied, or even hashed. */
export function readUnlessSecret(path: string): FileState | undefined {
  return holdsCredentials(path) ? statOnly(path) : readState(path);
}

/** The directories above a path, for as long as `only` gives one. */
export function foldersAbove(path: string, only: (folder: string) => Stats | undefined): Folder[] {
  const parent = dirname(path);
  const stats = parent === path ? undefined : only(parent);
  if (!stats) return [];
  return [{ path: parent, mode: stats.mode, uid: stats.uid, gid: stats.gid }, ...foldersAbove(parent, only)];
}

export function versionOf(found: FileState | undefined): Version {
  if (!found) return null;
  const { stats, content } = found;
  const owned = { mode: stats.mode, uid: stats.uid, gid: stats.gid };
  if (content) return { ...owned, hash: sha256(content), size: content.length };
  return { ...owned, hash: "", size: stats.isFile() ? stats.size : undefined, modified: stats.mtimeMs };
}

export function isSame(a: Version, b: Version): boolean {
  const sameContent = a?.hash ? a.hash === b?.hash : a?.size === b?.size && a?.modified === b?.modified;
  return sameContent && a?.mode === b?.mode;
}
