import { FarhandError, parse } from "../base/errors.ts";
import { HUB_PROVIDER, ModelReference, type Provider, splitModel } from "../config/config.ts";
import { gatewayModel } from "../models/gateway.ts";
import type { Endpoint, Model } from "../models/model.ts";
import { usualBaseUrl } from "../models/presets.ts";
import { providerModel } from "../models/providers/provider.ts";
import { fillHeaders } from "../protocol/provider-headers.ts";
import type { ThisMachine } from "./machine.ts";
import type { Message } from "./sessions/turn-queue.ts";

/** The model that the session has chosen, or else the one that config.yaml names, or else the hub's default. */
export function chooseModel(machine: ThisMachine, chosen: string | null, reach?: Message["reach"]): Model {
  const config = machine.config();
  const { provider: name, model } = splitModel(chosen ?? config.model ?? `${HUB_PROVIDER}/`);
  if (name === HUB_PROVIDER) return hubModel(machine, model || undefined, reach);
  const provider = Object.hasOwn(config.providers, name) ? config.providers[name] : undefined;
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
  return providerModel(endpoint, provider.stall_timeout);
}

/** One model of a provider in config.yaml. `secret` gives an environment variable's value, or throws. */
export function endpointOf(
  provider: Provider,
  model: string,
  secret: (variable: string) => string,
): Endpoint {
  const { type, base_url = usualBaseUrl(type), api_key_env, headers } = provider;
  return {
    type,
    baseUrl: base_url,
    apiKey: api_key_env && secret(api_key_env),
    headers: headers && fillHeaders(headers, secret),
    model,
    ...limitsSetFor(provider, model),
  };
}

function limitsSetFor(
  { limits, ...forAll }: Provider,
  model: string,
): Pick<Endpoint, "context" | "maxOutput"> {
  const { context, max_output } = { ...forAll, ...limits[model] };
  return { context, maxOutput: max_output };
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

function hubModel(machine: ThisMachine, name: string | undefined, reach: Message["reach"]): Model {
  const credentials = machine.credentials();
  if (credentials?.machine) {
    const grant = reach && "grant" in reach ? reach.grant : undefined;
    return gatewayModel({ hubUrl: credentials.hub, credential: credentials.machine.credential, name, grant });
  }
  // A machine that is not enrolled has no link, so the turn is its own user's.
  const key = reach && "key" in reach ? reach.key : credentials?.logins[credentials.workspace]?.key;
  if (credentials && key)
    return gatewayModel({ hubUrl: credentials.hub, credential: key, personal: true, name });
  throw new FarhandError(
    "config",
    `${machine.hostname()} has no model. Set one in ${machine.paths.config}, or use a hub's with "farhand login".`,
  );
}

/** The context that config.yaml sets for a model. Undefined: the model will say. */
export function contextTokens(machine: ThisMachine, chosen: string | null): number | undefined {
  const config = machine.config();
  const { provider: name, model } = splitModel(chosen ?? config.model ?? "/");
  const provider = Object.hasOwn(config.providers, name) ? config.providers[name] : undefined;
  return provider && limitsSetFor(provider, model).context;
}
