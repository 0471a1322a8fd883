import { estimateTokens } from "../models/estimate.ts";
import type { ModelMessage, ModelRequest } from "../protocol/model.ts";
import { clipTo } from "./clip.ts";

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
