import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { basename, delimiter, isAbsolute } from "node:path";
import { accountName } from "../system.ts";
import { SYSTEM_PATH } from "./environment.ts";
import { signal } from "./tree.ts";

const TIMEOUT_MS = 5_000;

/** Start-up files can print anything, so the answer has a line of its own. bash, zsh and fish all read this alike. */
const PRINT_PATH = String.raw`printf '\nFARHAND_PATH=%s\n' "$PATH"`;
const PRINTED_PATH = /^FARHAND_PATH=(.*)\n/m;
const MAX_KEPT_OUTPUT = 64 * 1024;

/** The shell that a person gets in this account. */
export function accountShell(env: NodeJS.ProcessEnv): string {
  return [env.SHELL, listedShell(), "/bin/bash"].find(isShell) ?? "/bin/sh";
}

/** Whether a path is a real shell. A service's account often has one that only refuses logins. */
function isShell(path: string | undefined): boolean {
  return !!path && isAbsolute(path) && existsSync(path) && !["nologin", "false"].includes(basename(path));
}

function listedShell(): string | undefined {
  try {
    return userInfo().shell ?? undefined;
  } catch {
    // A container can run under an id that has no entry in /etc/passwd.
    return undefined;
  }
}

/** The folders on PATH after a login to this account. Undefined: its shell did not say in time. */
export async function readLoginPath(): Promise<string[] | undefined> {
  const [SHELL, user] = [accountShell(process.env), accountName()];
  const { LANG, XDG_CONFIG_HOME, ZDOTDIR } = process.env;
  const account = { HOME: homedir(), USER: user, LOGNAME: user, SHELL };
  const login = {
    ...account,
    LANG,
    XDG_CONFIG_HOME,
    ZDOTDIR,
    TERM: "dumb",
    PATH: SYSTEM_PATH.join(delimiter),
  };
  // Tools such as nvm set PATH only in an interactive shell. But that one may exec tmux, or wait for a person.
  const path = (await askShell(SHELL, ["-l", "-i"], login)) ?? (await askShell(SHELL, ["-l"], login));
  return path?.split(delimiter).filter((folder) => isAbsolute(folder));
}

function askShell(program: string, flags: string[], env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const shell = spawn(program, [...flags, "-c", PRINT_PATH], {
    cwd: "/",
    env,
    stdio: ["ignore", "pipe", "ignore"],
    detached: true,
  });
  return new Promise((resolve) => {
    // What a start-up file leaves in the background can hold the pipe open, so its end is not waited for.
    function finish(path?: string): void {
      clearTimeout(timer);
      shell.stdout?.destroy();
      resolve(path);
    }
    const timer = setTimeout(() => {
      if (shell.pid) signal(-shell.pid, "SIGKILL");
      finish();
    }, TIMEOUT_MS);
    let output = "";
    shell.stdout?.setEncoding("utf8").on("data", (text: string) => {
      output = output.slice(-MAX_KEPT_OUTPUT) + text;
      const path = PRINTED_PATH.exec(output)?.[1];
      if (path !== undefined) finish(path);
    });
    shell.on("error", () => finish()).on("close", () => finish());
  });
}
