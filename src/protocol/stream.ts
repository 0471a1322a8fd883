import { Changes, untilAborted } from "../base/async.ts";
import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "./limits.ts";
import {
  closeFrame,
  NO_BYTES,
  PLAIN_CLOSE,
  reasonIn,
  type StreamFrame,
  type StreamOffer,
} from "./stream-frames.ts";

/** Where a lane's bytes come from. After a loss it is asked again for bytes that were not released. */
export interface Source {
  /** Waits for the bytes at this offset, and gives one or more. Undefined: there will be none. */
  read(offset: number, signal: AbortSignal): Promise<Uint8Array | undefined>;
  /** The reader has everything before this offset. */
  release?(offset: number): void;
}

/** Where a lane's bytes go. The sender is held back for as long as a write takes. */
export interface Sink {
  write(bytes: Uint8Array, offset: number): unknown;
  /** It may be called again after a loss. */
  end?(): unknown;
}

interface Outgoing {
  source: Source;
  /** Absent: the reader has yet to say where to start. */
  taken?: number;
  sent: number;
  ended: boolean;
  finished: boolean;
}

interface Incoming {
  /** What has arrived, and waits for the sink. */
  pieces: Uint8Array[];
  arrived: number;
  taken: number;
  ended: boolean;
  finished: boolean;
}

/** Sends a frame, and calls `onSent` once it has left the socket's queue. */
type Transmit = (frame: StreamFrame, onSent?: () => void) => void;

/**
 * One end of a stream between a client and a machine. A stream never repairs a loss: it closes as `lost`, and the
 * client opens another, in which each lane goes on from where its reader stands.
 */
export class Stream {
  private readonly outgoing = new Map<number, Outgoing>();
  private readonly incoming = new Map<number, Incoming>();
  private readonly changes = new Changes();
  private readonly closing = new AbortController();
  private silentBeats = 0;
  /** Aborts, with the reason, when the stream has closed. */
  readonly closed = this.closing.signal;
  /** Whether anything has come from the other end. */
  answered = false;

  /** `side` says whose end this is. The client speaks only once the machine has, so that no frame overtakes the call. */
  constructor(
    readonly offer: StreamOffer,
    private readonly side: "client" | "machine",
    private readonly transmit: Transmit,
  ) {}

  /** Sends a source's bytes as fast as their reader takes them. Resolves once it has taken their end. */
  async send(lane: number, source: Source): Promise<void> {
    const taken = this.side === "machine" ? (this.offer.from?.[lane] ?? 0) : undefined;
    const state: Outgoing = { source, taken, sent: taken ?? 0, ended: false, finished: false };
    this.outgoing.set(lane, state);
    const room = () => (state.taken === undefined ? 0 : state.taken + this.offer.window - state.sent);
    for (;;) {
      await this.changes.until(() => room() > 0, this.closed);
      const bytes = (await untilAborted(source.read(state.sent, this.closed), this.closed))?.subarray(
        0,
        room(),
      );
      if (!bytes) break;
      const frame = { ...this.frame("data", lane, state.sent), bytes };
      state.sent += bytes.length;
      await untilAborted(new Promise<void>((resolve) => this.transmit(frame, resolve)), this.closed);
    }
    state.ended = true;
    this.transmit(this.frame("end", lane, state.sent));
    await this.changes.until(() => state.finished, this.closed);
  }

  /** Writes a lane's bytes, from `offset` on, to a sink. It settles only when no write is under way. */
  async receive(lane: number, sink: Sink, offset = this.offer.from?.[lane] ?? 0): Promise<void> {
    const state: Incoming = { pieces: [], arrived: offset, taken: offset, ended: false, finished: false };
    this.incoming.set(lane, state);
    if (this.side === "machine") this.transmit(this.frame("taken", lane, offset));
    for (let told = offset; ; ) {
      await this.changes.until(() => state.pieces.length > 0 || state.ended, this.closed);
      const bytes = state.pieces.shift();
      if (!bytes) break;
      await sink.write(bytes, state.taken);
      state.taken += bytes.length;
      if (state.taken - told < this.offer.window / 8) continue;
      told = state.taken;
      this.reportIncoming(lane, state);
    }
    await sink.end?.();
    state.finished = true;
    this.reportIncoming(lane, state);
  }

  /** Lets a machine's work on the stream run on after its call is answered. If the work fails, the client is told why. */
  serve(...work: Promise<unknown>[]): void {
    for (const part of work) part.catch((error) => this.close(error));
  }

  close(error?: unknown): void {
    if (this.closed.aborted) return;
    this.transmit(closeFrame(this.offer.id, error));
    this.closing.abort(error ?? PLAIN_CLOSE);
  }

  take(frame: StreamFrame): void {
    if (this.closed.aborted) return;
    this.silentBeats = 0;
    this.answered = true;
    if (frame.kind === "close") this.closing.abort(reasonIn(frame));
    else if (frame.kind === "ping") this.reportAll();
    else if (frame.kind === "data" || frame.kind === "end") this.takeBytes(frame);
    else this.takeReceipt(frame);
    this.changes.notify();
  }

  /** Runs at each heartbeat of the socket, since a hub further on may have died, or lost a lane's last frame. */
  beat(): void {
    if (++this.silentBeats > LIMITS.missedHeartbeats)
      this.close(new FarhandError("lost", "The other end of the stream stopped answering."));
    else this.transmit(this.frame("ping", 0, 0));
  }

  private takeBytes({ kind, lane, offset, bytes }: StreamFrame): void {
    const state = this.incoming.get(lane);
    if (!state || state.ended) return;
    if (offset !== state.arrived) this.close(new FarhandError("lost", "A piece of the stream went missing."));
    else if (offset + bytes.length > state.taken + this.offer.window)
      this.close(new FarhandError("too_large", "More was sent on a stream than its window allows."));
    else if (kind === "end") state.ended = true;
    else if (bytes.length > 0) {
      state.pieces.push(bytes);
      state.arrived += bytes.length;
    }
  }

  private takeReceipt({ kind, lane, offset }: StreamFrame): void {
    const state = this.outgoing.get(lane);
    if (!state) return;
    if (state.taken === undefined) state.sent = offset;
    else if (offset < state.taken || offset > state.sent) return;
    state.taken = offset;
    state.finished ||= kind === "finished";
    state.source.release?.(offset);
  }

  private reportAll(): void {
    // An answer that names no lane skips the queue, in which the others may wait long.
    this.transmit(this.frame("taken", NO_LANE, 0));
    for (const [lane, state] of this.incoming) this.reportIncoming(lane, state);
    for (const [lane, { taken, sent, ended, finished }] of this.outgoing)
      if (taken !== undefined && !finished && (ended || sent > taken))
        this.transmit(this.frame(ended ? "end" : "data", lane, sent));
  }

  private reportIncoming(lane: number, { finished, taken }: Incoming): void {
    if (!this.closed.aborted) this.transmit(this.frame(finished ? "finished" : "taken", lane, taken));
  }

  private frame(kind: StreamFrame["kind"], lane: number, offset: number): StreamFrame {
    return { kind, stream: this.offer.id, lane, offset, bytes: NO_BYTES };
  }
}

const NO_LANE = 255;
