import { parse } from "../../base/errors.ts";
import { readConfig } from "../../config/config.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { type Daemon, lockHome, startDaemon } from "../../daemon/daemon.ts";
import { signInLink } from "../../hub/auth/sign-in-link.ts";
import { agentsAreOn } from "../../hub/auth/switches.ts";
import type { Member } from "../../hub/auth/users.ts";
import type { HubModel } from "../../hub/gateway/catalogue.ts";
import { type Hub, startHub } from "../../hub/hub.ts";
import { PROVIDER_PRESETS } from "../../models/presets.ts";
import { createLog } from "../../platform/log.ts";
import { describeScope } from "../../present/events.ts";
import { paint } from "../../present/node/paint.ts";
import { HttpUrl } from "../../protocol/http.ts";
import { awaitOnDemand } from "../await-on-demand.ts";
import { pairWithOwnHub } from "../first-run.ts";
import { print } from "../output/terminal.ts";
import { loadServiceEnvironment } from "../service/environment-file.ts";
import { type ListenOptions, ownCommand, stopSignal, tryModel, WEB_FOLDER } from "../serving.ts";

export async function up(options: ListenOptions): Promise<void> {
  const paths = farhandPaths();
  await awaitOnDemand(paths, createLog("daemon"));
  const stopped = stopSignal();
  // What would stop the daemon is found before anything is switched on.
  readConfig(paths.config);
  lockHome(paths).release();

  const log = createLog("daemon");
  const secrets = loadServiceEnvironment(paths, log);
  const ambientModel = modelInEnvironment();
  const hub = await startHub({
    ...options,
    paths,
    log: createLog("hub"),
    webFolder: WEB_FOLDER,
    ambientModel,
    tryModel,
  });
  const { admin, firstRun } = await pairWithOwnHub(hub, paths);
  // The summary below says that the machine has linked.
  const daemon = await startDaemon({
    paths,
    log: { ...log, info: () => undefined },
    reapCommand: ownCommand("reap"),
    secrets: [...secrets, ...(await hub.models.keyVariables())],
  });
  await Promise.race([daemon.linked, stopped]);

  print(
    `\n${paint("bold", "Farhand is up")} at ${hub.site.localUrl}${firstRun ? "\nThis is its first run, so it made an admin and switched agents on for this directory." : ""}\n`,
  );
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

/** The first provider whose key is set. The key stays in memory. */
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
