import { accessSync, constants } from "node:fs";

const { R_OK, W_OK, X_OK } = constants;
/** To `list` or `write` is said of a folder, and takes entering it too. */
const NEEDS = { read: R_OK, list: R_OK | X_OK, write: W_OK | X_OK };

/** Whether this account may do that with a path. False too if nothing is there. */
export function canAccess(path: string, action: keyof typeof NEEDS): boolean {
  try {
    accessSync(path, NEEDS[action]);
    return true;
  } catch {
    return false;
  }
}
