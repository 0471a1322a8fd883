import { gatewayModel } from "../models/gateway.ts";
import type { Model } from "../models/model.ts";
import { providerModel } from "../models/provider.ts";
import { HUB_PROVIDER, splitModel } from "../platform/config.ts";
import { FarhandError } from "../protocol/errors.ts";
import { usualBaseUrl } from "../protocol/presets.ts";
import type { ThisMachine } from "./machine.ts";

/** The model that config.yaml names, or else the hub's default. */
export function chooseModel(machine: ThisMachine): Model {
  const config = machine.config();
  const { provider: name, model } = splitModel(config.model ?? `${HUB_PROVIDER}/`);
  const provider = name === HUB_PROVIDER ? undefined : config.providers[name];
  if (!provider) return hubModel(machine, model || undefined);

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

function hubModel(machine: ThisMachine, name: string | undefined): Model {
  const credentials = machine.credentials();
  if (credentials?.machine) {
    return gatewayModel({ hubUrl: credentials.hub, credential: credentials.machine.credential, name });
  }
  throw new FarhandError(
    "config",
    `${machine.hostname()} has no model. Set one in ${machine.paths.config}, or use a hub's with "farhand login".`,
  );
}
