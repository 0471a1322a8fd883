import { backoff, pause } from "../base/async.ts";
import { FarhandError, isKind, toFailure } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import {
  HUB_METHODS,
  isMethodOf,
  type Method,
  type Notice,
  type NoticeName,
  type Params,
  parseNotice,
  type Result,
} from "../protocol/methods.ts";
import { Peer, type PeerOptions, type Socket } from "../protocol/peer.ts";

const FIRST_REDIAL_MS = 250;
const MAX_REDIAL_MS = 15_000;
/** How long a caller waits for a machine that it has lost touch with. */
export const PATIENCE_MS = LIMITS.heartbeatMs * LIMITS.missedHeartbeats;

export type ConnectionStatus =
  | { state: "connecting"; problem?: FarhandError }
  | { state: "open" }
  | { state: "closed"; problem: FarhandError };

interface ConnectionOptions extends Pick<PeerOptions, "heartbeatMs" | "onHello" | "onCall" | "onHeartbeat"> {
  /** Opens a socket, or throws. An `auth` error ends the connection for good. */
  dial(signal: AbortSignal): Promise<Socket>;
  /** The first socket counts as open before the other side's hello has come, which saves a one-shot command a round trip. */
  eager?: boolean;
  /** `dial` brings the other side back, so what is delivered between two sockets waits for the next. */
  revives?: boolean;
  /** Runs on each new socket before the connection counts as open. */
  introduce?(peer: Peer): Promise<unknown>;
}

/** A connection to a hub or a daemon that dials again by itself until it is closed or refused. */
export class Connection {
  private readonly closing = new AbortController();
  private readonly statusListeners = new Set<(status: ConnectionStatus) => void>();
  private readonly noticeListeners = new Set<(name: string, params: unknown) => void>();
  private waiting = new AbortController();
  private current: ConnectionStatus = { state: "connecting" };
  private latest?: Peer;

  constructor(private readonly options: ConnectionOptions) {
    void this.keepDialling();
  }

  /** Connects, and rejects if the first attempt fails, so that a one-shot command fails at once. */
  static open(options: ConnectionOptions): Promise<Connection> {
    const connection = new Connection(options);
    return new Promise((resolve, reject) => {
      const stop = connection.onStatus((status) => {
        stop();
        if (status.state === "open") return resolve(connection);
        connection.close();
        reject(status.problem);
      });
    });
  }

  get status(): ConnectionStatus {
    return this.current;
  }

  /** The peer on the latest socket, which may have closed since. */
  get peer(): Peer | undefined {
    return this.latest;
  }

  async call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return this.openPeer().call(method, params);
  }

  /** The peer to use now. Throws if there is none. */
  openPeer(): Peer {
    const { current, latest } = this;
    if (current.state === "open" && latest) return latest;
    if (current.state === "closed") throw current.problem;
    throw new FarhandError("offline", "There is no connection to the hub right now.");
  }

  /** Resolves when the other side has been brought back, and rejects if that fails. Undefined: there is nothing to wait for. */
  revival(signal?: AbortSignal): Promise<void> | undefined {
    if (!this.options.revives || this.current.state !== "connecting" || signal?.aborted) return undefined;
    return new Promise((resolve, reject) => {
      signal?.addEventListener("abort", () => resolve(), { once: true });
      const stop = this.onStatus((status) => {
        stop();
        if (status.state === "open") resolve();
        else reject(status.problem);
      });
    });
  }

  /** Gives a function that stops listening. */
  on<N extends NoticeName>(name: N, listener: (notice: Notice<N>) => void): () => void {
    return listen(this.noticeListeners, (arrived, params) => {
      if (arrived === name) listener(parseNotice(name, params));
    });
  }

  onStatus(listener: (status: ConnectionStatus) => void): () => void {
    return listen(this.statusListeners, listener);
  }

  /** Cuts short the wait before the next attempt, as when the network comes back. */
  redialNow(): void {
    this.waiting.abort();
  }

  close(problem = new FarhandError("offline", "The connection was closed.")): void {
    if (this.closing.signal.aborted) return;
    this.closing.abort();
    this.waiting.abort();
    this.latest?.close();
    this.report({ state: "closed", problem });
  }

  private async keepDialling(): Promise<void> {
    let failures = 0;
    while (!this.closing.signal.aborted) {
      const started = performance.now();
      const problem = await this.connectOnce().catch((error) => FarhandError.from(toFailure(error)));
      if (this.closing.signal.aborted) return;
      if (isKind(problem, "auth", "unsupported", "conflict")) return this.close(problem);
      // A socket that opens and drops at once must not reset the backoff.
      if (this.current.state === "open" && performance.now() - started > 1_000) failures = 0;
      this.waiting = new AbortController();
      this.report({ state: "connecting", problem });
      await pause(backoff(failures++, FIRST_REDIAL_MS, MAX_REDIAL_MS), this.waiting.signal);
    }
  }

  /** Lasts as long as one socket does, and gives the reason that it ended. */
  private async connectOnce(): Promise<FarhandError> {
    const { dial, introduce, eager, ...peerOptions } = this.options;
    const skipsGreeting = eager && !this.latest;
    const peer = new Peer(await dial(this.closing.signal), {
      ...peerOptions,
      role: "dialler",
      onNotice: (name, params) => {
        for (const listener of this.noticeListeners) listener(name, params);
      },
    });
    this.latest = peer;
    try {
      if (this.closing.signal.aborted || !(skipsGreeting || (await peer.greeted))) peer.close();
      else await introduce?.(peer);
    } catch (error) {
      peer.close(FarhandError.from(toFailure(error)));
    }
    if (peer.isOpen) this.report({ state: "open" });
    return peer.closed;
  }

  private report(status: ConnectionStatus): void {
    this.current = status;
    for (const listener of [...this.statusListeners]) listener(status);
  }
}

function listen<Listener>(listeners: Set<Listener>, listener: Listener): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Whether a call failed only because of the link, and so may succeed if it is made again. */
export function isTransient(error: unknown): boolean {
  return isKind(error, "offline", "lost", "rate_limited");
}

/** Knows whether a call that starts work may have reached its machine, and tells the machine how long ago. */
export class Trail {
  /** `since`: when it may first have arrived. Absent: it has not been sent. */
  constructor(private since?: number) {}

  get mayHaveArrived(): boolean {
    return this.since !== undefined;
  }

  get onlyAsks(): boolean {
    return this.since === 0;
  }

  /** From now on, sending it again only asks after it. */
  startNothing(): void {
    if (this.mayHaveArrived) this.since = 0;
  }

  async send<T>(call: (age: number | undefined) => Promise<T>): Promise<T> {
    const { since } = this;
    this.since ??= Date.now();
    try {
      return await call(since === undefined ? undefined : Math.max(0, Date.now() - since));
    } catch (error) {
      // Any other failure is a refusal, which comes before the work would start.
      if (since === undefined && error instanceof FarhandError && !isKind(error, "lost", "internal"))
        this.since = undefined;
      throw error;
    }
  }
}

interface DeliveryOptions {
  /** For a method that takes an `age`. */
  trail?: Trail;
  signal?: AbortSignal;
  /** Wait out `offline` too, as when an earlier part of the work has arrived. */
  sent?: boolean;
  patienceMs?: number;
}

/**
 * Sends a command until it is acknowledged. It is carried out once, however often it arrives.
 * Fails at once with `offline` if it could not be sent, and with `lost` if it was sent and no answer ever came.
 */
export async function deliver<M extends Method>(
  connection: Connection,
  method: M,
  params: Params<M>,
  { trail, signal, sent, patienceMs = PATIENCE_MS }: DeliveryOptions = {},
): Promise<Result<M>> {
  let lostAt: number | undefined;
  for (let attempt = 0; ; attempt++) {
    try {
      const revival = connection.revival(signal);
      if (revival) await revival;
      return await (trail?.send((age) => connection.call(method, { ...params, age })) ??
        connection.call(method, params));
    } catch (error) {
      if (isKind(error, "lost") || sent) lostAt ??= performance.now();
      if (lostAt === undefined || !isTransient(error)) throw error;
    }
    await pause(backoff(attempt, 100, 1_000), signal);
    if (signal?.aborted || performance.now() - lostAt > patienceMs) {
      const who = isMethodOf(HUB_METHODS, method) ? "hub" : "machine";
      throw new FarhandError(
        "lost",
        `Contact was lost before the ${who} confirmed this. It may have taken effect.`,
      );
    }
  }
}
