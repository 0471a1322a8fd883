import type { ModelMessage, ModelRequest } from "../protocol/model.ts";
import { clipTo } from "./clip.ts";

/** Logs and tables take more tokens than prose. */
export const CHARACTERS_PER_TOKEN = 3;
const SHARE_FOR_INPUT = 0.85;
const SMALLEST_RESULT_BYTES = 500;

/** Cuts the longest tool results until a request fits the model's context. One that fits is left as it is. */
export function fitContext(request: ModelRequest, contextTokens: number): ModelRequest {
  const room = contextTokens * SHARE_FOR_INPUT;
  let fitted = request;
  for (let bytes = 32_000; estimateTokens(fitted) > room && bytes >= SMALLEST_RESULT_BYTES; bytes /= 2) {
    fitted = { ...request, messages: request.messages.map((message) => withResultsCut(message, bytes)) };
  }
  return fitted;
}

function withResultsCut(message: ModelMessage, bytes: number): ModelMessage {
  if (message.role !== "tool") return message;
  const content = message.content.map((result) => ({
    ...result,
    output: clipTo(result.output, { bytes, lines: bytes }),
  }));
  return { role: "tool", content };
}

/** An image's size in tokens has nothing to do with the length of its encoding. */
export function estimateTokens(part: ModelRequest | ModelMessage[]): number {
  const json = JSON.stringify(part, (key, value) =>
    key === "base64" || key === "provider" ? undefined : value,
  );
  return json.length / CHARACTERS_PER_TOKEN;
}
