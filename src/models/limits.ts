import * as z from "zod";
import { untilAborted } from "../base/async.ts";
import { MIN_CONTEXT, USUAL_CONTEXT } from "../protocol/model.ts";
import { urlUnder } from "./http.ts";
import { KNOWN_CONTEXTS } from "./known-contexts.ts";
import { askProvider, offeredModels, Tokens } from "./list-models.ts";
import { type Endpoint, ModelError } from "./model.ts";

/** Anthropic's format needs an output limit, and its SDK gives 4,096 to every model that is not Claude. */
const USUAL_OUTPUT = 32_000;
const PATIENCE_MS = 5_000;
const REMEMBERED_MS = 600_000;

interface Limits {
  /** Absent: nobody says. */
  context?: number;
  /** What to ask for. Absent: nothing, so the model's own limit holds. */
  maxOutput?: number;
  /** The server drops the start of a request that is too long, and says nothing. */
  truncates?: boolean;
}

const Loaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: Tokens })) });

const remembered = new Map<string, { said: Promise<Limits>; until: number }>();

/** What the server says, or less if a setting asks for less. Else the setting, else the catalogue. */
export async function limitsOf(endpoint: Endpoint, signal: AbortSignal): Promise<Limits> {
  const said = await askServer(endpoint, signal);
  const given = [said.context, endpoint.context].filter((tokens) => tokens !== undefined);
  const context = given.length > 0 ? Math.min(...given) : lookUp(endpoint.model);
  const needsOutput = endpoint.type === "anthropic" && !endpoint.model.includes("claude-");
  // A reply's limit counts against the context, of which a request may take most.
  const usual = Math.min(said.maxOutput ?? USUAL_OUTPUT, Math.floor((context ?? USUAL_CONTEXT) / 4));
  return { ...said, context, maxOutput: endpoint.maxOutput ?? (needsOutput ? usual : undefined) };
}

/** Throws, with the fix, if a context leaves no room to work in. */
export function checkContext(context: number | null | undefined): void {
  if (!context || context >= MIN_CONTEXT) return;
  throw new ModelError(
    `The model's context is ${context} tokens, and an agent needs at least ${MIN_CONTEXT}. Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or llama-server with --ctx-size 32768, and raise any context that is set in Farhand.`,
    { retryable: false },
  );
}

async function askServer(endpoint: Endpoint, signal: AbortSignal): Promise<Limits> {
  const key = JSON.stringify(endpoint);
  const forget = () => void remembered.delete(key);
  let known = remembered.get(key);
  if (!known || performance.now() > known.until) {
    // The calls of a whole fleet share one question.
    known = {
      said: describe(endpoint, forget),
      until: performance.now() + REMEMBERED_MS,
    };
    remembered.set(key, known);
  }
  const said = await untilAborted(known.said, signal);
  return said.truncates ? { ...said, context: await contextInOllama(endpoint, signal).catch(forget) } : said;
}

/** A server that can't say is no reason not to call it, and that call will report any fault better. */
async function describe(endpoint: Endpoint, forget: () => void): Promise<Limits> {
  const patience = AbortSignal.timeout(PATIENCE_MS);
  const noAnswer = (error: unknown) => {
    if (!patience.aborted && error instanceof ModelError && error.advice.retryable) forget();
    return undefined;
  };
  const offered = await offeredModels(endpoint, patience).catch(noAnswer);
  // llama.cpp serves its one model under any name.
  const alone = endpoint.type === "openai-compatible" && offered?.length === 1 ? offered[0] : undefined;
  const { context, maxOutput } = offered?.find(({ id }) => id === endpoint.model) ?? alone ?? {};
  // Whoever is told that a context is too small will restart the server, and try again at once.
  if (context && context < MIN_CONTEXT) forget();
  const mayBeOllama = offered && !context && /\/v1\/*$/.test(new URL(endpoint.baseUrl).pathname);
  const isOllama = mayBeOllama && (await loadedInOllama(endpoint, patience).catch(noAnswer));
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
  return Loaded.safeParse(await askOllama(endpoint, "ps", signal)).data?.models;
}

function askOllama(endpoint: Endpoint, route: string, signal: AbortSignal, body?: object) {
  return askProvider(endpoint, urlUnder(endpoint.baseUrl, `../api/${route}`), signal, body);
}

/** A gateway may put the maker's name before a model's own. */
function lookUp(model: string): number | undefined {
  const id = model.slice(model.lastIndexOf("/") + 1);
  return KNOWN_CONTEXTS.find(({ pattern }) => new RegExp(pattern, "i").test(id))?.context;
}
