import type { LanguageModelV3CallOptions, LanguageModelV3Message } from "@ai-sdk/provider";
import type { ModelMessage, ModelRequest, ProviderType, ReplyPart } from "../../protocol/model.ts";

type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

const CACHE_POINT = { anthropic: { cacheControl: { type: "ephemeral" } } };

export function callOptions(type: ProviderType, request: ModelRequest): LanguageModelV3CallOptions {
  const { system, messages, tools, cache_key, effort } = request;
  const prompt: LanguageModelV3Message[] = [
    { role: "system", content: system },
    ...messages.map((message) => toSdk(message, type)).filter(({ content }) => content.length > 0),
  ];
  return {
    prompt: type === "anthropic" ? withCachePoints(prompt) : prompt,
    tools: tools.map(({ name, description, input_schema }) => ({
      type: "function",
      name,
      description,
      inputSchema: input_schema,
      ...(type === "openai" && { strict: false }),
    })),
    providerOptions: {
      // The log is the only record, so OpenAI keeps nothing and sends its reasoning back encrypted.
      openai: { store: false, promptCacheKey: cache_key?.slice(-64), reasoningEffort: effort },
      anthropic: { effort },
      google: { thinkingConfig: effort && { thinkingLevel: effort } },
    },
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
