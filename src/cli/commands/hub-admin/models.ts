import { type Acting, recordChange } from "../../../hub/audit.ts";
import { Catalogue } from "../../../hub/gateway/catalogue.ts";
import { requireSameSecret } from "../../../hub/roster.ts";
import { openVault } from "../../../hub/store/vault.ts";
import { VariableName } from "../../../platform/config.ts";
import { farhandPaths } from "../../../platform/paths.ts";
import { formatCredits, type Prices, parseCredits } from "../../../protocol/credits.ts";
import { FarhandError, parse } from "../../../protocol/errors.ts";
import { ModelName } from "../../../protocol/http.ts";
import type { ProviderType } from "../../../protocol/model.ts";
import { usualBaseUrl } from "../../../protocol/presets.ts";
import { print, printJson, printTable, remark } from "../../output/terminal.ts";
import { warnIfPlain } from "../../plain-http.ts";
import { atHubShell, shellBacking } from "./shell.ts";

interface Terms {
  agent?: boolean;
  /** INPUT/CACHED/OUTPUT. */
  prices?: string;
}

interface AddOptions extends Terms {
  type: ProviderType;
  baseUrl?: URL;
  model: string;
  apiKeyEnv?: string;
}

export function add(
  given: string,
  { type, baseUrl, model, apiKeyEnv, agent = false, ...options }: AddOptions,
) {
  const name = parse(ModelName, given, "The model's name");
  const prices = pricesIn(options.prices);
  const keyVariable = parse(VariableName.optional(), apiKeyEnv, "--api-key-env");
  const apiKey = keyVariable && process.env[keyVariable]?.trim();
  if (baseUrl && keyVariable) warnIfPlain(baseUrl);
  return withModels(async (models, acting) => {
    await models.save({
      name,
      type,
      baseUrl: baseUrl?.href ?? usualBaseUrl(type),
      model,
      apiKey,
      keyVariable,
      agent,
      prices,
    });
    await recordChange(acting, "model.save", name, { type, model, agent, prices, host: baseUrl?.host });
    print(`Saved hub/${name}${(await models.defaultName()) === name ? ", the default for agents" : ""}.`);
    if (!agent) remark(`Agents can't use it until "farhand hub model set ${name} --agent".`);
    if (keyVariable && !apiKey)
      remark(`${keyVariable} is not set here, so the hub must be started with it.`, "yellow");
  });
}

export function set(name: string, options: Terms & { default?: true }) {
  const change = { ...options, prices: pricesIn(options.prices) };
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
        [prices.input, prices.cached_input, prices.output].map(formatCredits).join("/"),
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
  if (parts.length !== 3)
    throw new FarhandError("invalid", "Give --prices as INPUT/CACHED/OUTPUT, such as 3/0.3/15.");
  const [input = 0, cached_input = 0, output = 0] = parts.map(parseCredits);
  return { input, cached_input, output };
}

function withModels(work: (models: Catalogue, acting: Acting) => Promise<void>) {
  const shared = Boolean(shellBacking().database);
  const vault = openVault(farhandPaths(), { shared });
  return atHubShell(async (acting) => {
    if (shared) await requireSameSecret(acting.db, vault);
    await work(new Catalogue(acting.db, vault), acting);
  });
}
