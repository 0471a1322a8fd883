import {
  AISDKError,
  APICallError,
  type LanguageModelV3,
  type LanguageModelV3CallOptions,
  type LanguageModelV3Message,
  type LanguageModelV3StreamPart,
  type SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import { messageOf } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import type {
  ModelMessage,
  ModelReply,
  ModelRequest,
  ProviderData,
  ProviderType,
  ReplyPart,
} from "../protocol/model.ts";
import type { Adapter, ReplyBuilder } from "./adapter.ts";
import { brokenStream, refusal, streamFailure } from "./failures.ts";
import { headersFor } from "./http.ts";
import { type Endpoint, ModelError } from "./model.ts";

type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

const CACHE_POINT = { anthropic: { cacheControl: { type: "ephemeral" } } };

const FINISHES = {
  stop: "stop",
  "tool-calls": "stop",
  length: "length",
  "content-filter": "filtered",
  other: "other",
} as const;

/** Anthropic, OpenAI and Google, each through its package of the AI SDK. */
export const aiSdk: Adapter = async (endpoint, request, { signal, reply, alive }) => {
  const model = await loadModel(endpoint).catch((error) => {
    throw new ModelError(messageOf(error), { retryable: false });
  });
  const options = { ...callOptions(endpoint, request), abortSignal: signal, includeRawChunks: true };
  try {
    const { stream } = await model.doStream(options);
    for await (const part of stream) {
      alive();
      if (part.type === "finish") return endingOf(part);
      addToReply(part, reply);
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

function callOptions(endpoint: Endpoint, request: ModelRequest): LanguageModelV3CallOptions {
  const { type, model } = endpoint;
  const { system, messages, tools, cache_key, effort, omit = [] } = request;
  const [thinking, cache] = [!omit.includes("thinking"), !omit.includes("cache")];
  const prompt: LanguageModelV3Message[] = [
    { role: "system", content: system },
    ...messages.map((message) => toSdk(message, type)).filter(({ content }) => content.length > 0),
  ];
  const includeThoughts = (thinking && /gemini-(?!1|2\.0)/.test(model)) || undefined;
  return {
    prompt: type === "anthropic" && cache ? withCachePoints(prompt) : prompt,
    maxOutputTokens: omit.includes("output") ? undefined : endpoint.maxOutput,
    tools: tools.map(({ name, description, input_schema }) => ({
      type: "function",
      name,
      description,
      inputSchema: input_schema,
      ...(type === "openai" && { strict: false }),
    })),
    providerOptions: {
      openai: {
        // The log is the only record, so OpenAI keeps nothing and sends its reasoning back encrypted.
        store: false,
        promptCacheKey: cache ? cache_key?.slice(-64) : undefined,
        reasoningEffort: effort,
        reasoningSummary: thinking ? "auto" : undefined,
      },
      anthropic: { effort, thinking: thinking ? claudeThinking(model) : undefined },
      google: { thinkingConfig: (effort || includeThoughts) && { thinkingLevel: effort, includeThoughts } },
    },
  };
}

/**
 * Claude 5 thinks unasked, and shows nothing of it unless it is asked to. Later versions, Haiku's apart, bind each
 * thought to all that came before it, which a change of prompt, tools or history breaks.
 */
function claudeThinking(model: string) {
  const [, family, major = 0, minor = 0] = /claude-([a-z]+)-(\d+)(?:[-.](\d)\b)?/.exec(model) ?? [];
  const version = Number(`${major}.${minor}`);
  if (version < 5) return undefined;
  const binds = version > 5 && family !== "haiku";
  return {
    type: "adaptive",
    display: "summarized",
    blockBinding: binds ? { prefixMismatchBehavior: "drop_block" } : undefined,
  };
}

/** Marks the system prompt, the end of the previous request, and the end of this one. */
function withCachePoints(prompt: LanguageModelV3Message[]): LanguageModelV3Message[] {
  const previousEnd = prompt.findLastIndex(({ role }) => role === "assistant") - 1;
  const points = [0, previousEnd, prompt.length - 1];
  return prompt.map((message, index) =>
    points.includes(index) ? { ...message, providerOptions: CACHE_POINT } : message,
  );
}

function toSdk(message: ModelMessage, type: ProviderType): LanguageModelV3Message {
  switch (message.role) {
    case "user":
      return {
        role: "user",
        content: message.content.map((part) =>
          part.type === "text" ? part : { type: "file", mediaType: part.media_type, data: part.base64 },
        ),
      };
    case "assistant":
      return { role: "assistant", content: message.content.flatMap((part) => replyPartToSdk(part, type)) };
    case "tool":
      return {
        role: "tool",
        content: message.content.map(({ id, tool, output, failed }) => ({
          type: "tool-result",
          toolCallId: id,
          toolName: tool,
          output: { type: failed ? "error-text" : "text", value: output },
        })),
      };
  }
}

function replyPartToSdk(part: ReplyPart, type: ProviderType): AssistantPart[] {
  const providerOptions = part.provider;
  const signed = providerOptions?.[type] !== undefined;
  switch (part.type) {
    case "text":
      // Anthropic refuses a block of nothing but white space.
      return part.text.trim() ? [{ type: "text", text: part.text, providerOptions }] : [];
    case "thinking":
      // Reasoning that was cut off, or that came from another provider, would be refused.
      return signed ? [{ type: "reasoning", text: part.text, providerOptions }] : [];
    case "tool_call": {
      const input = typeof part.input === "string" ? {} : part.input;
      return [{ type: "tool-call", toolCallId: part.id, toolName: part.tool, input, providerOptions }];
    }
  }
}

function addToReply(part: LanguageModelV3StreamPart, reply: ReplyBuilder): void {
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
  return isObject(error) && "error" in error ? error.error : error;
}

/** Makes the SDK's metadata plain JSON, which has no `undefined`. */
function plain(metadata: SharedV3ProviderMetadata | undefined): ProviderData | undefined {
  return metadata && JSON.parse(JSON.stringify(metadata));
}
