import type { ModelMessage, ModelRequest } from "../protocol/model.ts";

/** Logs and tables take more tokens than prose. */
export const CHARACTERS_PER_TOKEN = 3;

/** An image's size in tokens has nothing to do with the length of its encoding. */
export function estimateTokens(part: ModelRequest | ModelMessage[]): number {
  const json = JSON.stringify(part, (key, value) =>
    key === "base64" || key === "provider" ? undefined : value,
  );
  return json.length / CHARACTERS_PER_TOKEN;
}
