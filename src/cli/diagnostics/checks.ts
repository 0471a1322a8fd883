import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { isKind } from "../../base/errors.ts";
import { hubAccess } from "../../client/node/hub-access.ts";
import { HUB_PROVIDER, type Provider } from "../../config/config.ts";
import { ownLayout } from "../../config/installation.ts";
import { farhandPaths } from "../../config/paths.ts";
import { tryModel } from "../../daemon/engines/model-trial.ts";
import { chooseModel, endpointOf, findProvider } from "../../daemon/engines/models.ts";
import { type ThisMachine, thisMachine, whyUnconfined } from "../../daemon/machine/machine.ts";
import type { Model } from "../../models/model.ts";
import { listModels } from "../../models/model-info.ts";
import { providerModel } from "../../models/provider.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import { realPath } from "../../platform/files.ts";
import { directoryRefusal } from "../../policy/limits.ts";
import { PERMISSION_TITLES } from "../../protocol/http.ts";
import { USUAL_CONTEXT } from "../../protocol/model.ts";
import { linkStatus } from "../connections/daemon.ts";
import { callHubWithKey } from "../connections/hub.ts";
import { keyWarnings, serviceVariables } from "../service/environment-file.ts";
import { launchd } from "../service/launchd.ts";
import { systemd } from "../service/systemd.ts";
import { checkFiles } from "./files.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";

const PATIENCE_MS = 10_000;
const MAX_SKEW_SECONDS = 60;

const CHECKS = {
  config: checkConfig,
  hub: checkHub,
  clock: checkClock,
  model: checkModel,
  sandbox: checkSandbox,
  path: checkPath,
  service: checkService,
};

/** Runs every check of "farhand doctor". One that throws has failed. */
export async function runChecks() {
  const paths = farhandPaths();
  const files = checkFiles(paths).map((finding) => ({ check: "files", ...finding }));
  const machine = await thisMachine(paths).catch((error) =>
    files.some(({ status }) => status === "fail") ? undefined : Promise.reject(error),
  );
  // The other checks need the machine's identity.
  if (!machine) return files;
  const others = await Promise.all(
    Object.entries(CHECKS).map(async ([check, run]): Promise<Finding & { check: string }> => {
      try {
        return { check, ...(await run(machine)) };
      } catch (error) {
        const fix = isKind(error, "config") ? "Correct that file." : "Mend that, and run this again.";
        return { check, ...fail(error, fix) };
      }
    }),
  );
  // A damaged file is reported once, and not by each check that stumbles on it.
  return [...others.filter((other) => !files.some(({ message }) => message === other.message)), ...files];
}

function checkConfig(machine: ThisMachine): Finding {
  const policy = machine.policy();
  const { enabled, roots } = policy.remote;
  if (policy.loadError) return fail(policy.loadError, "Correct that line. Until then no work is taken.");
  const enable = 'Run "farhand remote enable --root DIR".';
  if (!enabled) {
    return machine.credentials()?.machine
      ? warn("This machine is enrolled, and takes no remote work.", enable)
      : ok("The settings and the rules are valid.");
  }
  if (roots.length === 0) return fail("Remote work is on, and remote.roots is empty.", enable);
  const missing = roots.find((root) => !existsSync(root));
  if (missing)
    return fail(`The root ${missing} does not exist.`, `Make it, or take it out of ${machine.paths.config}.`);
  const untrusted = roots.find((root) => directoryRefusal(root, "owner", policy));
  return untrusted
    ? warn(
        `The root ${untrusted} is not trusted, so no chat can start there.`,
        `Run "farhand trust ${untrusted}".`,
      )
    : ok(`Remote callers can work in ${roots.join(", ")}.`);
}

function checkSandbox(machine: ThisMachine): Finding {
  const why = whyUnconfined(machine);
  if (!why) return ok("It works.");
  const { sandbox } = machine.config();
  // Where the cause is known, a second sentence has the step that mends it.
  const [, cause = why, step = "It needs Linux 5.14 or later on x64 or arm64, with Landlock"] =
    /^(.*?)\. ([A-Z].*)$/.exec(why) ?? [];
  const fix = sandbox === "off" ? `Set "sandbox: auto" in ${machine.paths.config}.` : `${step}.`;
  return sandbox === "require"
    ? fail(`No command will run: ${cause}.`, fix)
    : warn(`Commands are not confined: ${cause}.`, fix);
}

function checkPath(): Finding {
  const found = process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, "farhand"))
    .find(existsSync);
  const command = ownLayout()?.command;
  const install = command
    ? `Add ${dirname(command)} to PATH.`
    : 'Run "npm install -g ." in the checkout, and add the bin folder of "npm prefix -g" to PATH.';
  if (!found) return warn("farhand is not on PATH.", install);
  return [process.argv[1], command].some((own) => own && realPath(own) === realPath(found))
    ? ok(`farhand is ${found}.`)
    : warn(`PATH leads to ${found}, which is another copy than this one.`, `Remove that one. ${install}`);
}

async function checkService({ paths, credentials }: ThisMachine): Promise<Finding> {
  const managers = process.platform === "darwin" ? [launchd()] : [systemd(false), systemd(true)];
  const manager = managers.find(({ file }) => existsSync(file));
  const { daemon, linked, link, build } = await linkStatus(paths);
  const enrolled = credentials()?.machine !== undefined;
  if (daemon && build !== OWN_BUILD)
    return (enrolled && !linked ? fail : warn)(
      "The daemon that is running is of another build than this one.",
      manager ? 'Restart it with "farhand service install".' : 'Stop it, and run "farhand daemon".',
    );
  if (daemon && enrolled && !linked)
    return fail(link, 'The daemon\'s log says more: "farhand service logs".');
  if (!manager) {
    if (!enrolled) return ok('None is needed: "farhand chat" starts a daemon by itself.');
    const install = 'Run "farhand service install".';
    return daemon
      ? warn("A daemon is linked, and nothing starts it again after a reboot.", install)
      : fail("No daemon is running, so this machine is offline.", install);
  }
  const { running, state } = manager.state();
  if (!running)
    return fail(
      `The service is ${state}.`,
      'See "farhand service logs", and run "farhand service install" again.',
    );
  const [fix] = [...keyWarnings(paths), manager.advice() ?? []].flat();
  return fix ? warn("It runs, and its set-up is not complete.", fix) : ok(`It runs, from ${manager.file}.`);
}

async function checkHub({ credentials }: ThisMachine): Promise<Finding> {
  const hub = credentials()?.hub;
  if (!hub)
    return warn(
      "This machine knows no hub.",
      'Run "farhand login URL", or "farhand up" for a hub of your own.',
    );
  const unreachable = "Check that the hub runs, and that this machine can reach its address.";
  try {
    const access = hubAccess({ key: process.env.FARHAND_API_KEY });
    // On a server nobody is signed in.
    if (!access)
      return (await probe(hub))?.ok ? ok(`${hub} answers.`) : fail(`${hub} does not answer.`, unreachable);
    const account = await callHubWithKey(access, "session.get", {}, AbortSignal.timeout(PATIENCE_MS));
    const { user, workspace } = account;
    if (!account.hub.agents)
      return fail("Agents are switched off on the hub.", 'Run "farhand hub set agents on" there.');
    return user.permissions.includes("run")
      ? ok(`Signed in to ${hub} as ${user.name}, in the workspace ${workspace.name}.`)
      : fail(`${user.name} lacks "${PERMISSION_TITLES.run}".`, "An admin can give it under Admin → People.");
  } catch (error) {
    return fail(error, isKind(error, "auth") ? `Run "farhand login ${hub}".` : unreachable);
  }
}

async function checkClock({ credentials }: ThisMachine): Promise<Finding> {
  const hub = credentials()?.hub;
  if (!hub) return ok("There is no hub to compare it with.");
  const date = (await probe(hub))?.headers.get("date");
  if (!date) return warn("The hub did not say what time it is.", "Mend the hub first.");
  const skew = Math.round((Date.now() - Date.parse(date)) / 1000);
  if (Math.abs(skew) <= MAX_SKEW_SECONDS) return ok("It agrees with the hub's.");
  return warn(
    `It is ${Math.abs(skew)} s ${skew > 0 ? "ahead of" : "behind"} the hub's, so times in chats and logs will mislead.`,
    'Switch on time synchronisation on both, as with "timedatectl set-ntp true".',
  );
}

function probe(hub: string): Promise<Response | undefined> {
  const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) } as const;
  return fetch(new URL("healthz", hub), options).catch(() => undefined);
}

/** Has the machine's model make a tool call, as the hub's form does. That costs two short calls. */
function checkModel(machine: ThisMachine): Promise<Finding> {
  const { name, model, provider } = findProvider(machine.config());
  return provider ? checkOwnModel(machine, name, provider, model) : checkHubModel(machine, model);
}

async function checkOwnModel({ paths }: ThisMachine, name: string, provider: Provider, model: string) {
  let missing: string | undefined;
  const endpoint = endpointOf(provider, model, (variable) => {
    const value = process.env[variable] || serviceVariables(paths)[variable];
    if (!value) missing ??= variable;
    return value ?? "";
  });
  if (missing)
    return fail(`${missing} is not set.`, `Export it, or add ${missing}=… to ${paths.serviceEnvironment}.`);

  // Azure and some gateways have no list, and the trial reports a server that is down.
  const offered = await listModels(endpoint, AbortSignal.timeout(PATIENCE_MS)).catch(() => undefined);
  const misnamed =
    offered && !offered.some((id) => id === model || id === `${model}:latest`)
      ? `Check its name in ${paths.config}. Listed: ${offered.slice(0, 10).join(", ") || "none"}.`
      : undefined;
  try {
    const works = await trial(`${name}/${model}`, providerModel(endpoint, provider.stall_timeout));
    return misnamed ? warn(`${works} But ${name} does not list it.`, misnamed) : ok(works);
  } catch (error) {
    return fail(error, misnamed ?? `Check ${name}'s server, and its settings in ${paths.config}.`);
  }
}

async function checkHubModel(machine: ThisMachine, name: string): Promise<Finding> {
  const fix = `Set a model in ${machine.paths.config}, or have an admin see to the hub's under Admin → Models.`;
  let model: Model;
  try {
    model = chooseModel(machine, null);
  } catch (error) {
    if (!isKind(error, "config")) throw error;
    return warn("This machine has no model, so only typed commands run here.", fix);
  }
  const title = name ? `${HUB_PROVIDER}/${name}` : "The hub's default";
  return trial(title, model).then(ok, (error) => fail(error, fix));
}

async function trial(title: string, model: Model): Promise<string> {
  const context = await tryModel(model, new AbortController().signal);
  const size = (context ?? USUAL_CONTEXT).toLocaleString("en");
  return `${title} made a tool call. Its context is ${context ? "" : "not known, and taken to be "}${size} tokens.`;
}
