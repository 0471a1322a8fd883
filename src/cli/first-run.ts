import { FarhandError } from "../base/errors.ts";
import { limitsRemoteWork, readConfig } from "../config/config.ts";
import { readCredentials, writeCredentials } from "../config/credentials.ts";
import type { Paths } from "../config/paths.ts";
import { findCredential, hashSecret, issueCredential } from "../hub/auth/credentials.ts";
import { addMember, findWorkspace, type Member, memberNamed } from "../hub/auth/users.ts";
import type { Hub } from "../hub/hub.ts";
import { readSetting, writeSetting } from "../hub/store/settings.ts";
import { accountName } from "../platform/system.ts";
import { signIn } from "./commands/login.ts";
import { enableRemote } from "./commands/remote.ts";

const WORKSPACE = "default";

/**
 * Signs this machine in to the hub beside it. Only the first run switches anything on,
 * so that what a person has switched off since stays off.
 */
export async function pairWithOwnHub(
  { db, site }: Hub,
  paths: Paths,
): Promise<{ admin: Member; firstRun: boolean }> {
  const saved = readCredentials(paths);
  if (saved && !(await findWorkspace(db, saved.workspace))) {
    throw new FarhandError(
      "conflict",
      `This machine is signed in to another hub, ${saved.hub}. Run "farhand daemon" to use that one, ` +
        'or "farhand logout" to leave it.',
    );
  }

  const known = await readSetting(db, "first_admin");
  const admin = known
    ? await memberNamed(db, known, WORKSPACE)
    : await addMember(db, { name: accountName(), workspace: WORKSPACE, admin: true, permissions: ["run"] });
  if (!known) {
    const { roots } = readConfig(paths.config).remote;
    // Limits that someone has written stay as they are.
    const scope = limitsRemoteWork(paths.config) ? undefined : "system";
    enableRemote(paths, { root: [process.cwd(), ...roots], scope });
    await writeSetting(db, "agents", "on");
    await writeSetting(db, "first_admin", admin.user.name);
  }

  // The port may differ from the last run's.
  if (saved) writeCredentials(paths, { ...saved, hub: site.localUrl });
  if (!saved?.machine || !(await findCredential(db, hashSecret(saved.machine.credential)))) {
    const key = await issueCredential(db, {
      kind: "api",
      name: "farhand up",
      user: admin.user.id,
      workspace: admin.workspace.id,
    });
    await signIn(paths, site.localUrl, { key, enrol: true });
  }
  return { admin, firstRun: !known };
}
