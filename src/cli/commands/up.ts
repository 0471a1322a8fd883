import type { Command } from "commander";
import { FarhandError, parse } from "../../base/errors.ts";
import { limitsRemoteWork, readConfig } from "../../config/config.ts";
import { lostIdentity, readCredentials, writeCredentials } from "../../config/credentials.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import type { Daemon } from "../../daemon/daemon.ts";
import type { Member } from "../../hub/auth/users.ts";
import type { HubModel } from "../../hub/gateway/catalogue.ts";
import type { Hub } from "../../hub/hub.ts";
import { PROVIDER_PRESETS } from "../../models/presets.ts";
import { createLog } from "../../platform/log.ts";
import { accountName } from "../../platform/system.ts";
import { describeScope } from "../../present/events.ts";
import { paint } from "../../present/node/paint.ts";
import { HttpUrl } from "../../protocol/http.ts";
import { examples } from "../parsing/lazy-command.ts";
import { ownCommand, stopSignal } from "../process/lifetime.ts";
import { print, remark } from "../process/output.ts";
import { loadServiceEnvironment } from "../service/environment-file.ts";
import { type ListenOptions, startHubHere, withListenOptions } from "./hub.ts";
import { signIn, warnOfClash } from "./login.ts";
import { enableRemote } from "./remote.ts";

const WORKSPACE = "default";

export function upCommand(command: Command): void {
  withListenOptions(command)
    .description("Start a hub and this machine's daemon, and print a sign-in link")
    .addHelpText("after", examples("up", "up --host 0.0.0.0 --public-url https://ops.example.com"))
    .action(up);
}

async function up(options: ListenOptions): Promise<void> {
  const { lockHome, startDaemon } = await import("../../daemon/daemon.ts");
  const { takeOver } = await import("../../daemon/on-demand.ts");
  const { signInLink } = await import("../../hub/auth/sign-in.ts");
  const paths = farhandPaths();
  const log = createLog("daemon");
  // What would stop the daemon is found before anything is switched on.
  readConfig(paths.config);
  const takeover = await takeOver(paths, log);
  const stopped = stopSignal();
  (await lockHome(paths)).release();

  const secrets = loadServiceEnvironment(paths, log);
  const ambientModel = modelInEnvironment();
  const hub = await startHubHere({ ...options, log: createLog("hub"), ambientModel });
  const { admin, firstRun } = await pairWithOwnHub(hub, paths);
  // The daemon's info lines are dropped, since the summary says that the machine has linked.
  const daemon = await startDaemon({
    paths,
    log: { ...log, info: () => undefined },
    reapCommand: ownCommand("reap"),
    secrets: [...secrets, ...(await hub.models.keyVariables())],
  });
  takeover.release();
  await Promise.race([daemon.linked, stopped]);

  print(`\n${paint("bold", "Farhand is up")} at ${hub.site.localUrl}`);
  if (firstRun)
    print("This is its first run, so it made an admin and switched agents on for this directory.");
  print();
  for (const [label, text] of await summary(hub, paths, admin, ambientModel, daemon)) {
    print(`  ${paint("dim", label.padEnd(8))} ${text}`);
  }
  const link = await signInLink(hub.db, admin, hub.site.sharedUrl ?? hub.site.localUrl);
  print(`\nSign in with this link. It works once.\n\n  ${paint("cyan", link)}\n`);

  await stopped;
  await daemon.close();
  await hub.close();
}

async function summary(
  hub: Hub,
  paths: Paths,
  { user }: Member,
  ambient: HubModel | undefined,
  { unconfined }: Daemon,
) {
  const { agentsAreOn } = await import("../../hub/auth/permissions.ts");
  const { remote, model } = readConfig(paths.config);
  const hubDefault = await hub.models.defaultName();
  const fromEnvironment =
    ambient && hubDefault === ambient.name && `${ambient.model}, with ${ambient.keyVariable}`;
  const work = `works in ${remote.roots.join(", ")}, up to ${remote.max_mode} mode`;
  return [
    ["Admin", `${user.name}, who may run commands`],
    ["Agents", (await agentsAreOn(hub.db)) ? "on" : 'off; "farhand hub set agents on" switches them on'],
    ["Machine", remote.enabled ? work : 'takes no remote work; see "farhand remote enable"'],
    ["Scope", `${remote.scope}: ${describeScope(remote.scope)}`],
    ["Sandbox", unconfined ? `none: ${unconfined}` : "on; commands that only read need no approval"],
    ["Model", model || fromEnvironment || hubDefault || "none yet; the page will ask for one"],
    ["Network", hub.site.sharedUrl ?? "this machine only; --host and --public-url let others in"],
  ] as const;
}

/** A model of the first provider whose key is in the environment. The key stays in memory. */
function modelInEnvironment(): HubModel | undefined {
  for (const { name, type, baseUrl, model, keyVariable } of PROVIDER_PRESETS) {
    const apiKey = keyVariable && process.env[keyVariable]?.trim();
    if (!apiKey || !model) continue;
    // A key that was issued by a proxy must not be sent to the provider itself.
    const urlVariable = keyVariable.replace("API_KEY", "BASE_URL");
    const given = parse(HttpUrl.optional(), process.env[urlVariable] || undefined, urlVariable);
    // Anthropic's own tools leave the version out of this variable.
    const url = given && type === "anthropic" ? given.replace(/(\/v1)?\/*$/, "/v1") : given;
    return { name, type, baseUrl: url ?? baseUrl, model, apiKey, keyVariable, agent: true };
  }
  return undefined;
}

/**
 * Signs this machine in to the hub beside it. Only the first run switches anything on,
 * so that what a person has switched off since stays off.
 */
async function pairWithOwnHub(
  { db, site }: Hub,
  paths: Paths,
): Promise<{ admin: Member; firstRun: boolean }> {
  const { findCredential, hashSecret, issueCredential } = await import("../../hub/auth/credentials.ts");
  const { addMember, findWorkspace, memberNamed } = await import("../../hub/auth/users.ts");
  const { readSetting, writeSetting } = await import("../../hub/store/settings.ts");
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
  const lost = lostIdentity(paths, saved);
  if (lost) remark(`${lost.path} ${lost.state}, so it is enrolled as a new machine.`, "yellow");
  if (!saved?.machine || lost || !(await findCredential(db, hashSecret(saved.machine.credential)))) {
    const key = await issueCredential(db, {
      kind: "api",
      name: "farhand up",
      user: admin.user.id,
      workspace: admin.workspace.id,
    });
    const { machine, clash } = await signIn(paths, site.localUrl, { key, enrol: true });
    if (machine && clash) warnOfClash(machine.hostname, clash);
  }
  return { admin, firstRun: !known };
}
