import { isUnderAny, type PathAccess } from "./paths.ts";
import type { Policy, Verdict } from "./types.ts";

// Case is ignored throughout, because some disks ignore it.
const CLOSED = [
  /\/\.(ssh|gnupg)(\/|$)/i,
  /^(\/private)?\/etc\/g?shadow-?$/i,
  // The daemon's own environment and memory hold its keys.
  /^\/proc\/[^/]+\/(task\/\d+\/)?(environ|mem)$/,
];

const BLOCK_DEVICE =
  /^\/dev\/((s|h|v|xv)d[a-z]|nvme\d|mmcblk\d|md\d|dm-\d|loop\d|nbd\d|zd\d|r?disk[\d/]|mapper\/|md\/|block\/|root$)/;

/** Whether no caller may touch a path, in any mode. A link out of a closed folder is closed too. */
export function isClosed({ path, named }: Omit<PathAccess, "kind">, { closedFolders }: Policy): boolean {
  return [path, named].some(
    (form) => CLOSED.some((pattern) => pattern.test(form)) || isUnderAnySpelling(form, closedFolders),
  );
}

/** A cache, since every file that a sandboxed command opens is compared with the same folders. */
const foldedFolders = new WeakMap<readonly string[], string[]>();

function isUnderAnySpelling(path: string, folders: readonly string[]): boolean {
  const fold = (text: string) => text.normalize().toLowerCase();
  const folded = foldedFolders.get(folders) ?? folders.map(fold);
  foldedFolders.set(folders, folded);
  return isUnderAny(fold(path), folded);
}

export function pathFloor(access: PathAccess, policy: Policy): Verdict | undefined {
  const { kind, path, named } = access;
  if (isClosed(access, policy))
    return floorDenial(policy, `${kind} ${named}`, "Keys, passwords and Farhand's own files are closed");
  if (kind === "write" && isUnderAnySpelling(path, policy.program)) {
    return floorDenial(policy, `write ${named}`, "Farhand's own program is closed");
  }
  if (kind === "write" && (BLOCK_DEVICE.test(path) || BLOCK_DEVICE.test(named))) {
    return floorDenial(policy, `write to the block device ${named}`);
  }
  return undefined;
}

export function floorDenial({ hostname }: Policy, action: string, why = "That is closed"): Verdict {
  return {
    decision: "deny",
    source: "floor",
    reason: `${hostname} refused to ${action}. ${why} to every caller, in every mode.`,
  };
}
