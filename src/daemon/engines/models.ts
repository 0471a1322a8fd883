import { FarhandError, parse } from "../../base/errors.ts";
import { type Config, HUB_PROVIDER, ModelReference, type Provider, splitModel } from "../../config/config.ts";
import { gatewayModel } from "../../models/gateway.ts";
import type { Endpoint, Model } from "../../models/model.ts";
import { usualBaseUrl } from "../../models/presets.ts";
import { providerModel } from "../../models/provider.ts";
import { fillHeaders } from "../../protocol/model.ts";
import type { Delegation } from "../auth/principal.ts";
import type { ThisMachine } from "../machine/machine.ts";
import type { Turn } from "./engine.ts";

/** The model, context size and effort for a turn's next call. Whoever began the turn pays for it, whoever has joined. */
export function modelChoiceFor({ machine, session, message }: Turn) {
  const { model, effort } = session.log.summary();
  return { ...resolveModel(machine, model, message.principal.delegation), effort: effort ?? undefined };
}

/** The model that a session has chosen, or else the one that config.yaml names, or else the hub's default. */
export function chooseModel(machine: ThisMachine, chosen: string | null): Model {
  return resolveModel(machine, chosen).model;
}

/** Splits the chosen model, or else the usual one, and finds its provider in config.yaml. The hub has no entry there. */
export function findProvider({ model: usual, providers }: Config, chosen: string | null = null) {
  const { provider: name, model } = splitModel(chosen ?? usual ?? `${HUB_PROVIDER}/`);
  return { name, model, provider: Object.hasOwn(providers, name) ? providers[name] : undefined };
}

/** `contextTokens` is what config.yaml sets for the model. Absent: the model will say. */
function resolveModel(machine: ThisMachine, chosen: string | null, delegation?: Delegation) {
  const { name, model, provider } = findProvider(machine.config(), chosen);
  if (name === HUB_PROVIDER) return { model: hubModel(machine, model || undefined, delegation) };
  if (!provider)
    throw new FarhandError("config", `${machine.hostname()} has no provider "${name}" in its config.yaml.`);

  const endpoint = endpointOf(provider, model, (variable) => {
    const value = process.env[variable];
    if (value) return value;
    throw new FarhandError(
      "config",
      `The provider "${name}" on ${machine.hostname()} needs ${variable}, which is not set in the daemon's environment.`,
    );
  });
  return { model: providerModel(endpoint, provider.stall_timeout), contextTokens: endpoint.context };
}

/** One model of a provider in config.yaml. `secret` gives an environment variable's value, or throws. */
export function endpointOf(
  provider: Provider,
  model: string,
  secret: (variable: string) => string,
): Endpoint {
  const { type, base_url = usualBaseUrl(type), api_key_env, headers, limits } = provider;
  const { context, max_output } = { ...provider, ...limits[model] };
  return {
    type,
    baseUrl: base_url,
    apiKey: api_key_env && secret(api_key_env),
    headers: headers && fillHeaders(headers, secret),
    model,
    context,
    maxOutput: max_output,
  };
}

/** Throws unless the caller may switch a session to this model. Only approvers may spend the machine's own keys. */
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

function hubModel(machine: ThisMachine, name: string | undefined, delegation?: Delegation): Model {
  const credentials = machine.credentials();
  if (credentials?.machine) {
    const grant = delegation?.grant;
    return gatewayModel({ hubUrl: credentials.hub, credential: credentials.machine.credential, name, grant });
  }
  // A machine that is not enrolled has no link, so the turn is its own user's.
  const key = delegation?.key ?? credentials?.logins[credentials.workspace]?.key;
  if (credentials && key)
    return gatewayModel({ hubUrl: credentials.hub, credential: key, personal: true, name });
  throw new FarhandError(
    "config",
    `${machine.hostname()} has no model. Set one in ${machine.paths.config}, or use a hub's with "farhand login".`,
  );
}
