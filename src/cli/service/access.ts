import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../config/config.ts";
import { canAccess, isMissing, whyUnusable } from "../../platform/access.ts";
import { readText } from "../../platform/files.ts";
import { accountName } from "../../platform/system.ts";
import { LOG_GROUPS } from "./accounts.ts";

/** Deep enough for /var/log/journal/MACHINE/system.journal. */
const LOG_DEPTH = 3;

/** Says where the limits offer callers more than this account can do. */
export function accessWarnings({ roots, read_roots }: Config["remote"]): string[] {
  const account = accountName();
  const ofRoot = (root: string) => {
    if (isMissing(root)) return `${root} does not exist.`;
    const readOnly = `The account ${account} can't write in ${root}, so callers can only read there.`;
    return whyUnusable(root) ?? (canAccess(root, "write") ? [] : readOnly);
  };
  const ofReadRoot = (root: string) => {
    if (isMissing(root)) return `${root} does not exist.`;
    const groups = missingLogGroups(root);
    if (groups.length === 0)
      return canAccess(root, "read") ? [] : `The account ${account} can't read ${root}.`;
    const fix = `Run "sudo usermod -aG ${groups.join(",")} ${account}", and restart the daemon.`;
    return `The account ${account} can't read all the logs in ${root}. ${fix}`;
  };
  return [...roots.flatMap(ofRoot), ...read_roots.flatMap(ofReadRoot)];
}

/** The groups for readers of logs that would open files under this folder. */
function missingLogGroups(folder: string): string[] {
  const owners = new Set(closedGroupsIn(folder, LOG_DEPTH));
  return (readText("/etc/group") ?? "").split("\n").flatMap((line) => {
    const [name = "", , id] = line.split(":");
    return LOG_GROUPS.includes(name) && owners.has(Number(id)) ? name : [];
  });
}

function closedGroupsIn(path: string, depth: number): number[] {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found || found.isSymbolicLink()) return [];
  if (!canAccess(path, found.isDirectory() ? "list" : "read")) return found.mode & 0o040 ? [found.gid] : [];
  if (!found.isDirectory() || depth === 0) return [];
  return readdirSync(path).flatMap((name) => closedGroupsIn(join(path, name), depth - 1));
}
