import { FarhandError } from "../base/errors.ts";
import type {
  ModelDelta,
  ModelMessage,
  ModelReply,
  ModelRequest,
  ProviderType,
  ReplyPart,
  Usage,
} from "../protocol/model.ts";

export interface CallOptions {
  signal: AbortSignal;
  onDelta(delta: ModelDelta): void;
  /** How long the reply is so far, its tool calls included. */
  onProgress?(characters: number): void;
  /** What the hub charges for the call so far. A reply's own `usage` replaces it. */
  onCharge?(usage: Usage): void;
}

/**
 * One attempt at one model call. It gives a whole reply or throws: a `ModelError`, or the signal's reason.
 * A part's deltas, joined, are its text in the reply; a model that can't stream sends none.
 */
export type Model = (request: ModelRequest, options: CallOptions) => Promise<ModelReply>;

export interface RetryAdvice {
  /** Whether the same request might succeed later. */
  retryable: boolean;
  /** Absent: the provider named no time. */
  retryAfterMs?: number;
  /** The hub is out of reach. That costs nothing to try again, and a restart should not fail a turn. */
  hubDown?: boolean;
  /** What the provider counted for a reply that was of no use. */
  usage?: Usage;
  /** How many tokens the model takes, so that a request that was too long can be cut to fit. */
  context?: number;
}

/** Where a model is served. Nothing is ever taken from the environment. */
export interface Endpoint {
  type: ProviderType;
  baseUrl: string;
  /** Absent: the provider needs none. */
  apiKey?: string;
  /** Sent with every request, in place of any of the same name. */
  headers?: Record<string, string>;
  model: string;
  /** How many tokens the model takes. Absent: it is looked up. */
  context?: number;
  /** How many tokens a reply may have. Absent: the model's own limit. */
  maxOutput?: number;
}

export class ModelError extends FarhandError {
  constructor(
    message: string,
    readonly advice: RetryAdvice,
    options?: ErrorOptions,
  ) {
    super("model", message, options);
  }
}

/** What a reply says, without its reasoning and its tool calls. */
export function replyText(parts: readonly ReplyPart[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** A low figure, since logs and tables take more tokens than prose. */
export const CHARACTERS_PER_TOKEN = 3;
/** The quotes and punctuation around a value. */
const FRAMING = 3;

export function estimateTokens(part: ModelRequest | ModelMessage[]): number {
  return lengthOf(part) / CHARACTERS_PER_TOKEN;
}

/** About the length of a value's JSON. Images are left out, since their encoding says nothing of their tokens. */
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
