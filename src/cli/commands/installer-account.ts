import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { FarhandError, isKind } from "../../base/errors.ts";
import { limitsRemoteWork, readConfig } from "../../config/config.ts";
import { readCredentials } from "../../config/credentials.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { endKeepers } from "../../daemon/processes/keepers.ts";
import { accountName } from "../../platform/system.ts";
import { isUnder } from "../../policy/paths.ts";
import { ENROLMENT_KEY_PREFIX } from "../../protocol/http.ts";
import { linkStatus } from "../connections/daemon.ts";
import { callHubWithKey } from "../connections/hub.ts";
import { type EnrolOptions, NO_KEY } from "../install/set-up.ts";
import { oneLine, print, remark } from "../process/output.ts";
import { accessWarnings } from "../service/access.ts";
import { login, logout } from "./login.ts";
import { enableRemote } from "./remote.ts";

// The steps of the install line, and of the uninstall, that run in the daemon's own account.

const LOGS = "/var/log";
const ANSWER_MS = 15_000;

/** Where the install line has remote callers work. It is apart from the home, whose start-up files run by themselves. */
function workDirectory(): string {
  return join(homedir(), "farhand-work");
}

export async function enrolAndEnable(options: EnrolOptions): Promise<void> {
  const paths = farhandPaths();
  await enrol(paths, options);
  const isSet = limitsRemoteWork(paths.config);
  if (!isSet) {
    mkdirSync(workDirectory(), { recursive: true, mode: 0o750 });
    enableRemote(paths, { root: [workDirectory()], read: [LOGS], scope: "system", auditCopy: true });
  }
  const { remote } = readConfig(paths.config);
  print(
    isSet
      ? `Kept the limits in ${paths.config}${remote.enabled ? "" : ", which take no remote work"}.`
      : `Callers work in ${workDirectory()}, read ${LOGS}, and can look at the rest. Anything private, or a change elsewhere, needs an approver. The hub keeps a masked copy of the audit log.`,
  );
  if (remote.enabled && !remote.audit_copy)
    remark('The hub keeps no copy of the audit log. "farhand remote enable --audit-copy" switches that on.');
  for (const warning of accessWarnings(remote)) remark(warning, "yellow");
}

/** A key that works once is spent by the second run of a line, which then keeps the enrolment that the first one made. */
async function enrol(paths: Paths, { hub, key, name, label }: EnrolOptions): Promise<void> {
  try {
    if (key === "") throw new FarhandError("auth", NO_KEY);
    // An API key must not stay on a server as its person's login.
    const machineOnly = !key.trim().startsWith(ENROLMENT_KEY_PREFIX);
    await login(new URL(hub), { key, name, label, machineOnly, enrol: true });
  } catch (error) {
    const hostname = isKind(error, "auth") && (await enrolledName(paths, hub));
    if (!hostname) throw error;
    print(oneLine(`This machine is enrolled already, as ${hostname}.`));
    if (label || (name !== undefined && name !== hostname))
      remark(
        "Its name and labels stay as they are, since changing them takes a key that is in force.",
        "yellow",
      );
  }
}

/** Undefined: this hub does not accept the machine. */
async function enrolledName(paths: Paths, hub: string): Promise<string | undefined> {
  const saved = readCredentials(paths);
  if (saved?.hub !== hub || !saved.machine) return undefined;
  const { credential: key, hostname } = saved.machine;
  return callHubWithKey({ hub, key }, "auditHead", {}, AbortSignal.timeout(ANSWER_MS)).then(
    () => hostname,
    (error) => (isKind(error, "auth") ? undefined : Promise.reject(error)),
  );
}

/** Signs out and removes the account's files. A hub's data, and whatever else shares a folder, stays. */
export async function forgetMachine(): Promise<void> {
  const paths = farhandPaths();
  if ((await linkStatus(paths)).daemon)
    throw new FarhandError("conflict", "A daemon that was started by hand is running. Stop it first.");
  await endKeepers(paths.keepers);
  const hostname = readCredentials(paths)?.machine?.hostname;
  if (existsSync(paths.credentials)) await logout();
  // If the hub could not be told, that has been said, and is no reason to stop.
  process.exitCode = 0;

  const { folders, ...files } = paths;
  const ownFiles = Object.values(files).filter((path) => !isUnder(path, dirname(paths.hubDatabase)));
  for (const path of [...ownFiles, dirname(paths.sessions)]) rmSync(path, { recursive: true, force: true });
  for (const folder of [...folders.toReversed(), workDirectory()].filter(existsSync)) {
    if (readdirSync(folder).length === 0) rmdirSync(folder);
    else if (folder === workDirectory()) remark(`${folder} is not empty, so it stays with its account.`);
  }
  print(`Removed the settings and chats of the account ${accountName()}.`);
  if (hostname)
    remark(`The hub lists it as offline, with its chats, until "farhand connect remove ${hostname}".`);
}
