import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pause } from "../../base/async.ts";
import { isKind } from "../../base/errors.ts";
import { SYSTEM_PATH } from "../../platform/processes/environment.ts";
import { accountName } from "../../platform/system.ts";
import { findAccount, run, tryRun } from "./definition.ts";

// What root does with the account that a system unit runs as.

/** The groups that may read /var/log and the journal. */
export const LOG_GROUPS = ["adm", "systemd-journal"];
const KILLED_MS = 500;

/** After `su`, and under cloud-init, root's PATH may lack sbin. */
function systemProgram(name: string): string {
  return SYSTEM_PATH.map((folder) => join(folder, name)).find(existsSync) ?? name;
}

export function hasAccount(account: string): boolean {
  try {
    return Boolean(findAccount(account));
  } catch (error) {
    if (isKind(error, "not_found")) return false;
    throw error;
  }
}

/** Makes an account that has no password and can read the logs. Gives the groups that it is in for that. */
export function makeAccount(account: string): string[] {
  const groups = LOG_GROUPS.filter((group) => tryRun("getent", "group", group).output);
  const shell = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
  const options = ["--system", "--user-group", "--create-home", `--shell=${shell}`, "--comment=Farhand"];
  run(
    systemProgram("useradd"),
    ...options,
    ...(groups.length > 0 ? ["--groups", groups.join()] : []),
    account,
  );
  return groups;
}

/** Removes an account and its home. What its commands left running would keep it from being removed, so that ends first. */
export async function removeAccount(account: string): Promise<void> {
  const { uid, gid } = findAccount(account);
  // To an unprivileged process, -1 means all the others of its own account.
  if (uid !== 0) spawnSync("/bin/sh", ["-c", "kill -s KILL -- -1"], { uid, gid, cwd: "/" });
  await pause(KILLED_MS);
  run(systemProgram("userdel"), "--remove", account);
}

/**
 * Runs a command as an account, in its groups and with its HOME. It gets no part of root's terminal, since it runs code
 * that the account could have planted, which could type there.
 */
export async function runAsAccount(account: string, command: string[], env: NodeJS.ProcessEnv, input = "") {
  const isOwn = account === accountName();
  const [program = "", ...args] = isOwn
    ? command
    : [systemProgram("runuser"), "-u", account, "--", ...command];
  const child = spawn(program, args, {
    cwd: "/",
    env: { ...(isOwn && process.env), ...env },
    detached: !isOwn,
  });
  child.stdin.on("error", () => undefined).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "exit"),
  ]);
  return { stdout, stderr, succeeded: code === 0 };
}

/**
 * Takes on an account's rights, and gives a function that takes root's back. Root must not change anything in an
 * account's folders as root: a link there could lead anywhere.
 */
export function actAs(account: string | undefined): () => void {
  if (account === undefined || process.geteuid?.() !== 0) return () => undefined;
  const [{ uid, gid }, ownGroup = 0] = [findAccount(account), process.getegid?.()];
  process.setegid?.(gid);
  process.seteuid?.(uid);
  return () => {
    process.seteuid?.(0);
    process.setegid?.(ownGroup);
  };
}
