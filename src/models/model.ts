import { FarhandError } from "../base/errors.ts";
import type { ModelDelta, ModelReply, ModelRequest, ProviderType, Usage } from "../protocol/model.ts";

export interface CallOptions {
  signal: AbortSignal;
  onDelta(delta: ModelDelta): void;
  /** How long the reply is so far, its tool calls included. */
  onProgress?(characters: number): void;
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
