import { callHub } from "../../client/hub-api.ts";
import type { ThisMachine } from "../../daemon/machine.ts";
import { listModels } from "../../models/list-models.ts";
import { HUB_PROVIDER, splitModel } from "../../platform/config.ts";
import { isKind } from "../../protocol/errors.ts";
import { type Account, PERMISSION_TITLES } from "../../protocol/http.ts";
import { usualBaseUrl } from "../../protocol/presets.ts";
import { hubAccess } from "../hub-access.ts";
import { serviceVariables } from "../service/environment-file.ts";
import { type Finding, fail, ok, PATIENCE_MS, warn } from "./finding.ts";

const MAX_SKEW_SECONDS = 60;

/** Undefined: nobody is signed in here, as on a server. */
async function accountOnHub(): Promise<Account | undefined> {
  const access = hubAccess({ key: process.env.FARHAND_API_KEY });
  const headers = { authorization: `Bearer ${access?.key}` };
  return (
    access && callHub(access.hub, "session.get", {}, { headers, signal: AbortSignal.timeout(PATIENCE_MS) })
  );
}

function probe(hub: string): Promise<Response | undefined> {
  const options = { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) } as const;
  return fetch(new URL("healthz", hub), options).catch(() => undefined);
}

export async function checkHub({ credentials }: ThisMachine): Promise<Finding> {
  const hub = credentials()?.hub;
  if (!hub)
    return warn(
      "This machine knows no hub.",
      'Run "farhand login URL", or "farhand up" for a hub of your own.',
    );
  const reach = "Check that the hub runs, and that this machine can reach its address.";
  try {
    const account = await accountOnHub();
    if (!account)
      return (await probe(hub))?.ok ? ok(`${hub} answers.`) : fail(`${hub} does not answer.`, reach);
    const { user, workspace } = account;
    if (!account.hub.agents)
      return fail("Agents are switched off on the hub.", 'Run "farhand hub set agents on" there.');
    return user.permissions.includes("run")
      ? ok(`Signed in to ${hub} as ${user.name}, in the workspace ${workspace.name}.`)
      : fail(`${user.name} lacks "${PERMISSION_TITLES.run}".`, "An admin can give it under Admin → People.");
  } catch (error) {
    return fail(error, isKind(error, "auth") ? `Run "farhand login ${hub}".` : reach);
  }
}

export async function checkClock({ credentials }: ThisMachine): Promise<Finding> {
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

/** Asks the provider for its list of models, which costs nothing. */
export async function checkModel(machine: ThisMachine): Promise<Finding> {
  const { paths } = machine;
  const config = machine.config();
  const { provider: name, model } = splitModel(config.model ?? `${HUB_PROVIDER}/`);
  const provider = config.providers[name];
  if (!provider) return checkHubModel(machine, model);
  const { type, base_url = usualBaseUrl(type), api_key_env } = provider;
  const apiKey = api_key_env && (process.env[api_key_env] || serviceVariables(paths)[api_key_env]);
  if (api_key_env && !apiKey)
    return fail(
      `${api_key_env} is not set.`,
      `Export it, or add ${api_key_env}=… to ${paths.serviceEnvironment}.`,
    );
  try {
    const offered = await listModels({ type, baseUrl: base_url, apiKey }, AbortSignal.timeout(PATIENCE_MS));
    return offered.some((id) => id === model || id === `${model}:latest`)
      ? ok(`${name} offers ${model}.`)
      : warn(
          `${name} does not list ${model}.`,
          `Check its name in ${paths.config}. Listed: ${offered.slice(0, 10).join(", ") || "none"}.`,
        );
  } catch (error) {
    return fail(error, `Check that ${name} is running, and its base_url and key in ${paths.config}.`);
  }
}

async function checkHubModel({ credentials, paths }: ThisMachine, wanted: string): Promise<Finding> {
  const fix = `Set a model in ${paths.config}, or have an admin add one to the hub under Admin → Models.`;
  if (!credentials()?.machine)
    return warn("This machine has no model, so only typed commands run here.", fix);
  // Why the hub gave no account is the hub's check to report.
  const lent = (await accountOnHub().catch(() => undefined))?.hub;
  if (!lent)
    return warn(
      "It uses a model of the hub's, which only a person who is signed in can look up.",
      'Try "farhand chat -p hello".',
    );
  const model = wanted || lent.default_model;
  return model && lent.models.includes(model)
    ? ok(`The hub lends ${model}.`)
    : fail(`The hub lends agents no model${wanted && ` named ${wanted}`}.`, fix);
}
