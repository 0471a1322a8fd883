import type { ModelMessage, ModelRequest, ReplyPart } from "../../protocol/model.ts";

/** The key under which this format's own extras are kept with a part. */
export const EXTRAS = "openai-compatible";

export function requestBody(model: string, { system, messages, tools, effort }: ModelRequest) {
  return {
    model,
    stream: true,
    stream_options: { include_usage: true },
    reasoning_effort: effort,
    messages: [{ role: "system", content: system }, ...messages.flatMap(toWire)],
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, input_schema }) => ({
        type: "function",
        function: { name, description, parameters: input_schema },
      })),
    }),
  };
}

function toWire(message: ModelMessage): object[] {
  switch (message.role) {
    case "user": {
      const texts = message.content.flatMap((part) => (part.type === "text" ? part.text : []));
      // Many local servers take only a string.
      if (texts.length === message.content.length) return [{ role: "user", content: texts.join("\n\n") }];
      const content = message.content.map((part) =>
        part.type === "text"
          ? part
          : { type: "image_url", image_url: { url: `data:${part.media_type};base64,${part.base64}` } },
      );
      return [{ role: "user", content }];
    }
    case "assistant":
      return assistantToWire(message.content);
    case "tool":
      return message.content.map(({ id, output }) => ({ role: "tool", tool_call_id: id, content: output }));
  }
}

function assistantToWire(parts: ReplyPart[]): object[] {
  const content = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const calls = parts
    .filter((part) => part.type === "tool_call")
    .map(({ id, tool, input, provider }) => ({
      id,
      type: "function",
      // Servers parse the history's arguments, and refuse the request if they are broken.
      function: { name: tool, arguments: typeof input === "string" ? "{}" : JSON.stringify(input) },
      ...provider?.[EXTRAS],
    }));
  if (calls.length === 0) return content ? [{ role: "assistant", content }] : [];
  return [{ role: "assistant", content, tool_calls: calls, ...reasoningOf(parts) }];
}

/** Reasoning goes back only to a server that sent it, and under the name that it used. */
function reasoningOf(parts: ReplyPart[]): object {
  const thoughts = parts.filter((part) => part.type === "thinking");
  const extras = Object.assign({}, ...thoughts.map(({ provider }) => provider?.[EXTRAS]));
  const { field, reasoning_details } = extras;
  if (reasoning_details) return { reasoning_details };
  return field === "reasoning_content"
    ? { reasoning_content: thoughts.map(({ text }) => text).join("") }
    : {};
}
