import {
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod";
import { FarhandError, messageOf } from "../base/errors.ts";
import { clearWay, Damage, obstacleAt } from "./damage.ts";

/** As many symlinks as Linux follows in one path. */
const MAX_LINKS = 40;

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

export function makeParentFolder(path: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  } catch (error) {
    throw obstacleAt(dirname(path), "folder") ?? error;
  }
}

/** Reads UTF-8, or the UTF-16 that a byte order mark announces. Gives `undefined` if there is no such file. */
export function readText(path: string): string | undefined {
  const bytes = readBytes(path);
  return bytes && legacyHookDecode(bytes);
}

/** Gives `undefined` if there is no such file. */
export function readBytes(path: string): Buffer | undefined {
  try {
    // Most settings files are missing, and a failed read costs far more than a look.
    return statSync(path, { throwIfNoEntry: false }) && readFileSync(path);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw (
      obstacleAt(path, "read") ??
      new FarhandError("config", `Could not read ${path}: ${messageOf(error)}`, { cause: error })
    );
  }
}

/** Reads a file that Farhand wrote. Gives `undefined` if there is none. */
export function readJson<T>(path: string, schema: z.ZodType<T>): T | undefined {
  const text = readText(path);
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch (cause) {
    // JSON's own message is left out, since it quotes the file, which may hold a key.
    const [issue] = cause instanceof z.ZodError ? cause.issues : [];
    const why = issue ? `${issue.path.join(".") || "its content"} is not valid` : "it is not whole JSON";
    throw new Damage(path, text?.trim() ? `is damaged: ${why}` : "is empty", { cause });
  }
}

/** Replaces a file whole, readable by its owner alone. */
export function writeJson(path: string, value: unknown): void {
  const staged = writeBeside(path, value);
  try {
    renameSync(staged, path);
  } catch (error) {
    rmSync(staged);
    throw obstacleAt(path, "write") ?? error;
  }
}

/** Reads a file that Farhand can do without. One that can't be used counts as missing. */
export function readCache<T>(path: string, schema: z.ZodType<T>): T | undefined {
  try {
    return readJson(path, schema);
  } catch {
    return undefined;
  }
}

/** Replaces such a file, whatever has become of it. */
export function writeCache(path: string, value: unknown): void {
  clearWay(path, "write");
  writeJson(path, value);
}

/** Reads a file, making it first if need be. Processes that race all get the same content. */
export function readOrCreateJson<T>(path: string, schema: z.ZodType<T>, create: () => T): T {
  const existing = readJson(path, schema);
  if (existing !== undefined) return existing;
  moveUnlessThere(writeBeside(path, create()), path);
  // Only a link to nothing is there for `link`, and missing for a read.
  const made = readJson(path, schema);
  if (made === undefined) throw new Damage(path, "is a link that leads nowhere");
  return made;
}

/** Gives a new file its name in one step. If another process was first, its file stays. */
export function moveUnlessThere(staged: string, path: string): void {
  try {
    linkSync(staged, path);
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  } finally {
    rmSync(staged);
  }
}

function writeBeside(path: string, value: unknown): string {
  makeParentFolder(path);
  const staged = `${path}.${process.pid}.tmp`;
  try {
    writeFileSync(staged, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
    return staged;
  } catch (error) {
    throw obstacleAt(dirname(path), "folder") ?? error;
  }
}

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
    const found = existing === behind.length ? linkAt(`/${[...behind, segment].join("/")}`) : undefined;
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

function linkAt(path: string): { target?: string } | undefined {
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

/** The paths of a folder's entries. One that is gone has none. */
export async function pathsIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(unlessGone);
  return names?.map((name) => join(folder, name)) ?? [];
}

/** For a `catch`, where a file may be removed at any moment. */
export function unlessGone(error: unknown): undefined {
  if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ENOTDIR") throw error;
}
