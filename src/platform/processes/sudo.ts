import { execFile, execFileSync } from "node:child_process";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { promisify } from "node:util";
import { errorCode, readText } from "../files.ts";
import { SYSTEM_PATH } from "./environment.ts";

/** Each check goes into the system's log, so it is not repeated for each turn. */
const FRESH_MS = 60 * 60 * 1000;
const TIMEOUT_MS = 2_000;
const MAX_LISTED_LENGTH = 500;

const WITH_PASSWORD =
  "Run it plainly, with no -n or -S: an approver is then asked for the password in a masked prompt, and you never see it.";

/** Tells `farhand askpass` which command it serves, as "SESSION CALL". */
export const CALL_VARIABLE = "FARHAND_CALL";

let known: { sentence: Promise<string>; at: number } | undefined;

/** Whether this account can use sudo, in a sentence. */
export function describeSudo(): Promise<string> {
  if (!known || performance.now() - known.at > FRESH_MS) known = { sentence: look(), at: performance.now() };
  return known.sentence;
}

/** Listing one's rights is not an attempt to use them, so it raises no alarm with the admins. */
async function look(): Promise<string> {
  if (process.getuid?.() === 0) return "This is root, so sudo is not needed.";
  const env = { PATH: SYSTEM_PATH.join(delimiter), LC_ALL: "C" };
  try {
    const { stdout } = await promisify(execFile)("sudo", ["-n", "-l"], { env, timeout: TIMEOUT_MS });
    const free = [...stdout.matchAll(/NOPASSWD:\s*(.+)/g)].map(([, commands]) => commands);
    if (free.includes("ALL")) return "sudo works, with no password.";
    const listed = free.join(", ").slice(0, MAX_LISTED_LENGTH);
    if (listed)
      return `sudo needs no password for: ${listed}\nFor anything else it needs one. ${WITH_PASSWORD}`;
  } catch (error) {
    if (errorCode(error) === "ENOENT") return "sudo is not installed.";
  }
  return `sudo needs a password, if this account may use it at all. ${WITH_PASSWORD}`;
}

/** The variables that make a command's sudo ask the daemon for its password. Root's sudo never asks. */
export function askpassEnvironment(
  paths: { askpass: string; socket: string },
  { session, call }: { session: string; call: string },
): Record<string, string> {
  if (process.getuid?.() === 0) return {};
  try {
    writeAskpass(paths.askpass, paths.socket);
  } catch (error) {
    // The command may be the one that makes room, so it runs without.
    if (errorCode(error) === "ENOSPC" || errorCode(error) === "EDQUOT") return {};
    throw error;
  }
  return {
    SUDO_ASKPASS: paths.askpass,
    // With no terminal and no -A, sudo uses SUDO_ASKPASS only if DISPLAY is set. Other programs take "" for unset.
    DISPLAY: process.env.DISPLAY ?? "",
    [CALL_VARIABLE]: `${session} ${call}`,
  };
}

/** SUDO_ASKPASS takes no arguments, hence a script. It uses `exec`, so that the helper is sudo's own child. */
function writeAskpass(path: string, socket: string): void {
  const words = [process.execPath, join(import.meta.dirname, "farhand.js"), "askpass", "--", socket];
  const quoted = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  const script = `#!/bin/sh\nexec ${quoted.join(" ")} "$1"\n`;
  if (readText(path) === script) return;
  writeFileSync(`${path}.tmp`, script, { mode: 0o700 });
  renameSync(`${path}.tmp`, path);
}

/** The id of a process's parent, if that is a sudo with root's rights. A program that only has the name has none. */
export function parentSudo(pid: number): number | undefined {
  const parent = describeProcess(pid)?.parent;
  const found = parent === undefined ? undefined : describeProcess(parent);
  return found?.user === 0 && found.name.startsWith("sudo") ? parent : undefined;
}

export function isRunning(pid: number): boolean {
  return describeProcess(pid) !== undefined;
}

/** `user` is the effective one. Undefined: it has ended, or this account may not see it. */
function describeProcess(pid: number): { parent: number; user: number; name: string } | undefined {
  try {
    if (process.platform !== "linux") {
      const row = execFileSync("/bin/ps", ["-o", "ppid=,uid=,comm=", "-p", `${pid}`], { encoding: "utf8" });
      const [parent, user, program = ""] = row.trim().split(/\s+/);
      return { parent: Number(parent), user: Number(user), name: basename(program) };
    }
    const status = readFileSync(`/proc/${pid}/status`, "latin1");
    const field = (name: string) => new RegExp(`^${name}:\t(.*)`, "m").exec(status)?.[1]?.split("\t") ?? [];
    return { parent: Number(field("PPid")[0]), user: Number(field("Uid")[1]), name: field("Name").join() };
  } catch {
    // Neither way tells a process that has ended from one that is hidden.
    return undefined;
  }
}
