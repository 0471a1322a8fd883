import { backoff, pause } from "../base/async.ts";
import { FarhandError } from "../base/errors.ts";
import type { NewEvent } from "../protocol/events.ts";
import { GAVE_UP, isOverflow } from "./failures.ts";
import { ModelError } from "./model.ts";

const RETRIES = 4;
/** These add up to about two minutes. */
const RETRIES_WHILE_HUB_IS_DOWN = 20;
const FIRST_DELAY_MS = 500;
const MAX_DELAY_MS = 10_000;
const MAX_RETRY_AFTER_MS = 60_000;

/** Repeats a model call that may succeed later. Before each wait, `onRetry` gets the `retry` event that tells of it. */
export async function withRetries<T>(
  call: () => Promise<T>,
  signal: AbortSignal,
  onRetry: (event: NewEvent) => void,
): Promise<T> {
  const failures = { provider: 0, hub: 0 };
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof ModelError) || !error.advice.retryable || isOverflow(error)) throw error;
      const delayMs = delayAfter(error, ++failures[error.advice.hubDown ? "hub" : "provider"]);
      onRetry({ type: "retry", attempt, delay_ms: delayMs, message: error.message });
      await pause(delayMs, signal);
      signal.throwIfAborted();
    }
  }
}

/** How long to wait before the next attempt. Throws once it is time to give up. */
function delayAfter({ message, advice }: ModelError, attempt: number): number {
  const { retryAfterMs, hubDown } = advice;
  if (attempt > (hubDown ? RETRIES_WHILE_HUB_IS_DOWN : RETRIES)) {
    throw new FarhandError("model", `${message} ${GAVE_UP} ${attempt} attempts.`);
  }
  if (retryAfterMs === undefined) return backoff(attempt - 1, FIRST_DELAY_MS, MAX_DELAY_MS);
  if (retryAfterMs <= MAX_RETRY_AFTER_MS) return retryAfterMs;
  throw new FarhandError("model", `${message} It asks for a wait of ${Math.ceil(retryAfterMs / 1000)} s.`);
}
