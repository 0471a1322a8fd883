import { existsSync } from "node:fs";
import type { Command } from "commander";
import { FarhandError, messageOf, parse } from "../../../base/errors.ts";
import { VariableName } from "../../../config/config.ts";
import { farhandPaths } from "../../../config/paths.ts";
import type { ActorContext } from "../../../hub/auth/audit.ts";
import type { Catalogue, Change } from "../../../hub/gateway/catalogue.ts";
import { type Endpoint, ModelError } from "../../../models/model.ts";
import { usualBaseUrl } from "../../../models/presets.ts";
import { formatCredits, parseCredits } from "../../../protocol/credits.ts";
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
  type?: ProviderType;
  baseUrl?: URL;
  model?: string;
  apiKeyEnv?: string;
  header?: string[];
  trial: boolean;
  agent?: boolean;
  default?: true;
  /** INPUT/CACHED/OUTPUT, and perhaps /WRITE. */
  prices?: string;
  context?: number | "auto";
  maxOutput?: number | "auto";
}

export function modelCommand(model: Command): void {
  model.description("Manage the models that the hub lends to machines");
  withSettings(model.command("add <name>"))
    .description("Add a model, or change the one of that name")
    .requiredOption("--type <type>", PROVIDER_TYPES.join(", "), oneOf(PROVIDER_TYPES))
    .requiredOption("--model <id>", "the provider's id for the model")
    .addHelpText("after", examples("hub model add qwen --type openai-compatible --model qwen3 --agent"))
    .action(add);
  withSettings(model.command("set <name>"))
    .description("Change a model's address, key, mark, limits or prices")
    .option("--model <id>", "the provider's id for the model")
    .option("--default", "for machines with no model of their own")
    .addHelpText("after", examples("hub model set sonnet --prices 3/0.3/15 --default"))
    .action(set);
  model.command("list").description("List the models").option("--json", "print JSON").action(list);
  model.command("remove <name>").description("Remove a model").action(remove);
}

function withSettings(command: Command): Command {
  return command
    .option("--base-url <url>", "the provider's API (at first: its usual one, or a local Ollama)", httpUrl)
    .option("--api-key-env <variable>", "the environment variable that holds the provider's key")
    .option(
      "--header <name: value>",
      "a header for every request; may be repeated",
      (line, earlier: string[] = []) => [...earlier, line],
    )
    .option("--agent", "mark it for agent execution")
    .option("--no-agent", "take the mark away")
    .option("--no-trial", "do not first ask an agent's model for a tool call")
    .option("--context <tokens>", "how many tokens it takes, or auto", tokens)
    .option("--max-output <tokens>", "how many a reply may have, or auto", tokens)
    .option("--prices <input/cached/output[/write]>", "credits for a million tokens of each");
}

function add(given: string, options: ModelOptions & { type: ProviderType }) {
  const name = parse(ModelName, given, "The model's name");
  const change = changeIn(options);
  return withModels(async (models, context) => {
    const stored = async () => (await models.list()).find((model) => model.name === name);
    if ((await stored())?.type !== options.type) change.base_url ??= usualBaseUrl(options.type);
    await save(models, name, change, options);
    await record(context, "model.save", name, change);
    const saved = await stored();
    print(`Saved hub/${name}${saved?.default ? ", the default for agents" : ""}.`);
    if (!saved?.agent) remark(`Agents can't use it until "farhand hub model set ${name} --agent".`);
  }, setUpHub);
}

function set(name: string, options: ModelOptions) {
  const change = changeIn(options);
  return withModels(async (models, context) => {
    await save(models, name, change, options);
    await record(context, "model.update", name, change);
    print(`Saved hub/${name}.`);
  });
}

function changeIn({ type, baseUrl, model, agent, ...options }: ModelOptions): Change {
  const api_key_env = parse(VariableName.optional(), options.apiKeyEnv, "--api-key-env");
  return {
    type,
    base_url: baseUrl?.href,
    model,
    api_key_env,
    api_key: api_key_env && process.env[api_key_env]?.trim(),
    headers: headersIn(options.header ?? []),
    agent,
    default: options.default,
    prices: pricesIn(options.prices),
    ...limitsIn(options),
  };
}

async function save(models: Catalogue, name: string, change: Change, { trial }: ModelOptions): Promise<void> {
  const { changesEndpoint } = await import("../../../hub/gateway/catalogue.ts");
  const { checkContext, limitsOf } = await import("../../../models/model-info.ts");
  if (!changesEndpoint(change)) return models.save(name, change);
  const hadKey = (await models.list()).some((model) => model.name === name && model.has_key);
  await models.save(name, change, async (model) => {
    const { apiKey, missingVariable } = model;
    if (change.api_key_env || change.headers) warnIfPlain(new URL(model.baseUrl));
    if (hadKey && !apiKey && !missingVariable)
      remark("The stored key is not sent to a new address. If it needs one, add --api-key-env.", "yellow");
    // Only a server of one's own can have too small a context. If it is not running yet, its first call checks.
    if (model.type === "openai-compatible") {
      const found = await limitsOf(model, AbortSignal.timeout(LOADING_MS)).catch(() => undefined);
      checkContext(found?.context);
    }
    if (missingVariable)
      remark(`${missingVariable} is not set here, so the hub must be started with it.`, "yellow");
    else if (model.agent && trial) await tryOut(model);
  });
}

async function record(context: ActorContext, action: string, name: string, change: Change): Promise<void> {
  const { recordChange } = await import("../../../hub/auth/audit.ts");
  const { describeChange } = await import("../../../hub/gateway/catalogue.ts");
  await recordChange(context, action, name, describeChange(change));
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

function pricesIn(text: string | undefined): Change["prices"] {
  if (text === undefined) return undefined;
  const parts = text.split("/");
  if (parts.length !== 3 && parts.length !== 4)
    throw new FarhandError(
      "invalid",
      "Give --prices as INPUT/CACHED/OUTPUT, such as 3/0.3/15. A fourth is the price of cache writes.",
    );
  const [input = 0, cached_input = 0, output = 0, cache_write = null] = parts.map(parseCredits);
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
