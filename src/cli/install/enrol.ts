import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { FarhandError, isKind } from "../../base/errors.ts";
import { limitsRemoteWork, readConfig } from "../../config/config.ts";
import { readCredentials } from "../../config/credentials.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { ENROLMENT_KEY_PREFIX } from "../../protocol/http.ts";
import { login } from "../commands/login.ts";
import { enableRemote } from "../commands/remote.ts";
import { callHubWithKey } from "../connections/hub.ts";
import { oneLine, print, remark } from "../process/output.ts";
import { accessWarnings } from "../service/access.ts";

const LOGS = "/var/log";
const ANSWER_MS = 15_000;

export interface EnrolOptions {
  hub: string;
  /** Empty: none was given. */
  key: string;
  name?: string;
  label?: Record<string, string>;
}

/** Where the install line has remote callers work. It is apart from the home, whose start-up files run by themselves. */
export function workDirectory(): string {
  return join(homedir(), "farhand-work");
}

/** The install line's work in the daemon's own account. */
export async function enrolAndEnable(options: EnrolOptions): Promise<void> {
  const paths = farhandPaths();
  await enrol(paths, options);
  const isSet = limitsRemoteWork(paths.config);
  if (!isSet) {
    mkdirSync(workDirectory(), { recursive: true, mode: 0o750 });
    enableRemote(paths, { root: [workDirectory()], read: [LOGS], scope: "system" });
  }
  const { remote } = readConfig(paths.config);
  print(
    isSet
      ? `Kept the limits in ${paths.config}${remote.enabled ? "" : ", which take no remote work"}.`
      : `Callers work in ${workDirectory()}, read ${LOGS}, and can look at the rest. Anything private, or a change elsewhere, needs an approver.`,
  );
  for (const warning of accessWarnings(remote)) remark(warning, "yellow");
}

/** A key that works once is spent by the second run of a line, which then keeps the enrolment that the first one made. */
async function enrol(paths: Paths, { hub, key, name, label }: EnrolOptions): Promise<void> {
  try {
    if (key === "")
      throw new FarhandError("auth", 'Give --key KEY. "Add a machine" in the web app makes one.');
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
