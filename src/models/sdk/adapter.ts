import {
  AISDKError,
  APICallError,
  type LanguageModelV3,
  type LanguageModelV3StreamPart,
  type SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import type { ModelReply, ProviderData } from "../../protocol/model.ts";
import type { Adapter } from "../adapter.ts";
import { brokenStream, refusal, streamFailure } from "../failures.ts";
import { headersFor } from "../http.ts";
import { type Endpoint, ModelError } from "../model.ts";
import type { ReplyBuilder } from "../reply-builder.ts";
import { callOptions } from "./prompt.ts";

const FINISHES = {
  stop: "stop",
  "tool-calls": "stop",
  length: "length",
  "content-filter": "filtered",
  other: "other",
} as const;

/** Anthropic, OpenAI and Google, each through its package of the AI SDK. */
export const throughSdk: Adapter = async (endpoint, request, { signal, reply, alive }) => {
  const model = await loadModel(endpoint);
  const options = { ...callOptions(endpoint, request), abortSignal: signal, includeRawChunks: true };
  try {
    const { stream } = await model.doStream(options);
    for await (const part of stream) {
      alive();
      if (part.type === "finish") return endingOf(part);
      take(part, reply);
    }
  } catch (error) {
    throw translate(error);
  }
  throw brokenStream();
};

async function loadModel(endpoint: Endpoint): Promise<LanguageModelV3> {
  const { type, apiKey, model } = endpoint;
  const { origin, pathname, search } = new URL(endpoint.baseUrl);
  const settings = {
    baseURL: origin + pathname.replace(/\/+$/, ""),
    // Given no key at all, the SDK would take one from the environment and send it to this URL.
    apiKey: apiKey ?? "",
    headers: headersFor(endpoint),
    // The SDK would put its path after the base URL's query, so the query is added here.
    fetch(address: string | URL | Request, init?: RequestInit) {
      const url = new URL(String(address));
      url.search = [search, url.search].flatMap((query) => query.slice(1) || []).join("&");
      // A redirect would take the key along to wherever it points.
      return fetch(url, { ...init, redirect: "manual" });
    },
  };
  if (type === "anthropic") return (await import("@ai-sdk/anthropic")).createAnthropic(settings)(model);
  if (type === "openai") return (await import("@ai-sdk/openai")).createOpenAI(settings)(model);
  return (await import("@ai-sdk/google")).createGoogleGenerativeAI(settings)(model);
}

function take(part: LanguageModelV3StreamPart, reply: ReplyBuilder): void {
  switch (part.type) {
    case "text-start":
    case "text-delta":
    case "text-end":
    case "reasoning-start":
    case "reasoning-delta":
    case "reasoning-end": {
      const kind = part.type.startsWith("text") ? "text" : "thinking";
      const key = `${kind} ${part.id}`;
      reply.write(key, kind, "delta" in part ? part.delta : "", plain(part.providerMetadata));
      if (part.type.endsWith("-end")) reply.close(key);
      break;
    }
    case "tool-input-delta":
      reply.spend(part.delta.length);
      break;
    case "tool-call": {
      const provider = plain(part.providerMetadata);
      reply.addCall({ id: part.toolCallId, tool: part.toolName, args: part.input, provider });
      break;
    }
    case "error":
      throw part.error instanceof Error ? part.error : streamFailure(unwrap(part.error));
  }
}

function endingOf({ finishReason, usage }: Extract<LanguageModelV3StreamPart, { type: "finish" }>) {
  const { unified, raw } = finishReason;
  if (unified === "other" && raw === undefined) throw brokenStream();
  if (unified === "error") throw streamFailure(raw ?? "it gave no reason");
  const { total: input, cacheRead, cacheWrite } = usage.inputTokens;
  const finish = FINISHES[unified];
  const ending: Omit<ModelReply, "content"> = finish === "other" ? { finish, reason: raw } : { finish };
  if (input === undefined) return ending;
  const cache = {
    ...(cacheRead && { cached_input: cacheRead }),
    ...(cacheWrite && { cache_write: cacheWrite }),
  };
  return { ...ending, usage: { input, output: usage.outputTokens.total ?? 0, ...cache } };
}

/** Leaves a failure of the connection as it is, for the caller to describe. */
function translate(error: unknown): unknown {
  if (APICallError.isInstance(error)) {
    const { statusCode = 0, responseHeaders, responseBody } = error;
    if (statusCode >= 300) return refusal(statusCode, responseHeaders ?? {}, responseBody ?? "");
    return error.cause ?? streamFailure(error.message);
  }
  if (!AISDKError.isInstance(error)) return error;
  return new ModelError(`The provider's answer could not be read: ${error.message.slice(0, 300)}`, {
    retryable: false,
  });
}

function unwrap(error: unknown): unknown {
  return typeof error === "object" && error !== null && "error" in error ? error.error : error;
}

/** The SDK's metadata holds `undefined`, which JSON has no place for. */
function plain(metadata: SharedV3ProviderMetadata | undefined): ProviderData | undefined {
  return metadata && JSON.parse(JSON.stringify(metadata));
}
