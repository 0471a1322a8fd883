import { isRefusal } from "../models/failures.ts";
import { CHARACTERS_PER_TOKEN, estimateTokens } from "../models/model.ts";
import type { LoggedEvent, NewEvent, Without } from "../protocol/events.ts";
import type { Extra, ModelRequest } from "../protocol/model.ts";

/** A refusal for size in bytes. Images are the likeliest cause, and after them the conversation's length. */
const TOO_LARGE = /answered 413|too large/i;

/** A way to send a request again without the part that a provider refused. */
export interface Fallback {
  /** Matches the providers' words for this refusal. No status or code tells them apart. */
  pattern: RegExp;
  apply(without: Without, history: readonly LoggedEvent[]): Without;
  notice: string;
}

function extra(name: Extra, pattern: RegExp, notice: string): Fallback {
  const apply = (without: Without) => ({
    ...without,
    extras: [...new Set([...(without.extras ?? []), name])],
  });
  return { pattern, apply, notice };
}

/** If several match, the earlier is tried first. The pattern for images is loose, so it follows the exact ones. */
export const FALLBACKS: readonly Fallback[] = [
  {
    pattern: /signature|thinking`? block|encrypted|reasoning_(content|details)|\brs_\w/i,
    apply: (without, history) => ({ ...without, reasoning: history.at(-1)?.seq }),
    notice: "The provider refused the model's earlier reasoning, so this chat goes on without it.",
  },
  {
    pattern: /effort|thinking.?level|output_config|support (thinking|reasoning)/i,
    apply: (without) => ({ ...without, effort: true }),
    notice: "This model does not take that effort setting, so this chat goes on without it.",
  },
  extra(
    "output",
    /max_?(completion_|output_?)?tokens/i,
    "The provider refused the output limit, so this chat goes on without it. Check the model's max_output.",
  ),
  {
    pattern: new RegExp(`image|vision|multi-?modal|${TOO_LARGE.source}`, "i"),
    // The latest question keeps its images, since an answer that ignored them would mislead.
    apply: (without, history) => ({ ...without, images: beforeLatestQuestion(history) }),
    notice: "The provider refused this chat's earlier images, so the model no longer sees them.",
  },
  extra(
    "thinking",
    /thinking|thought|reasoning|anthropic-beta/i,
    "The provider refused a request for the model's reasoning, so this chat goes on without asking.",
  ),
  extra(
    "cache",
    /cache/i,
    "The provider refused the marks for its prompt cache, so this chat may cost more.",
  ),
  extra(
    "usage",
    /stream_options|include_usage/i,
    "The provider refused a request for token counts, so this chat goes on without asking.",
  ),
];

/** Whether a request was refused as too large, and is mostly text, which a summary could shorten. */
export function hasTooMuchText(refusal: string, request: ModelRequest): boolean {
  const parts = request.messages.flatMap((message) => (message.role === "user" ? message.content : []));
  const inImages = parts.reduce((sum, part) => sum + (part.type === "image" ? part.base64.length : 0), 0);
  return TOO_LARGE.test(refusal) && estimateTokens(request) * CHARACTERS_PER_TOKEN > inImages;
}

/** Whether the turn before was refused too, with no step since, so that sending the same again will never help. */
export function isStuckOnRefusal(history: readonly LoggedEvent[]): boolean {
  const latest = history.findLast(({ type }) => type === "step" || type === "error");
  return latest?.type === "error" && isRefusal(latest);
}

/** The notices that the person has not seen yet. The model is not told, since it can do nothing about them. */
export function noticesOf(fallbacks: readonly Fallback[], history: readonly LoggedEvent[]): NewEvent[] {
  return fallbacks
    .filter(({ notice }) => !history.some((event) => event.type === "report" && event.text === notice))
    .map(({ notice }) => ({ type: "report", text: notice, warning: true, machineOnly: { content: [] } }));
}

function beforeLatestQuestion(history: readonly LoggedEvent[]): number {
  const turn = history.findLast((event) => event.type === "turn");
  return (history.find((event) => event.type === "message" && event.id === turn?.id)?.seq ?? 1) - 1;
}
