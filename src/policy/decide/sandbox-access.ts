import { isClosed } from "../floor.ts";
import { isBeyondRoots } from "../limits.ts";
import { isUnder, isUnderAny, KERNEL_FOLDERS, type PathAccess } from "../paths.ts";
import type { Policy, Situation } from "../types.ts";
import { decidePath, mayOpenUnnamed } from "./path.ts";
import { rulesApply } from "./verdicts.ts";

const OF_A_PROCESS = /^\/proc\/\d+\//;
/** Git gives up on a repository if it can't read these. */
const GIT_SETTINGS = [".gitconfig", ".config/git/config", ".config/git/ignore", ".config/git/attributes"];

/** Where `who`, `lsblk` and the lookup of names find the machine's state. */
const HOST_STATE = [
  "/run/systemd",
  "/run/userdb",
  "/run/udev",
  "/run/mount",
  "/run/utmp",
  "/var/log/wtmp",
  "/var/lib/sss/mc",
];

/** All that it takes to judge the files that one sandboxed command opens. */
export interface SandboxRules {
  situation: Situation;
  policy: Policy;
  /** Where installed programs and their libraries are. Commands need these, whatever the roots. */
  systemFolders: readonly string[];
  /** The files that the command's text names, each of which has passed the gate. */
  files: readonly PathAccess[];
  /** An approver allowed it. */
  approved: boolean;
  /** It may also write whatever its caller could in auto mode. */
  writesInRoots: boolean;
}

/** Judges a sandboxed command's files as it opens them, by the same rules as a tool's. Every path is real. */
export function sandboxAccess({
  situation,
  policy,
  systemFolders,
  files,
  approved,
  writesInRoots,
}: SandboxRules) {
  const tool = "execute_command";
  const everywhere: Policy = { ...policy, remote: { ...policy.remote, readRoots: ["/"] } };
  const inAuto: Policy = { ...policy, remote: { ...policy.remote, maxMode: "auto" } };
  const gitSettings = GIT_SETTINGS.map((name) => policy.disk.realPath(`${policy.home}/${name}`));
  const system = [...systemFolders, ...HOST_STATE, policy.disk.realPath("/etc/resolv.conf")];
  const ruled = rulesApply(situation, policy) ? policy.rules.guardedDirectories() : [];
  const given = { files, approved, vouched: true };
  const at = (kind: PathAccess["kind"], path: string): PathAccess => ({ kind, path, named: path });

  return {
    mayList(path: string): boolean {
      const access = { ...at("read", path), names: true };
      const inSystem = isUnderAny(path, [...system, ...KERNEL_FOLDERS]);
      // A closed folder can be what fills the disk, and its names and sizes are no secret.
      if (isClosed(access, policy) && !isUnder(path, situation.ownFiles))
        return policy.remote.scope === "system" || !isBeyondRoots(access, situation.role, policy);
      return mayOpenUnnamed(tool, access, given, situation, inSystem ? everywhere : policy);
    },

    mayRead(path: string): boolean {
      const access = at("read", path);
      const ofKernel = isUnderAny(path, KERNEL_FOLDERS) && !isUnder(path, "/dev/shm");
      const needed =
        OF_A_PROCESS.test(path) ||
        gitSettings.includes(path) ||
        ((ofKernel || isUnderAny(path, system)) && policy.disk.isPublic(path));
      // Root's own files under /proc, /sys and /dev hold the machine's memory, or are used up by being read.
      if (ofKernel && !needed) return files.some((file) => file.path === path);
      return mayOpenUnnamed(tool, access, given, situation, needed ? everywhere : policy);
    },

    mayWrite(path: string): boolean {
      if (files.some((file) => file.kind === "write" && file.path === path)) return true;
      if (!writesInRoots || !isUnderAny(path, policy.remote.roots) || isUnderAny(path, KERNEL_FOLDERS))
        return false;
      return (
        decidePath(tool, at("write", path), { ...situation, mode: "auto" }, inAuto, true).decision === "allow"
      );
    },

    mayReplace: (path: string) =>
      ![...policy.closedFolders, ...policy.program, ...ruled].some((kept) => isUnder(kept, path)),
  };
}
