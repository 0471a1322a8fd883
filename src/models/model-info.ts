import { text } from "node:stream/consumers";
import * as z from "zod";
import { untilAborted } from "../base/async.ts";
import { parseObject } from "../base/json.ts";
import { MIN_CONTEXT, USUAL_CONTEXT } from "../protocol/model.ts";
import { refusal, toModelError } from "./failures.ts";
import { headersFor, sendRequest, urlUnder } from "./http.ts";
import { KNOWN_CONTEXTS } from "./known-contexts.ts";
import { type Endpoint, ModelError } from "./model.ts";

// What a provider says of its models: which it offers, and how many tokens each takes.

/** Anthropic's format needs an output limit, and its SDK gives 4,096 to every model that is not Claude. */
const USUAL_OUTPUT = 32_000;
const TIMEOUT_MS = 5_000;
const CACHE_MS = 600_000;

interface Limits {
  /** Absent: it is not known. */
  context?: number;
  /** What to ask for. Absent: nothing, so the model's own limit holds. */
  maxOutput?: number;
  /** The server drops the start of a request that is too long, and says nothing. */
  truncates?: boolean;
}

type Provider = Omit<Endpoint, "model">;

const Tokens = z.int().positive().optional().catch(undefined);

/** Each kind of server has its own names for a model's limits. */
const ListedModel = z
  .object({
    id: z.string(),
    /** vLLM. */
    max_model_len: Tokens,
    /** OpenRouter and Together. */
    context_length: Tokens,
    /** Mistral. */
    max_context_length: Tokens,
    /** Groq. */
    context_window: Tokens,
    /** Anthropic. */
    max_input_tokens: Tokens,
    max_tokens: Tokens,
    /** llama.cpp, which gives what it was started with. */
    meta: z.object({ n_ctx: Tokens }).optional().catch(undefined),
  })
  .transform(({ id, meta, max_tokens, ...sizes }) => ({
    id,
    context: meta?.n_ctx ?? Object.values(sizes).find(Boolean),
    maxOutput: max_tokens,
  }));

const ListedByGoogle = z
  .object({ name: z.string(), inputTokenLimit: Tokens, outputTokenLimit: Tokens })
  .transform(({ name, inputTokenLimit, outputTokenLimit }) => ({
    id: name.replace(/^models\//, ""),
    context: inputTokenLimit,
    maxOutput: outputTokenLimit,
  }));

const ModelList = z.union([
  // Ollama says `null` until a model has been pulled.
  z.object({ data: z.array(ListedModel).nullable() }).transform(({ data }) => data ?? []),
  z.object({ models: z.array(ListedByGoogle) }).transform(({ models }) => models),
]);

const LoadedInOllama = z.object({ models: z.array(z.object({ name: z.string(), context_length: Tokens })) });

const cache = new Map<string, { reported: Promise<Limits>; until: number }>();

/** A model's limits. Its context is the lower of the server's figure and the setting, or else the catalogue's. */
export async function limitsOf(endpoint: Endpoint, signal: AbortSignal): Promise<Limits> {
  const reported = await cachedLimits(endpoint, signal);
  const given = [reported.context, endpoint.context].filter((tokens) => tokens !== undefined);
  const context = given.length > 0 ? Math.min(...given) : knownContext(endpoint.model);
  const needsOutput = endpoint.type === "anthropic" && !endpoint.model.includes("claude-");
  // A reply's limit counts against the context, of which a request may take most.
  const usual = Math.min(reported.maxOutput ?? USUAL_OUTPUT, Math.floor((context ?? USUAL_CONTEXT) / 4));
  return { ...reported, context, maxOutput: endpoint.maxOutput ?? (needsOutput ? usual : undefined) };
}

/** Throws, with the fix, if a context leaves no room to work in. */
export function checkContext(context: number | null | undefined): void {
  if (!context || context >= MIN_CONTEXT) return;
  throw new ModelError(
    `The model's context is ${context} tokens, and an agent needs at least ${MIN_CONTEXT}. Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or llama-server with --ctx-size 32768, and raise any context that is set in Farhand.`,
    { retryable: false },
  );
}

async function cachedLimits(endpoint: Endpoint, signal: AbortSignal): Promise<Limits> {
  const key = JSON.stringify(endpoint);
  const forget = () => void cache.delete(key);
  let known = cache.get(key);
  if (!known || performance.now() > known.until) {
    // The promise is cached, so that the calls of a whole fleet share one request.
    known = { reported: fetchLimits(endpoint, forget), until: performance.now() + CACHE_MS };
    cache.set(key, known);
  }
  const reported = await untilAborted(known.reported, signal);
  return reported.truncates
    ? { ...reported, context: await contextInOllama(endpoint, signal).catch(forget) }
    : reported;
}

/** Asks the server for a model's limits. A failure is ignored, since the model call will report any fault better. */
async function fetchLimits(endpoint: Endpoint, forget: () => void): Promise<Limits> {
  const deadline = AbortSignal.timeout(TIMEOUT_MS);
  const noAnswer = (error: unknown) => {
    if (!deadline.aborted && error instanceof ModelError && error.advice.retryable) forget();
    return undefined;
  };
  const offered = await offeredModels(endpoint, deadline).catch(noAnswer);
  // llama.cpp serves its one model under any name.
  const alone = endpoint.type === "openai-compatible" && offered?.length === 1 ? offered[0] : undefined;
  const { context, maxOutput } = offered?.find(({ id }) => id === endpoint.model) ?? alone ?? {};
  // Whoever is told that a context is too small will restart the server, and try again at once.
  if (context && context < MIN_CONTEXT) forget();
  const mayBeOllama = offered && !context && /\/v1\/*$/.test(new URL(endpoint.baseUrl).pathname);
  const isOllama = mayBeOllama && (await loadedInOllama(endpoint, deadline).catch(noAnswer));
  return { context, maxOutput, truncates: Boolean(isOllama) };
}

/** Ollama settles a model's context when it loads it, so this is asked before every call. */
async function contextInOllama(endpoint: Endpoint, signal: AbortSignal): Promise<number | undefined> {
  const names = [endpoint.model, `${endpoint.model}:latest`].map((name) => name.toLowerCase());
  const find = async () =>
    (await loadedInOllama(endpoint, signal))?.find(({ name }) => names.includes(name.toLowerCase()));
  const loaded = await find();
  if (loaded) return loaded.context_length;
  // With no prompt, this only loads the model.
  await askOllama(endpoint, "generate", signal, { model: endpoint.model, stream: false });
  return (await find())?.context_length;
}

/** Undefined: the server is not Ollama. */
async function loadedInOllama(endpoint: Endpoint, signal: AbortSignal) {
  return LoadedInOllama.safeParse(await askOllama(endpoint, "ps", signal)).data?.models;
}

function askOllama(endpoint: Endpoint, route: string, signal: AbortSignal, body?: object) {
  return askProvider(endpoint, urlUnder(endpoint.baseUrl, `../api/${route}`), signal, body);
}

/** The context in the catalogue. A gateway may put the maker's name before a model's own. */
function knownContext(model: string): number | undefined {
  const id = model.slice(model.lastIndexOf("/") + 1);
  return KNOWN_CONTEXTS.find(({ pattern }) => new RegExp(pattern, "i").test(id))?.context;
}

/** The models that a provider offers, with their limits where it gives them. */
async function offeredModels(provider: Provider, signal: AbortSignal) {
  const answer = await askProvider(provider, urlUnder(provider.baseUrl, "models"), signal);
  const models = ModelList.safeParse(answer).data;
  if (models) return models;
  const { origin, pathname } = new URL(provider.baseUrl);
  throw new ModelError(`${origin}${pathname} did not answer with a list of models.`, { retryable: false });
}

/** The ids of the models that a provider offers. */
export async function listModels(provider: Provider, signal: AbortSignal): Promise<string[]> {
  return (await offeredModels(provider, signal)).map(({ id }) => id).sort();
}

/** Gets a JSON object, or posts `body` for one. */
async function askProvider(provider: Provider, url: URL, signal: AbortSignal, body?: object) {
  const version = provider.type === "anthropic" && { "anthropic-version": "2023-06-01" };
  try {
    const response = await sendRequest(url, { ...version, ...headersFor(provider) }, body, signal);
    const answer = await text(response);
    if (response.statusCode >= 300) throw refusal(response.statusCode, response.headers, answer);
    return parseObject(answer);
  } catch (error) {
    throw toModelError(error, provider);
  }
}
