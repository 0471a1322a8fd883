import { homedir } from "node:os";
import { delimiter, join } from "node:path";

/** Keys, Farhand's own settings, and what `npm start` leaves behind. */
const WITHHELD = /_API_KEY$|^ANTHROPIC_AUTH_TOKEN$|^FARHAND_(?!HOME$)|^npm_/;

/** Nobody is there to page, edit or answer. */
const UNATTENDED = {
  TERM: "dumb",
  PAGER: "cat",
  GIT_PAGER: "cat",
  SYSTEMD_PAGER: "cat",
  EDITOR: "false",
  VISUAL: "false",
  GIT_TERMINAL_PROMPT: "0",
  DEBIAN_FRONTEND: "noninteractive",
};

/** What a command runs with. `secrets` names further variables to withhold. */
export function commandEnvironment(secrets: readonly string[], env = process.env): NodeJS.ProcessEnv {
  const kept = Object.entries(env).filter(([name]) => !WITHHELD.test(name) && !secrets.includes(name));
  // A service manager's PATH lacks what a login would have added.
  const usual = [join(homedir(), ".local/bin"), join(homedir(), "bin"), "/usr/local/sbin", "/usr/local/bin"];
  const path = [...(env.PATH?.split(delimiter) ?? []), ...usual, "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
  return { ...Object.fromEntries(kept), ...UNATTENDED, PATH: [...new Set(path)].join(delimiter) };
}
