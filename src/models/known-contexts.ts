import { findProvider, type MatchLogic } from "@pydantic/genai-prices";

const MAKERS = [
  "anthropic",
  "openai",
  "google",
  "deepseek",
  "x-ai",
  "moonshotai",
  "mistral",
  "zhipuai",
  "minimax",
];

/**
 * A pattern for a hosted model's id, and its context. The first match counts. The build works this out, and bundles
 * only the result, since the whole catalogue would cost a daemon 20 MB.
 */
export const KNOWN_CONTEXTS = MAKERS.flatMap((providerId) => findProvider({ providerId })?.models ?? []).map(
  ({ match, context_window }) => ({ pattern: patternOf(match), context: context_window }),
);

function patternOf(match: MatchLogic): string {
  const literal = (text: string) => text.replace(/[^\w-]/g, "\\$&");
  if ("or" in match) return match.or.map((one) => `(?:${patternOf(one)})`).join("|");
  if ("and" in match) return `^${match.and.map((one) => `(?=.*(?:${patternOf(one)}))`).join("")}`;
  if ("equals" in match) return `^${literal(match.equals)}$`;
  if ("starts_with" in match) return `^${literal(match.starts_with)}`;
  if ("ends_with" in match) return `${literal(match.ends_with)}$`;
  return "contains" in match ? literal(match.contains) : match.regex;
}
