import {
  accessSync,
  chmodSync,
  constants,
  readdirSync,
  renameSync,
  rmdirSync,
  type Stats,
  statSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { FarhandError } from "../base/errors.ts";
import { shellWord } from "../base/quoting.ts";

const RESTORE = "Restore it from a backup, or move it away";

/** What to do about a file that can't be used, by its name. */
const STEPS: Record<string, string> = {
  "credentials.json": `${RESTORE} and run "farhand login URL".`,
  "trusted.json": `${RESTORE} and run "farhand trust DIR" for each directory.`,
  "password.json": `${RESTORE} and run "farhand connect password set".`,
  "machine.json": `${RESTORE}. This is then a new machine: enrol it with "farhand login URL --name NEW-NAME".`,
  "mask-key.json": `${RESTORE}. An agent must then read again any secret that it had seen masked.`,
  "prompt-history.json": `${RESTORE} to begin a new history.`,
  "turns.json": `${RESTORE}. /undo then forgets that chat's earlier turns.`,
  "secret.json": `${RESTORE} and enter the providers' keys and the single sign-on secret again.`,
  "sessions.db":
    "Stop the daemon, and move sessions.db* to another folder. Then restore it from a backup, or start with no chats. Those begun through a hub can still be read there.",
  "hub.db":
    'Stop the hub, and run "farhand hub restore FOLDER" on a backup. With no backup, move hub.db* to another folder, and set up a new hub.',
};

/** One of Farhand's files can't be used. `state` follows its path in a sentence, and `step` says what to do. */
export class Damage extends FarhandError {
  readonly step: string;

  constructor(
    readonly path: string,
    readonly state: string,
    options: { step?: string; cause?: unknown } = {},
  ) {
    const step = options.step ?? STEPS[basename(path)] ?? `${RESTORE}.`;
    super("config", `${path} ${state}. ${step}`, { cause: options.cause });
    this.step = step;
  }
}

/** What is wanted of a path. */
const USES = {
  read: constants.R_OK,
  write: constants.R_OK | constants.W_OK,
  folder: constants.R_OK | constants.W_OK | constants.X_OK,
};
type Use = keyof typeof USES;

/** What keeps this account from using a path: the wrong kind of thing is there, or it lacks the rights. */
export function obstacleAt(path: string, use: Use): Damage | undefined {
  let found: Stats | undefined;
  try {
    found = statSync(path);
  } catch (error) {
    // What is missing can be made, if its folder allows.
    const isMissing = Object(error).code === "ENOENT";
    return isMissing && use === "read" ? undefined : obstacleAt(dirname(path), "folder");
  }
  if (!fits(found, use))
    return new Damage(path, use === "folder" ? "is not a folder" : "is a folder, and should be a file");
  if (permits(path, use)) return undefined;
  const quoted = shellWord(path);
  if (!isOwn(found)) {
    const step = `Run Farhand as that account, or take it back with "sudo chown -R ${process.geteuid?.()} ${quoted}".`;
    return new Damage(path, `belongs to another account (uid ${found.uid})`, { step });
  }
  const ownersRights = found.mode >> 6;
  if ((ownersRights & USES[use]) !== USES[use])
    return new Damage(path, "has a mode that shuts its owner out", { step: `Run "chmod u+rwX ${quoted}".` });
  return new Damage(path, "is closed by the system", { step: "See whether its disk is mounted read-only." });
}

/** Makes a path usable again for what can be made afresh. Whatever has to give way is moved aside, and not deleted. */
export function clearWay(path: string, use: "write" | "folder"): void {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found || (fits(found, use) && permits(path, use))) return;
  if (isOwn(found)) chmodSync(path, found.isDirectory() ? 0o700 : found.mode | 0o600);
  if (isOwn(found) && fits(found, use)) return;
  if (found.isDirectory() && permits(path, "read") && readdirSync(path).length === 0) rmdirSync(path);
  else renameSync(path, `${path}.set-aside-${Date.now()}`);
}

/** Whether another account has a file here that this one can't write. */
export function isAnothersFile(path: string): boolean {
  const found = statSync(path, { throwIfNoEntry: false });
  return found?.isFile() === true && !isOwn(found) && !permits(path, "write");
}

function fits(found: Stats, use: Use): boolean {
  return found.isDirectory() === (use === "folder");
}

function isOwn({ uid }: Stats): boolean {
  return uid === process.geteuid?.();
}

function permits(path: string, use: Use): boolean {
  try {
    accessSync(path, USES[use]);
    return true;
  } catch {
    return false;
  }
}
