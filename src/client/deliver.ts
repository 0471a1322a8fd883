import { backoff, pause } from "../base/async.ts";
import { FarhandError, isKind } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { MACHINE_METHODS, Params, Result } from "../protocol/methods.ts";
import type { Connection } from "./connection.ts";

/** How long a caller waits for a machine that it has lost touch with. */
export const PATIENCE_MS = LIMITS.heartbeatMs * LIMITS.missedHeartbeats;

/** It says nothing about the call itself, which may well succeed if it is made again. */
export function isTransient(error: unknown): boolean {
  return isKind(error, "offline", "lost", "rate_limited");
}

/**
 * Sends a command to a machine until it is acknowledged. The machine carries it out once, however often it arrives.
 * Fails at once with `offline` if it could not be sent, and with `lost` if it was sent and no answer ever came.
 * `sent`: it goes on from an earlier call that did arrive.
 */
export async function deliver<M extends keyof typeof MACHINE_METHODS>(
  connection: Connection,
  method: M,
  params: Params<M>,
  { signal, sent }: { signal?: AbortSignal; sent?: boolean } = {},
): Promise<Result<M>> {
  let lostAt: number | undefined;
  for (let attempt = 0; ; attempt++) {
    try {
      return await connection.call(method, params);
    } catch (error) {
      if (isKind(error, "lost") || sent) lostAt ??= performance.now();
      if (lostAt === undefined || !isTransient(error)) throw error;
    }
    await pause(backoff(attempt, 100, 1_000), signal);
    if (signal?.aborted || performance.now() - lostAt > PATIENCE_MS) {
      throw new FarhandError(
        "lost",
        "Contact was lost before the machine confirmed this. It may have taken effect.",
      );
    }
  }
}

/** For a command that is right however late it comes, such as stopping a named turn: waits out an outage too. */
export async function retryUntilDone(send: () => Promise<unknown>, over: AbortSignal): Promise<void> {
  for (let attempt = 0; !over.aborted; attempt++) {
    try {
      await send();
      return;
    } catch (error) {
      if (!isTransient(error)) throw error;
    }
    await pause(backoff(attempt, 100, 1_000), over);
  }
}
