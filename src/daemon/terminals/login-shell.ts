import { existsSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { basename, isAbsolute, join } from "node:path";
import { makeParentFolder, readText } from "../../platform/files.ts";
import { interactiveEnvironment } from "../../platform/processes/environment.ts";
import { accountName } from "../../platform/system.ts";
import { INTEGRATION } from "./integration.ts";

/** How to start the account's shell with its integration, whose files are kept in `folder`. */
export function loginShell(environment: NodeJS.ProcessEnv, folder: string) {
  const program = [environment.SHELL, accountShell(), "/bin/bash"].find(isShell) ?? "/bin/sh";
  const user = accountName();
  const env: NodeJS.ProcessEnv = {
    USER: user,
    LOGNAME: user,
    ...interactiveEnvironment(environment),
    SHELL: program,
  };
  switch (basename(program)) {
    case "bash":
      return { program, env, args: ["--rcfile", install(join(folder, "bashrc"), INTEGRATION.bash), "-i"] };
    case "zsh": {
      install(join(folder, ".zshenv"), INTEGRATION.zsh);
      const own = env.ZDOTDIR === undefined ? {} : { __farhand_zdotdir: env.ZDOTDIR };
      return { program, env: { ...env, ...own, ZDOTDIR: folder }, args: ["-l"] };
    }
    case "fish":
      return { program, env, args: ["-l", "--init-command", INTEGRATION.fish] };
    default:
      return { program, env, args: ["-l"] };
  }
}

/** A service's account often has one that only turns people away. */
function isShell(path: string | undefined): boolean {
  return !!path && isAbsolute(path) && existsSync(path) && !["nologin", "false"].includes(basename(path));
}

function accountShell(): string | undefined {
  try {
    return userInfo().shell ?? undefined;
  } catch {
    // A container can run under an id that has no entry in /etc/passwd.
    return undefined;
  }
}

/** An unchanged file is left alone, since another shell may be reading it. */
function install(path: string, text: string): string {
  makeParentFolder(path);
  if (readText(path) !== text) writeFileSync(path, text, { mode: 0o600 });
  return path;
}
