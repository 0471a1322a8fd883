import { homedir } from "node:os";
import { join } from "node:path";

// Where systemd's unit files go, and how values are written in them.

export function unitFolder(system: boolean): string {
  const config = process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
  return system ? "/etc/systemd/system" : join(config, "systemd/user");
}

export function commandLine(command: string[]): string {
  // systemd refuses a quote or a backslash in the program's own path, and treats a $ there differently.
  const words = /["'\\$]/.test(command[0] ?? "") ? ["/bin/sh", "-c", 'exec "$0" "$@"', ...command] : command;
  return words.map(quoteWord).join(" ");
}

/** One word of a command line. */
export function quoteWord(word: string): string {
  return quote(word.replaceAll("$", () => "$$"));
}

export function environmentLines(environment: Record<string, string>): string[] {
  return Object.entries(environment).map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`);
}

/** A path that is a setting's whole value takes no quotes. */
export function barePath(path: string): string {
  return path.replaceAll("%", "%%");
}

function quote(text: string): string {
  return `"${barePath(text.replace(/["\\]/g, "\\$&"))}"`;
}
