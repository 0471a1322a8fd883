import * as z from "zod";
import type { ProviderType } from "../protocol/model.ts";
import { refusal } from "./failures.ts";
import { parseObject } from "./json-object.ts";
import { type Endpoint, ModelError } from "./model.ts";
import { explain } from "./provider.ts";

const Listing = z.union([
  // Ollama says `null` until a model has been pulled.
  z.object({ data: z.array(z.object({ id: z.string() })).nullable() }).transform(({ data }) => data ?? []),
  z
    .object({ models: z.array(z.object({ name: z.string() })) })
    .transform(({ models }) => models.map(({ name }) => ({ id: name.replace(/^models\//, "") }))),
]);

/** The ids of the models that a provider offers. */
export async function listModels(endpoint: Omit<Endpoint, "model">, signal: AbortSignal): Promise<string[]> {
  const { type, baseUrl, apiKey = "" } = endpoint;
  const bearer: Record<string, string> = apiKey ? { authorization: `Bearer ${apiKey}` } : {};
  const headers: Record<ProviderType, Record<string, string>> = {
    anthropic: { "x-api-key": apiKey, "anthropic-version": "2023-06-01" },
    google: { "x-goog-api-key": apiKey },
    openai: bearer,
    "openai-compatible": bearer,
  };
  try {
    const response = await fetch(`${baseUrl.replace(/\/+$/, "")}/models`, {
      headers: headers[type],
      signal,
      redirect: "manual",
    });
    const body = await response.text();
    if (!response.ok) throw refusal(response.status, Object.fromEntries(response.headers), body);
    const models = Listing.safeParse(parseObject(body)).data;
    if (models) return models.map(({ id }) => id).sort();
    throw new ModelError(`${baseUrl} did not answer with a list of models.`, { retryable: false });
  } catch (error) {
    throw explain(error, endpoint);
  }
}
