import { gatewayModel } from "../models/gateway.ts";
import type { Model } from "../models/model.ts";
import { providerModel } from "../models/provider.ts";
import { HUB_PROVIDER, ModelReference, splitModel } from "../platform/config.ts";
import { FarhandError, parse } from "../protocol/errors.ts";
import { usualBaseUrl } from "../protocol/presets.ts";
import type { ThisMachine } from "./machine.ts";

/** The model that the session has chosen, or else the one that config.yaml names, or else the hub's default. */
export function chooseModel(machine: ThisMachine, chosen: string | null, grant?: string): Model {
  const config = machine.config();
  const { provider: name, model } = splitModel(chosen ?? config.model ?? `${HUB_PROVIDER}/`);
  if (name === HUB_PROVIDER) return hubModel(machine, model || undefined, grant);
  const provider = Object.hasOwn(config.providers, name) ? config.providers[name] : undefined;
  if (!provider)
    throw new FarhandError("config", `${machine.hostname()} has no provider "${name}" in its config.yaml.`);

  const { type, base_url, api_key_env, stall_timeout } = provider;
  const apiKey = api_key_env && process.env[api_key_env];
  if (api_key_env && !apiKey) {
    throw new FarhandError(
      "config",
      `The provider "${name}" on ${machine.hostname()} needs ${api_key_env}, which is not set in the daemon's environment.`,
    );
  }
  return providerModel({ type, baseUrl: base_url ?? usualBaseUrl(type), apiKey, model }, stall_timeout);
}

/** Throws unless the caller may switch a session to this model. The machine's keys are its approvers' to spend. */
export function checkModelChoice(machine: ThisMachine, reference: string, approver: boolean): void {
  const { provider } = splitModel(parse(ModelReference, reference, "The model"));
  if (!approver && provider !== HUB_PROVIDER && reference !== machine.config().model) {
    throw new FarhandError(
      "denied",
      `Only an approver of ${machine.hostname()} can choose among its own models.`,
    );
  }
  chooseModel(machine, reference);
}

/** The machine's models that a menu offers. */
export function ownModels(machine: ThisMachine, approver: boolean): string[] {
  const { model, providers } = machine.config();
  const listed = Object.entries(providers).flatMap(([name, { models }]) =>
    models.map((id) => `${name}/${id}`),
  );
  const usual = model && splitModel(model).provider !== HUB_PROVIDER ? [model] : [];
  return [...new Set([...usual, ...(approver ? listed : [])])];
}

function hubModel(machine: ThisMachine, name: string | undefined, grant: string | undefined): Model {
  const credentials = machine.credentials();
  if (credentials?.machine) {
    return gatewayModel({ hubUrl: credentials.hub, credential: credentials.machine.credential, name, grant });
  }
  throw new FarhandError(
    "config",
    `${machine.hostname()} has no model. Set one in ${machine.paths.config}, or use a hub's with "farhand login".`,
  );
}

/** Most hosted models take at least this. A smaller one needs `context` in its provider's config. */
const USUAL_CONTEXT = 128_000;

export function contextTokens(machine: ThisMachine, chosen: string | null): number {
  const { model, providers } = machine.config();
  return providers[splitModel(chosen ?? model ?? "/").provider]?.context ?? USUAL_CONTEXT;
}
