import type { ModelMessage, ModelRequest } from "../protocol/model.ts";

/** Logs and tables take more tokens than prose. */
export const CHARACTERS_PER_TOKEN = 3;
/** The quotes and punctuation around a value. */
const FRAMING = 3;

export function estimateTokens(part: ModelRequest | ModelMessage[]): number {
  return lengthOf(part) / CHARACTERS_PER_TOKEN;
}

/** About that of its JSON. An image's size in tokens has nothing to do with the length of its encoding. */
function lengthOf(value: unknown): number {
  if (typeof value === "string") return value.length + FRAMING;
  let length = FRAMING;
  if (Array.isArray(value)) for (const item of value) length += lengthOf(item);
  else if (typeof value === "object" && value !== null) {
    for (const key in value) {
      if (key !== "base64" && key !== "provider") length += lengthOf(key) + lengthOf(Reflect.get(value, key));
    }
  }
  return length;
}
