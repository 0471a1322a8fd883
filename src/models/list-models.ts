import { text } from "node:stream/consumers";
import * as z from "zod";
import { parseObject } from "../base/json.ts";
import { explain, refusal } from "./failures.ts";
import { headersFor, sendRequest, urlUnder } from "./http.ts";
import { type Endpoint, ModelError } from "./model.ts";

type Provider = Omit<Endpoint, "model">;

export const Tokens = z.int().positive().optional().catch(undefined);

/** Each kind of server has its own names for a model's limits. */
const Listed = z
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

const Listing = z.union([
  // Ollama says `null` until a model has been pulled.
  z.object({ data: z.array(Listed).nullable() }).transform(({ data }) => data ?? []),
  z.object({ models: z.array(ListedByGoogle) }).transform(({ models }) => models),
]);

/** The models that a provider offers, with their limits where it gives them. */
export async function offeredModels(provider: Provider, signal: AbortSignal) {
  const answer = await askProvider(provider, urlUnder(provider.baseUrl, "models"), signal);
  const models = Listing.safeParse(answer).data;
  if (models) return models;
  const { origin, pathname } = new URL(provider.baseUrl);
  throw new ModelError(`${origin}${pathname} did not answer with a list of models.`, { retryable: false });
}

/** The ids of the models that a provider offers. */
export async function listModels(provider: Provider, signal: AbortSignal): Promise<string[]> {
  return (await offeredModels(provider, signal)).map(({ id }) => id).sort();
}

/** Gets a JSON object, or posts `body` for one. */
export async function askProvider(provider: Provider, url: URL, signal: AbortSignal, body?: object) {
  const version = provider.type === "anthropic" && { "anthropic-version": "2023-06-01" };
  try {
    const response = await sendRequest(url, { ...version, ...headersFor(provider) }, body, signal);
    const answer = await text(response);
    if (response.statusCode >= 300) throw refusal(response.statusCode, response.headers, answer);
    return parseObject(answer);
  } catch (error) {
    throw explain(error, provider);
  }
}
