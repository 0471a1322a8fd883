import { execFileSync } from "node:child_process";
import { accessSync, constants, existsSync, opendirSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { errorCode, realPath } from "../../platform/files.ts";
import { SYSTEM_PATH } from "../../platform/processes/environment.ts";
import type { Disk } from "../../policy/paths.ts";
import { LIMITS } from "../../protocol/limits.ts";

const MAX_LISTED = 10_000;

/** Keys that say where a repository came from and how it is laid out. Many others name a program to run. */
const TAME_KEY =
  /^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol)|remote\..+\.(url|pushurl|fetch|tagopt)|branch\..+|user\.(name|email)|(pull|push|init|color|gc)\..+|extensions\.objectformat)$/;

export const DISK: Disk = {
  realPath(path) {
    try {
      return realPath(path);
    } catch {
      // A name that is too long, or a loop of links: no command can open it either.
      return resolve(path);
    }
  },

  isPublic,

  canCopy(path) {
    try {
      accessSync(path, constants.R_OK);
      return statSync(path).size <= LIMITS.editedFileBytes;
    } catch (error) {
      return errorCode(error) !== "EACCES";
    }
  },

  list(directory) {
    const names: string[] = [];
    try {
      const folder = opendirSync(directory);
      for (let entry = folder.readSync(); entry && names.length <= MAX_LISTED; entry = folder.readSync())
        names.push(entry.name);
      folder.closeSync();
    } catch {
      // The shell finds no match where it can't look.
    }
    return names.length > MAX_LISTED ? undefined : names;
  },

  tameRepository(directory) {
    try {
      for (let top = realPath(directory); ; top = dirname(top)) {
        if (existsSync(join(top, ".git"))) return isTame(top) ? top : undefined;
        // Git takes any folder with the right files for a bare repository, and an agent can write those.
        if (top === "/" || existsSync(join(top, "HEAD"))) return undefined;
      }
    } catch {
      // What can't be read can't be vouched for.
      return undefined;
    }
  },
};

function isTame(top: string): boolean {
  const git = join(top, ".git");
  const elsewhere = [".git/commondir", ".git/hooks/post-index-change", ".gitmodules"];
  if (!statSync(git).isDirectory() || elsewhere.some((name) => existsSync(join(top, name)))) return false;
  const keys = execFileSync("git", ["config", "--file", join(git, "config"), "--list", "--name-only"], {
    cwd: "/",
    env: { PATH: SYSTEM_PATH.join(delimiter) },
    encoding: "utf8",
    stdio: ["ignore", "pipe", "ignore"],
    timeout: 2_000,
  });
  return keys.split("\n").every((key) => key === "" || TAME_KEY.test(key));
}

const EVERYONE = { reads: 0o044, enters: 0o011 };

/**
 * Whether every account on the machine could read what is at a real path, or learn that nothing is.
 * `entered` remembers the folders above it, for a caller that asks of many files.
 */
export function isPublic(path: string, entered = new Map<string, boolean>()): boolean {
  return allows(path, EVERYONE.reads) && isEnterable(dirname(path), entered);
}

function isEnterable(folder: string, entered: Map<string, boolean>): boolean {
  const known =
    entered.get(folder) ??
    (allows(folder, EVERYONE.enters) && (folder === "/" || isEnterable(dirname(folder), entered)));
  entered.set(folder, known);
  return known;
}

function allows(path: string, bits: number): boolean {
  // A name that isn't UTF-8 can't be given back to the system, which would then find nothing there.
  if (path.includes("\uFFFD")) return false;
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    return !found || (found.mode & bits) === bits;
  } catch {
    // What this account can't reach is not open to all.
    return false;
  }
}
