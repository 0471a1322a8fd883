import { homedir } from "node:os";
import { delimiter, isAbsolute, join, relative } from "node:path";
import { realPath } from "../files.ts";

/** Variables that no command gets: keys, Farhand's settings, npm's leftovers, and those that change what a line means. */
const WITHHELD =
  /_API_KEY$|^ANTHROPIC_AUTH_TOKEN$|^FARHAND_(?!HOME$)|^npm_|^(CDPATH|BASH_ENV|BASHOPTS|SHELLOPTS|POSIXLY_CORRECT|RIPGREP_CONFIG_PATH)$|^BASH_FUNC_/;

/** Settings for a command that has nobody to page, edit or answer for it. */
const UNATTENDED = {
  TERM: "dumb",
  PAGER: "cat",
  GIT_PAGER: "cat",
  SYSTEMD_PAGER: "cat",
  EDITOR: "false",
  VISUAL: "false",
  GIT_TERMINAL_PROMPT: "0",
  GIT_OPTIONAL_LOCKS: "0",
  DEBIAN_FRONTEND: "noninteractive",
};

export const SYSTEM_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/** The folders of PATH, without those that mean something only in this directory or under `npm run`. */
export function ownPath(): string[] {
  const folders = process.env.PATH?.split(delimiter) ?? SYSTEM_PATH;
  // npm puts its own folders first, and this one last among them.
  const own = folders.slice(folders.findLastIndex((folder) => folder.endsWith("/node-gyp-bin")) + 1);
  return [...new Set(own.filter((folder) => isAbsolute(folder)))];
}

/**
 * Where commands are looked up. A service's PATH lacks what a `login` adds, so those folders go before the system's.
 * What was put ahead of the system's for this very process, such as a virtual environment, stays first.
 */
export function commandPath(login: readonly string[] = []): string[] {
  const own = ownPath();
  const system = own.findIndex((folder) => SYSTEM_PATH.includes(folder));
  const ahead = system < 0 ? own : own.slice(0, system);
  // A profile adds these only if they exist at the time.
  const personal = [join(homedir(), ".local/bin"), join(homedir(), "bin")];
  return [...new Set([...ahead, ...login, ...own, ...personal, ...SYSTEM_PATH])];
}

/** What a command runs with. `secrets` names further variables to withhold, and PATH is `path` less what is under `excludedRoots`. */
export function commandEnvironment(
  { secrets, path, excludedRoots }: Record<"secrets" | "path" | "excludedRoots", readonly string[]>,
  env = process.env,
): NodeJS.ProcessEnv {
  const kept = Object.entries(env).filter(([name]) => !WITHHELD.test(name) && !secrets.includes(name));
  const isSafe = (folder: string) =>
    SYSTEM_PATH.includes(folder) ||
    excludedRoots.every((root) => relative(root, realPath(folder)).startsWith("../"));
  const PATH = path.filter(isSafe).join(delimiter);
  return { ...Object.fromEntries(kept), ...UNATTENDED, PATH };
}

/** Variables that describe the terminal that the daemon was started from. */
const OF_ANOTHER_TERMINAL =
  /^(TMUX(_PANE)?|STY|WINDOW(ID)?|TERMCAP|COLUMNS|LINES|SHLVL|SSH_TTY|GPG_TTY|TERM_\w+|VTE_VERSION|KITTY_\w+)$/;

/** A command's environment, changed for a person at a keyboard: their own pager and editor are back. */
export function interactiveEnvironment(environment: NodeJS.ProcessEnv, env = process.env): NodeJS.ProcessEnv {
  const kept = Object.entries(environment)
    .map(([name, value]) => [name, name in UNATTENDED ? env[name] : value] as const)
    .filter(([name, value]) => value !== undefined && !OF_ANOTHER_TERMINAL.test(name));
  return {
    // A service often has no locale, and a shell without one mangles all but ASCII.
    LANG: process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8",
    ...Object.fromEntries(kept),
    TERM: "xterm-256color",
    COLORTERM: "truecolor",
  };
}

const NEEDED =
  /^(PATH|PWD|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|(HTTPS?|NO)_PROXY|(https?|no)_proxy|SSL_CERT_\w+|CURL_CA_BUNDLE|NODE_EXTRA_CA_CERTS)$/;

/** Keeps only the variables that a sandboxed command needs. Any other may hold a secret, and nobody approved the command. */
export function confinedEnvironment(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(Object.entries(environment).filter(([name]) => NEEDED.test(name))),
    ...UNATTENDED,
    // Python would write its cache beside each module that it reads.
    PYTHONDONTWRITEBYTECODE: "1",
  };
}
