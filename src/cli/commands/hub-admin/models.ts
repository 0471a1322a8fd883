import { FarhandError, messageOf, parse } from "../../../base/errors.ts";
import { VariableName } from "../../../config/config.ts";
import { farhandPaths } from "../../../config/paths.ts";
import { type Acting, recordChange } from "../../../hub/audit.ts";
import { Catalogue } from "../../../hub/gateway/catalogue.ts";
import { requireSameSecret } from "../../../hub/roster.ts";
import { openVault } from "../../../hub/store/vault.ts";
import { checkContext, limitsOf } from "../../../models/limits.ts";
import { type Endpoint, ModelError } from "../../../models/model.ts";
import { usualBaseUrl } from "../../../models/presets.ts";
import { providerModel } from "../../../models/providers/provider.ts";
import { formatCredits, type Prices, parseCredits } from "../../../protocol/credits.ts";
import { ModelName } from "../../../protocol/http.ts";
import type { ProviderType } from "../../../protocol/model.ts";
import { fillHeaders, parseHeaders } from "../../../protocol/provider-headers.ts";
import { print, printJson, printTable, remark } from "../../output/terminal.ts";
import { warnIfPlain } from "../../plain-http.ts";
import { tryModel } from "../../serving.ts";
import { atHubShell, shellBacking } from "./shell.ts";

/** Ollama has to load a model before it can say how large its context is. */
const LOADING_MS = 120_000;

interface Terms {
  agent?: boolean;
  /** INPUT/CACHED/OUTPUT, and perhaps /WRITE. */
  prices?: string;
  context?: number | "auto";
  maxOutput?: number | "auto";
}

interface AddOptions extends Terms {
  type: ProviderType;
  baseUrl?: URL;
  model: string;
  apiKeyEnv?: string;
  header?: string[];
  trial: boolean;
}

export async function add(
  given: string,
  { type, baseUrl, model, apiKeyEnv, agent = false, ...options }: AddOptions,
) {
  const name = parse(ModelName, given, "The model's name");
  const prices = pricesIn(options.prices);
  const keyVariable = parse(VariableName.optional(), apiKeyEnv, "--api-key-env");
  const apiKey = keyVariable && process.env[keyVariable]?.trim();
  const headers = headersIn(options.header ?? []);
  const limits = limitsIn(options);
  const endpoint = {
    type,
    baseUrl: baseUrl?.href ?? usualBaseUrl(type),
    model,
    apiKey,
    headers,
    context: limits.context ?? undefined,
    maxOutput: limits.max_output ?? undefined,
  };
  if (baseUrl && (keyVariable || headers)) warnIfPlain(baseUrl);
  // Only a server of one's own can have too small a context. One that is not running yet is found out by its first call.
  if (type === "openai-compatible") {
    const found = await limitsOf(endpoint, AbortSignal.timeout(LOADING_MS)).catch(() => undefined);
    checkContext(found?.context);
  }
  const keyIsElsewhere = keyVariable && !apiKey;
  if (agent && options.trial && !keyIsElsewhere) await tryOut(endpoint);
  return withModels(async (models, acting) => {
    await models.save({ ...endpoint, name, keyVariable, agent, prices });
    await recordChange(acting, "model.save", name, {
      type,
      model,
      agent,
      prices,
      ...limits,
      host: baseUrl?.host,
    });
    print(`Saved hub/${name}${(await models.defaultName()) === name ? ", the default for agents" : ""}.`);
    if (!agent) remark(`Agents can't use it until "farhand hub model set ${name} --agent".`);
    if (keyIsElsewhere)
      remark(`${keyVariable} is not set here, so the hub must be started with it.`, "yellow");
  });
}

/** Throws if the model can't work. A server that is down or busy says nothing of that, and may be started later. */
async function tryOut(endpoint: Endpoint): Promise<void> {
  remark("Asking the model for a tool call…");
  try {
    await tryModel(providerModel(endpoint), new AbortController().signal);
  } catch (error) {
    if (!(error instanceof ModelError && error.cause instanceof ModelError && error.cause.advice.retryable))
      throw new FarhandError(
        "model",
        `${messageOf(error)} Nothing was saved. To save it untried, add --no-trial.`,
      );
    remark(`${error.message} The model is untried, so run "farhand doctor" on a machine later.`, "yellow");
  }
}

export function set(name: string, options: Terms & { default?: true }) {
  const change = {
    agent: options.agent,
    default: options.default,
    prices: pricesIn(options.prices),
    ...limitsIn(options),
  };
  return withModels(async (models, acting) => {
    await models.update(name, change);
    await recordChange(acting, "model.update", name, change);
    print(`Saved hub/${name}.`);
  });
}

export function list({ json }: { json?: boolean }) {
  return withModels(async (models) => {
    const all = await models.list();
    if (json) return printJson(all);
    printTable(
      ["name", "agents", "prices", "model"],
      all.map(({ name, agent, prices, model, ...rest }) => [
        name,
        rest.default ? "default" : agent ? "yes" : "no",
        [prices.input, prices.cached_input, prices.output, prices.cache_write ?? []]
          .flat()
          .map(formatCredits)
          .join("/"),
        model,
      ]),
    );
  });
}

export function remove(name: string) {
  return withModels(async (models, acting) => {
    await models.remove(name);
    await recordChange(acting, "model.remove", name);
    print(`Removed hub/${name}.`);
  });
}

function pricesIn(text: string | undefined): Prices | undefined {
  if (text === undefined) return undefined;
  const parts = text.split("/");
  if (parts.length !== 3 && parts.length !== 4)
    throw new FarhandError(
      "invalid",
      "Give --prices as INPUT/CACHED/OUTPUT, such as 3/0.3/15. A fourth is the price of cache writes.",
    );
  const [input = 0, cached_input = 0, output = 0, cache_write] = parts.map(parseCredits);
  return { input, cached_input, output, cache_write };
}

function limitsIn({ context, maxOutput }: Terms) {
  return {
    context: context === "auto" ? null : context,
    max_output: maxOutput === "auto" ? null : maxOutput,
  };
}

function headersIn(lines: string[]) {
  const headers = parseHeaders(lines);
  return (
    headers &&
    fillHeaders(headers, (variable) => {
      const value = process.env[variable];
      if (value) return value;
      throw new FarhandError("invalid", `--header names ${variable}, which is not set.`);
    })
  );
}

function withModels(work: (models: Catalogue, acting: Acting) => Promise<void>) {
  const shared = Boolean(shellBacking().database);
  const vault = openVault(farhandPaths(), { shared });
  return atHubShell(async (acting) => {
    if (shared) await requireSameSecret(acting.db, vault);
    await work(new Catalogue(acting.db, vault), acting);
  });
}
