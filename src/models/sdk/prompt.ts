import type { LanguageModelV3CallOptions, LanguageModelV3Message } from "@ai-sdk/provider";
import type { ModelMessage, ModelRequest, ProviderType, ReplyPart } from "../../protocol/model.ts";
import type { Endpoint } from "../model.ts";

type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

const CACHE_POINT = { anthropic: { cacheControl: { type: "ephemeral" } } };

export function callOptions(endpoint: Endpoint, request: ModelRequest): LanguageModelV3CallOptions {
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
