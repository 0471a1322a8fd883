import { backoff, pause } from "../base/async.ts";
import { FarhandError, isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Method, Params, Result } from "../protocol/methods.ts";
import type { Stream } from "../protocol/stream.ts";
import { type Connection, isTransient, PATIENCE_MS } from "./connection.ts";

/** Makes the call that opens the stream. Its lanes must be set up first, since bytes can come before the answer. */
type Open = <M extends Method>(method: M, params: Omit<Params<M>, "stream">) => Promise<Result<M>>;

export interface StreamOptions {
  signal?: AbortSignal;
  /** Absent: the largest. A smaller one saves memory when there are many streams. */
  window?: number;
  /** By lane, how many bytes the client has so far. It is asked at each attempt. */
  from?(): number[];
  /** Wait out `offline` from the first attempt on, as when an earlier part of the work has arrived. */
  sent?: boolean;
  patienceMs?: number;
  /** Hears of each attempt that failed only because of the link. */
  onLoss?(error: unknown): void;
}

/**
 * Runs `attempt` on a stream to a machine, and on a new one after each loss, until it ends by itself.
 * As `deliver` does, it fails with `offline` if nothing was sent, and with `lost` if contact was lost for good.
 * An attempt must not settle while one of its sinks is writing, or the next would be told too low an offset.
 */
export async function withStream<T>(
  connection: Connection,
  attempt: (stream: Stream, open: Open) => Promise<T>,
  options: StreamOptions = {},
): Promise<T> {
  const { signal, window = LIMITS.streamWindowBytes, patienceMs = PATIENCE_MS } = options;
  let { sent } = options;
  let outage: { since: number; attempts: number } | undefined;
  for (;;) {
    signal?.throwIfAborted();
    let stream: Stream | undefined;
    const abandon = () => stream?.close(signal?.reason);
    signal?.addEventListener("abort", abandon);
    try {
      const peer = connection.openPeer();
      const opened = peer.openStream({ id: randomId(), window, from: options.from?.() }, "client");
      stream = opened;
      return await attempt(opened, (method, params) =>
        peer.call(method, { ...params, stream: opened.offer } as Params<typeof method>),
      );
    } catch (error) {
      signal?.throwIfAborted();
      sent ||= isKind(error, "lost") || stream?.answered;
      const { status } = connection;
      // A connection that was refused for good says why, as when its key has been revoked.
      if (status.state === "closed" && isTransient(error) && !isTransient(status.problem))
        throw status.problem;
      if (!sent || !isTransient(error) || status.state === "closed") throw error;
      if (stream?.answered) outage = undefined;
      options.onLoss?.(error);
    } finally {
      signal?.removeEventListener("abort", abandon);
      stream?.close();
    }
    outage ??= { since: performance.now(), attempts: 0 };
    if (performance.now() - outage.since > patienceMs)
      throw new FarhandError(
        "lost",
        "Contact was lost before the machine confirmed this. It may have taken effect.",
      );
    await pause(backoff(outage.attempts++, 100, 1_000), signal);
  }
}

/** Waits for all the work of an attempt. The first failure closes the stream, and is thrown once the rest has stopped. */
export async function together(stream: Stream, work: Promise<unknown>[]): Promise<void> {
  const failures: unknown[] = [];
  const fail = (error: unknown) => {
    failures.push(error);
    stream.close();
  };
  await Promise.all(work.map((part) => part.catch(fail)));
  // A call's own failure says more than the closing of its stream, which can come first.
  if (failures.length > 0) throw failures.find((error) => !isKind(error, "lost")) ?? failures[0];
}
