import { linkSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod";
import { FarhandError, messageOf } from "../protocol/errors.ts";

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

export function makeParentFolder(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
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
    throw new FarhandError("config", `Could not read ${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** Reads a file that Farhand wrote. Gives `undefined` if there is none. */
export function readJson<T>(path: string, schema: z.ZodType<T>): T | undefined {
  const text = readText(path);
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch (error) {
    const reason = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new FarhandError("config", `${path} is damaged. Restore or remove it. ${reason}`, { cause: error });
  }
}

/** Replaces a file whole, readable by its owner alone. */
export function writeJson(path: string, value: unknown): void {
  renameSync(stage(path, value), path);
}

/** Reads a file, making it first if need be. Processes that race all get the same content. */
export function readOrCreateJson<T>(path: string, schema: z.ZodType<T>, create: () => T): T {
  const existing = readJson(path, schema);
  if (existing !== undefined) return existing;
  const staged = stage(path, create());
  try {
    linkSync(staged, path);
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  } finally {
    rmSync(staged);
  }
  return readOrCreateJson(path, schema, create);
}

function stage(path: string, value: unknown): string {
  makeParentFolder(path);
  const staged = `${path}.${process.pid}.tmp`;
  writeFileSync(staged, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  return staged;
}
