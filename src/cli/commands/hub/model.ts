import { existsSync } from "node:fs";
import { type Command, Option } from "commander";
import { FarhandError, messageOf, parse } from "../../../base/errors.ts";
import { VariableName } from "../../../config/config.ts";
import { farhandPaths } from "../../../config/paths.ts";
import type { ActorContext } from "../../../hub/auth/audit.ts";
import type { Catalogue } from "../../../hub/gateway/catalogue.ts";
import { type Endpoint, ModelError } from "../../../models/model.ts";
import { usualBaseUrl } from "../../../models/presets.ts";
import { formatCredits, type Prices, parseCredits } from "../../../protocol/credits.ts";
import { ModelName } from "../../../protocol/http.ts";
import { fillHeaders, PROVIDER_TYPES, type ProviderType, parseHeaders } from "../../../protocol/model.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { httpUrl, oneOf, tokens } from "../../parsing/values.ts";
import { print, printJson, printTable, remark, warnIfPlain } from "../../process/output.ts";
import { manageHub, setUpHub, shellBacking } from "./database.ts";
import { refuseRootsFile } from "./whereabouts.ts";

/** Ollama has to load a model before it can say how large its context is. */
const LOADING_MS = 120_000;

interface ModelOptions {
  agent?: boolean;
  /** INPUT/CACHED/OUTPUT, and perhaps /WRITE. */
  prices?: string;
  context?: number | "auto";
  maxOutput?: number | "auto";
}

interface AddOptions extends ModelOptions {
  type: ProviderType;
  baseUrl?: URL;
  model: string;
  apiKeyEnv?: string;
  header?: string[];
  trial: boolean;
}

export function modelCommand(model: Command): void {
  model.description("Manage the models that the hub lends to machines");
  const prices = () =>
    new Option("--prices <input/cached/output[/write]>", "credits for a million tokens of each");
  const context = () =>
    new Option("--context <tokens>", "how many tokens it takes, or auto").argParser(tokens);
  const maxOutput = () =>
    new Option("--max-output <tokens>", "how many a reply may have, or auto").argParser(tokens);
  model
    .command("add <name>")
    .description("Add a model, or replace the one of that name")
    .requiredOption("--type <type>", PROVIDER_TYPES.join(", "), oneOf(PROVIDER_TYPES))
    .option("--base-url <url>", "the provider's API (default: its usual one, or a local Ollama)", httpUrl)
    .requiredOption("--model <id>", "the provider's id for the model")
    .option("--api-key-env <variable>", "the environment variable that holds the provider's key")
    .option(
      "--header <name: value>",
      "a header for every request; may be repeated",
      (line, earlier: string[] = []) => [...earlier, line],
    )
    .option("--agent", "mark it for agent execution")
    .option("--no-trial", "do not first ask an agent's model for a tool call")
    .addOption(context())
    .addOption(maxOutput())
    .addOption(prices())
    .addHelpText("after", examples("hub model add qwen --type openai-compatible --model qwen3 --agent"))
    .action(add);
  model
    .command("set <name>")
    .description("Change a model's mark, limits or prices")
    .option("--agent", "mark it for agent execution")
    .option("--no-agent", "take the mark away")
    .option("--default", "for machines with no model of their own")
    .addOption(context())
    .addOption(maxOutput())
    .addOption(prices())
    .addHelpText("after", examples("hub model set sonnet --prices 3/0.3/15 --default"))
    .action(set);
  model.command("list").description("List the models").option("--json", "print JSON").action(list);
  model.command("remove <name>").description("Remove a model").action(remove);
}

async function add(
  given: string,
  { type, baseUrl, model, apiKeyEnv, agent = false, ...options }: AddOptions,
) {
  const { recordChange } = await import("../../../hub/auth/audit.ts");
  const { checkContext, limitsOf } = await import("../../../models/model-info.ts");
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
  // Only a server of one's own can have too small a context. If it is not running yet, its first call checks.
  if (type === "openai-compatible") {
    const found = await limitsOf(endpoint, AbortSignal.timeout(LOADING_MS)).catch(() => undefined);
    checkContext(found?.context);
  }
  const keyIsElsewhere = keyVariable && !apiKey;
  if (agent && options.trial && !keyIsElsewhere) await tryOut(endpoint);
  return withModels(async (models, context) => {
    await models.save({ ...endpoint, name, keyVariable, agent, prices });
    await recordChange(context, "model.save", name, {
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
  }, setUpHub);
}

/** Throws if the model can't work. A server that is down or busy only gets a warning, since it may be started later. */
async function tryOut(endpoint: Endpoint): Promise<void> {
  const { providerModel } = await import("../../../models/provider.ts");
  const { tryModel } = await import("../../../daemon/engines/model-trial.ts");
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

async function set(name: string, options: ModelOptions & { default?: true }) {
  const { recordChange } = await import("../../../hub/auth/audit.ts");
  const change = {
    agent: options.agent,
    default: options.default,
    prices: pricesIn(options.prices),
    ...limitsIn(options),
  };
  return withModels(async (models, context) => {
    await models.update(name, change);
    await recordChange(context, "model.update", name, change);
    print(`Saved hub/${name}.`);
  });
}

function list({ json }: { json?: boolean }) {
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

async function remove(name: string) {
  const { recordChange } = await import("../../../hub/auth/audit.ts");
  return withModels(async (models, context) => {
    await models.remove(name);
    await recordChange(context, "model.remove", name);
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

function limitsIn({ context, maxOutput }: ModelOptions) {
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

async function withModels(
  work: (models: Catalogue, context: ActorContext) => Promise<void>,
  open = manageHub,
) {
  const { Catalogue } = await import("../../../hub/gateway/catalogue.ts");
  const { requireSameSecret } = await import("../../../hub/roster.ts");
  const { openVault } = await import("../../../hub/store/vault.ts");
  const shared = Boolean(shellBacking().database);
  return open(async (context) => {
    const paths = farhandPaths();
    if (!process.env.FARHAND_SECRET && !shared && !existsSync(paths.hubSecret))
      refuseRootsFile(paths.hubSecret);
    const vault = openVault(paths, { shared });
    if (shared) await requireSameSecret(context.db, vault);
    await work(new Catalogue(context.db, vault), context);
  });
}
