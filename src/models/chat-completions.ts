import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";
import type { ModelMessage, ModelRequest, ReplyPart } from "../protocol/model.ts";
import type { Adapter } from "./adapter.ts";
import { ChunkReader, EXTRAS } from "./chunk-reader.ts";
import { refusal } from "./failures.ts";
import { headersFor, readEvents, sendRequest, urlUnder } from "./http.ts";
import { type Endpoint, ModelError, replyText } from "./model.ts";

/** Stands for the model's reply where a person's message directly follows a tool's result. */
const NO_REPLY = "[No reply yet.]";

type Part = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

interface WireMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: Part[];
  tool_calls?: object[];
  tool_call_id?: string;
  reasoning_content?: string;
  reasoning_details?: unknown;
}

/** OpenAI's chat completions, as Ollama, llama.cpp, vLLM, OpenRouter and their kind speak them. */
export const chatCompletions: Adapter = async (endpoint, request, { signal, reply, alive }) => {
  const url = urlUnder(endpoint.baseUrl, "chat/completions");
  const response = await sendRequest(url, headersFor(endpoint), requestBody(endpoint, request), signal);
  const { statusCode, headers } = response;
  if (statusCode >= 300) throw refusal(statusCode, headers, await text(response));

  const reader = new ChunkReader(reply);
  if (/application\/json|text\/html/.test(headers["content-type"] ?? "")) {
    reader.read(await text(response));
    reader.read("[DONE]");
    return reader.finish();
  }
  await readEvents(response, (data) => reader.read(data), alive).catch((error) => {
    // Once the reply has ended, a broken connection can cost only the usage.
    if (error instanceof ModelError || signal.aborted || !reader.ended) throw error;
  });
  return reader.finish();
};

function requestBody({ model, maxOutput }: Endpoint, request: ModelRequest) {
  const { system, messages, tools, effort, omit = [] } = request;
  const idOf = /(mi|mini|magi|dev|code)stral|[mp]ixtral/i.test(model) ? mistralId : (id: string) => id;
  const wire = alternating([
    { role: "system", content: textOf(system) },
    ...messages.flatMap((message) => toWire(message, idOf)),
  ]);
  // DeepSeek wants the field on every reply, also on one that had no reasoning or came from another model.
  const reasons =
    !omit.includes("thinking") && (/deepseek/i.test(model) || wire.some((one) => one.reasoning_content));
  // Behind a router, Claude caches only up to a mark: the system prompt, and the ends of the last two requests.
  const marked =
    /claude|^openrouter\/auto/i.test(model) && !omit.includes("cache")
      ? [0, wire.findLastIndex(({ role }) => role === "assistant") - 1, wire.length - 1]
      : [];
  // OpenAI's reasoning models refuse the older name, which is the only one that Ollama reads.
  const limitName = /^(gpt-[5-9]|o\d)/.test(model) ? "max_completion_tokens" : "max_tokens";
  return {
    model,
    stream: true,
    stream_options: omit.includes("usage") ? undefined : { include_usage: true },
    reasoning_effort: effort,
    [limitName]: omit.includes("output") ? undefined : maxOutput,
    messages: wire.map((message, index) => ({
      ...(reasons && message.role === "assistant" && { reasoning_content: "" }),
      ...message,
      content: contentOf(message.content, marked.includes(index)),
    })),
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, input_schema }) => ({
        type: "function",
        function: { name, description, parameters: input_schema },
      })),
    }),
  };
}

/** Mistral's API and many chat templates refuse two messages in a row from one side, and a person's after a tool's. */
function alternating(messages: WireMessage[]): WireMessage[] {
  const joined: WireMessage[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (last?.role === "tool" && message.role === "user") {
      joined.push({ role: "assistant", content: textOf(NO_REPLY) }, message);
    } else if (last?.role === message.role && message.role !== "tool") {
      Object.assign(last, message, { content: [...last.content, ...message.content] });
    } else joined.push(message);
  }
  return joined;
}

/** Many local servers take only a string, so a list is sent only where it is needed. */
function contentOf(parts: Part[], marked: boolean): string | object[] {
  const texts = parts.flatMap((part) => (part.type === "text" ? part.text : []));
  if (!marked) return texts.length === parts.length ? texts.join("\n\n") : parts;
  const mark = { cache_control: { type: "ephemeral" } };
  const whole = texts.length === parts.length ? textOf(texts.join("\n\n")) : parts;
  return whole.map((part, index) => (index === whole.length - 1 ? { ...part, ...mark } : part));
}

function toWire(message: ModelMessage, idOf: (id: string) => string): WireMessage[] {
  switch (message.role) {
    case "user": {
      const content = message.content.map(
        (part): Part =>
          part.type === "text"
            ? part
            : { type: "image_url", image_url: { url: `data:${part.media_type};base64,${part.base64}` } },
      );
      return [{ role: "user", content }];
    }
    case "assistant":
      return assistantToWire(message.content, idOf);
    case "tool":
      return message.content.map(({ id, output }) => ({
        role: "tool",
        tool_call_id: idOf(id),
        content: textOf(output),
      }));
  }
}

function assistantToWire(parts: ReplyPart[], idOf: (id: string) => string): WireMessage[] {
  const content = textOf(replyText(parts));
  const calls = parts
    .filter((part) => part.type === "tool_call")
    .map(({ id, tool, input, provider }) => ({
      id: idOf(id),
      type: "function",
      // Servers parse the history's arguments, and refuse the request if they are broken.
      function: { name: tool, arguments: typeof input === "string" ? "{}" : JSON.stringify(input) },
      ...provider?.[EXTRAS],
    }));
  if (calls.length === 0 && content.length === 0) return [];
  return [
    { role: "assistant", content, ...(calls.length > 0 && { tool_calls: calls }), ...reasoningOf(parts) },
  ];
}

/** Reasoning goes back only to a server that sent it, and under the name that it used. */
function reasoningOf(parts: ReplyPart[]): Pick<WireMessage, "reasoning_content" | "reasoning_details"> {
  const thoughts = parts.filter((part) => part.type === "thinking");
  const extras = Object.assign({}, ...thoughts.map(({ provider }) => provider?.[EXTRAS]));
  const { field, reasoning_details } = extras;
  if (reasoning_details) return { reasoning_details };
  return field === "reasoning_content"
    ? { reasoning_content: thoughts.map(({ text }) => text).join("") }
    : {};
}

/** Mistral's models take an id of nine letters and digits and no other, whoever made the call. */
function mistralId(id: string): string {
  return /^[a-z\d]{9}$/i.test(id) ? id : createHash("sha256").update(id).digest("hex").slice(0, 9);
}

function textOf(text: string): Part[] {
  return text ? [{ type: "text", text }] : [];
}
