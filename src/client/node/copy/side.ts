import { type BigIntStats, lstatSync, type Stats } from "node:fs";
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { type ErrorKind, type Failure, FarhandError, messageOf, toFailure } from "../../../base/errors.ts";
import { errorCode, realPath } from "../../../platform/files.ts";

/** One end of a copy: the computer of the person who asks for it, or a machine, which judges each path. */
export interface Side {
  /** Makes a path that the person gave absolute. */
  resolve(given: string): string;
  /** Gives where an absolute path really leads, or throws if that may not be touched. */
  admit(action: "read" | "list" | "write", path: string): string;
  /** Whether the person may learn what kind of thing is at a path. */
  mayLook(path: string): boolean;
  /** A path as a message names it. */
  label(path: string): string;
}

const KINDS: Record<string, ErrorKind> = {
  ENOENT: "not_found",
  ENOTDIR: "not_found",
  EACCES: "denied",
  EPERM: "denied",
  EROFS: "denied",
  ENOSPC: "disk_full",
  EFBIG: "too_large",
};

/** Why a file is left out. It is given its path by `failureAt`. */
export class Obstacle extends FarhandError {}

/** Words what went wrong with one path. A refusal by the machine's rules is worded already. */
export function failureAt(side: Side, action: "read" | "write", path: string, error: unknown): Failure {
  if (error instanceof FarhandError && !(error instanceof Obstacle)) return toFailure(error);
  const { kind, message } = error instanceof Obstacle ? error : systemFailure(error);
  return { kind, message: `Could not ${action} ${side.label(path)}: ${message}` };
}

function systemFailure(error: unknown): Failure {
  const { errno } = Object(error);
  // Node has no name for a quota that is used up.
  if (errno === -constants.errno.EDQUOT) return { kind: "disk_full", message: "the disk quota is used up." };
  const kind = KINDS[errorCode(error) ?? ""] ?? "invalid";
  const reason = (errno < 0 && getSystemErrorMap().get(errno)?.[1]) || messageOf(error);
  return { kind, message: `${reason}.` };
}

export function isDirectory(real: string): boolean {
  try {
    return lstatSync(real).isDirectory();
  } catch {
    // The reason comes out when it is opened, which is only after it has been judged.
    return false;
  }
}

/** Throws unless this is an ordinary file. */
export function requireFile(found: Stats | BigIntStats): void {
  if (found.isFile()) return;
  if (found.isSymbolicLink()) throw linkObstacle();
  const what = found.isDirectory()
    ? "a folder"
    : found.isFIFO()
      ? "a FIFO"
      : found.isSocket()
        ? "a socket"
        : "a device";
  throw new Obstacle("invalid", `it is ${what}, not an ordinary file.`);
}

/** Throws if a path that was judged as real leads through a link, which may have been put there since. */
export function requireNoLink(path: string): void {
  if (realPath(path) !== path) throw linkObstacle();
}

export function linkObstacle(): Obstacle {
  return new Obstacle(
    "invalid",
    "it is reached by a symbolic link, which a copy follows only if you name it.",
  );
}
