import { accessSync, constants, statSync } from "node:fs";
import { errorCode } from "./files.ts";
import { accountName } from "./system.ts";

const { R_OK, W_OK, X_OK } = constants;
/** To `list` or `write` is said of a folder, and takes entering it too. */
const NEEDS = { read: R_OK, enter: X_OK, list: R_OK | X_OK, write: W_OK | X_OK };

/** Whether this account may do that with a path. False too if nothing is there. */
export function canAccess(path: string, action: keyof typeof NEEDS): boolean {
  try {
    accessSync(path, NEEDS[action]);
    return true;
  } catch {
    return false;
  }
}

/** Why this account can't work in a directory. Undefined: it can, or there is no such directory. */
export function whyUnusable(root: string): string | undefined {
  if (canAccess(root, "enter") || isMissing(root) || (canAccess(root, "read") && statSync(root).isFile()))
    return undefined;
  return `The account ${accountName()} can't open ${root}, so nobody can work there. Give it access, or choose another directory.`;
}

/** A path behind a folder that this account can't enter may well be there. */
export function isMissing(path: string): boolean {
  try {
    return !statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return errorCode(error) !== "EACCES";
  }
}
