import { execFile } from "node:child_process";
import { closeSync, constants, existsSync, fstatSync, openSync, readFileSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { realPath } from "../../platform/files.ts";
import { SYSTEM_PATH } from "../../platform/processes/environment.ts";

/** The most configs that one judgement has git parse, which bounds a command that names many or keeps changing one. */
const MAX_CONFIGS = 16;
const MAX_CONFIG_BYTES = 1_000_000;
const GIT_MS = 2_000;

/** Keys that say where a repository came from and how it is laid out. Many others name a program to run. */
const TAME_KEY =
  /^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol)|remote\..+\.(url|pushurl|fetch|tagopt)|branch\..+|user\.(name|email)|(pull|push|init|color|gc)\..+|extensions\.objectformat)$/;

/**
 * Finds out, for one judgement, which git repositories are tame: nothing in them can make git run a program.
 * Only git can parse its config, and `decide()` can't wait for it. So a config counts as unsafe until `parseNew()` has
 * seen it. Verdicts are kept by a config's text and every look reads the disk afresh, so no edit can slip past.
 */
export class Repositories {
  private readonly verdicts = new Map<string, boolean>();
  private readonly unparsed = new Set<string>();

  /** Whether `tameTop` has met a config that it had no verdict on. */
  get hasNew(): boolean {
    return this.unparsed.size > 0 && this.verdicts.size < MAX_CONFIGS;
  }

  /** The top of the repository around a directory, if it is known to be tame. */
  tameTop(directory: string): string | undefined {
    try {
      for (let top = realPath(directory); ; top = dirname(top)) {
        if (existsSync(join(top, ".git"))) return this.isTame(top) ? top : undefined;
        // Git takes any folder with the right files for a bare repository, and an agent can write those.
        if (top === "/" || existsSync(join(top, "HEAD"))) return undefined;
      }
    } catch {
      // A repository that can't be read is not known to be tame.
      return undefined;
    }
  }

  async parseNew(): Promise<void> {
    for (const config of this.unparsed) this.verdicts.set(config, await hasOnlyTameKeys(config));
    this.unparsed.clear();
  }

  private isTame(top: string): boolean {
    const git = join(top, ".git");
    const elsewhere = [".git/commondir", ".git/hooks/post-index-change", ".gitmodules"];
    if (!statSync(git).isDirectory() || elsewhere.some((name) => existsSync(join(top, name)))) return false;
    const config = readConfig(join(git, "config"));
    if (config === undefined) return false;
    if (!this.verdicts.has(config)) this.unparsed.add(config);
    return this.verdicts.get(config) ?? false;
  }
}

/** A config's bytes, as Latin-1. Undefined: it is too large, or is something like a pipe, which would block the read. */
function readConfig(path: string): string | undefined {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(file);
    return stats.isFile() && stats.size <= MAX_CONFIG_BYTES ? readFileSync(file, "latin1") : undefined;
  } finally {
    closeSync(file);
  }
}

/** False also if git is missing, fails or takes too long. */
function hasOnlyTameKeys(config: string): Promise<boolean> {
  const options = { cwd: "/", env: { PATH: SYSTEM_PATH.join(delimiter) }, timeout: GIT_MS };
  return new Promise((resolve) => {
    const git = execFile("git", ["config", "--file", "-", "--list", "--name-only"], options, (error, keys) =>
      resolve(!error && keys.split("\n").every((key) => key === "" || TAME_KEY.test(key))),
    );
    git.stdin?.on("error", () => resolve(false)).end(config, "latin1");
  });
}
