import { execFile } from "node:child_process";
import { delimiter } from "node:path";
import { promisify } from "node:util";
import { errorCode } from "../files.ts";
import { SYSTEM_PATH } from "./environment.ts";

/** Each check goes into the system's log, so it is not repeated for each turn. */
const FRESH_MS = 60 * 60 * 1000;
const TIMEOUT_MS = 2_000;
const MAX_LISTED_LENGTH = 500;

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
    if (free.length > 0) return `sudo works only for: ${free.join(", ").slice(0, MAX_LISTED_LENGTH)}`;
  } catch (error) {
    if (errorCode(error) === "ENOENT") return "sudo is not installed.";
  }
  return "sudo does not work here: it would need a password, or is not allowed.";
}
