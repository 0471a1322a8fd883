import { type Deferred, deferred } from "../base/async.ts";
import { FarhandError, toFailure } from "../base/errors.ts";
import { BulkQueue } from "./bulk-queue.ts";
import { type Call, checkProtocol, encode, type Frame, FrameDecoder, HELLO, type Hello } from "./frames.ts";
import { LIMITS } from "./limits.ts";
import {
  type Method,
  type Notice,
  type NoticeName,
  type Params,
  parseResult,
  type Result,
} from "./methods.ts";
import type { CallerIdentity } from "./records.ts";
import { Stream } from "./stream.ts";
import { decodeStreamFrame, encodeStreamFrame, type StreamFrame, type StreamOffer } from "./stream-frames.ts";

/** An open WebSocket, a browser's or one from `ws`. */
export interface Socket {
  readonly bufferedAmount: number;
  send(message: string | Uint8Array<ArrayBuffer>): void;
  close(): void;
  /** Drops the connection without waiting for the other side. Browsers can't. */
  terminate?(): void;
  /** `data` is a string for a text message, and bytes for a binary one. */
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close" | "error", listener: () => void): void;
}

export interface PeerOptions {
  /** The side that dialled says hello first. */
  role: "dialler" | "acceptor";
  heartbeatMs?: number;
  /** An error thrown here turns the other side away, before it counts as connected. */
  onHello?(hello: Hello): void;
  onCall?(call: Call, peer: Peer): unknown;
  /** An error thrown here closes the connection. */
  onNotice?(name: string, params: unknown): void;
  /** Present: this end has no streams of its own, and passes their frames on. */
  onStreamFrame?(frame: StreamFrame): void;
  /** Runs at each heartbeat for as long as the other side is alive. */
  onHeartbeat?(): void;
}

/** One end of a connection: the greeting, calls in both directions, notices, streams and heartbeats. */
export class Peer {
  private readonly decoder = new FrameDecoder();
  private readonly pending = new Map<number, Deferred<unknown>>();
  private readonly streams = new Map<string, Stream>();
  private readonly bulk = new BulkQueue((frame) => this.writeStreamFrame(frame));
  private readonly greeting = deferred<boolean>();
  private readonly ending = deferred<FarhandError>();
  private readonly heartbeat: ReturnType<typeof setInterval>;
  private heardHello = false;
  private reason?: FarhandError;
  private lastCall = 0;
  private silentBeats = 0;
  /** At most this much of what the socket has yet to send is calls and answers. */
  private awaitedBytes = 0;

  /** Resolves, with the reason, when the connection has ended. */
  readonly closed = this.ending.promise;
  /** True once both sides have said hello; false if the connection ended first. */
  readonly greeted = this.greeting.promise;

  constructor(
    private readonly socket: Socket,
    private readonly options: PeerOptions,
  ) {
    const dropped = () => this.end(new FarhandError("lost", "The connection closed."));
    socket.addEventListener("message", ({ data }) => this.receive(data));
    socket.addEventListener("close", dropped);
    socket.addEventListener("error", dropped);
    this.heartbeat = setInterval(() => this.beat(), options.heartbeatMs ?? LIMITS.heartbeatMs);
    if (options.role === "dialler") this.send(HELLO);
  }

  get isOpen(): boolean {
    return this.reason === undefined;
  }

  async call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return parseResult(method, await this.forward(method, params));
  }

  /** Makes a call without reading it or its answer, so that fields from newer peers pass through. */
  async forward(method: string, params: unknown, caller?: CallerIdentity): Promise<unknown> {
    if (this.reason) throw new FarhandError("offline", this.reason.message);
    const id = ++this.lastCall;
    const frames = encode({ type: "call", id, method, params, caller });
    const answer = deferred<unknown>();
    this.pending.set(id, answer);
    this.write(frames, { awaited: true });
    return answer.promise;
  }

  notify<N extends NoticeName>(name: N, params: Notice<N>): void {
    if (this.heardHello) this.send({ type: "notice", name, params });
  }

  /** Makes this side's end of a stream. */
  openStream(offer: StreamOffer, side: "client" | "machine"): Stream {
    if (this.reason) throw new FarhandError("offline", this.reason.message);
    if (this.streams.has(offer.id))
      throw new FarhandError("conflict", `The stream ${offer.id} is open already.`);
    if (this.streams.size >= LIMITS.streamsPerMachine)
      throw new FarhandError("too_large", `${this.streams.size} streams are open on this connection.`);
    const stream = new Stream(offer, side, (frame, onSent) => this.sendStreamFrame(frame, onSent));
    this.streams.set(offer.id, stream);
    stream.closed.addEventListener("abort", () => this.streams.delete(offer.id));
    return stream;
  }

  /** A stream's bytes wait their turn, and what steers the stream goes at once. */
  sendStreamFrame(frame: StreamFrame, onSent?: () => void): void {
    if (this.reason) return;
    if (frame.kind === "close") this.bulk.drop(frame.stream);
    if (isBulk(frame)) this.bulk.add(frame, onSent);
    // A stream recovers from a loss, so a flood of these is no reason to end the whole connection.
    else if (this.socket.bufferedAmount < 0.75 * LIMITS.sendQueueBytes) this.writeStreamFrame(frame);
  }

  /** Ends the connection, and tells the other side why. */
  close(reason = new FarhandError("lost", "The other side closed the connection.")): void {
    this.send({ type: "bye", error: toFailure(reason) });
    this.end(reason);
    this.socket.close();
  }

  private send(frame: Frame): void {
    this.write(encode(frame), { awaited: frame.type === "result" });
  }

  /** Sends frames, or drops a reader that is too far behind. Calls and answers get more room, as waiting limits them. */
  private write(frames: Parameters<Socket["send"]>[0][], { awaited }: { awaited: boolean }): void {
    if (this.reason) return;
    const queued = this.socket.bufferedAmount;
    this.awaitedBytes = Math.min(this.awaitedBytes, queued, LIMITS.awaitedQueueBytes);
    if (queued - this.awaitedBytes > LIMITS.sendQueueBytes) {
      this.abandon("The other side stopped reading.");
      return;
    }
    for (const frame of frames) this.socket.send(frame);
    if (awaited) this.awaitedBytes += this.socket.bufferedAmount - queued;
  }

  private writeStreamFrame(frame: StreamFrame): void {
    this.write([encodeStreamFrame(frame)], { awaited: false });
  }

  private receive(message: unknown): void {
    if (this.reason) return;
    this.silentBeats = 0;
    try {
      if (typeof message === "string") this.handle(this.decoder.decode(message));
      else this.handleStreamFrame(decodeStreamFrame(bytesOf(message)));
    } catch (error) {
      this.close(FarhandError.from(toFailure(error)));
    }
  }

  private handleStreamFrame(frame: StreamFrame | undefined): void {
    this.requireHello();
    if (!frame) return;
    if (isBulk(frame)) this.bulk.noteArrival(frame);
    if (frame.kind === "close") this.bulk.drop(frame.stream);
    if (frame.kind === "arrived") this.bulk.noteDelivery(frame.offset);
    else if (this.options.onStreamFrame) this.options.onStreamFrame(frame);
    else this.streams.get(frame.stream)?.take(frame);
  }

  private requireHello(): void {
    if (!this.heardHello) throw new FarhandError("invalid", "The first frame must be a hello.");
  }

  private handle(frame: Frame | undefined): void {
    if (!frame) return;
    if (frame.type !== "hello" && frame.type !== "bye") this.requireHello();
    switch (frame.type) {
      case "hello":
        checkProtocol(frame);
        if (this.heardHello) break;
        this.options.onHello?.(frame);
        if (this.options.role === "acceptor") this.send(HELLO);
        this.heardHello = true;
        this.greeting.resolve(true);
        break;
      case "call":
        void this.answer(frame);
        break;
      case "result":
        this.takePending(frame.id)?.resolve(frame.value);
        break;
      case "failure":
        this.takePending(frame.id)?.reject(FarhandError.from(frame.error));
        break;
      case "notice":
        this.options.onNotice?.(frame.name, frame.params);
        break;
      case "ping":
        // A browser slows the timers of a hidden tab, but it still answers messages.
        this.send({ type: "pong" });
        break;
      case "bye":
        this.end(FarhandError.from(frame.error));
        this.socket.close();
        break;
    }
  }

  private async answer(call: Call): Promise<void> {
    try {
      if (!this.options.onCall) throw new FarhandError("unsupported", "This peer takes no calls.");
      this.send({ type: "result", id: call.id, value: await this.options.onCall(call, this) });
    } catch (error) {
      const failure = toFailure(error);
      // The message can quote the call, which can be as large as a value may be.
      this.send({
        type: "failure",
        id: call.id,
        error: { ...failure, message: failure.message.slice(0, 4_000) },
      });
    }
  }

  private takePending(id: number): Deferred<unknown> | undefined {
    const answer = this.pending.get(id);
    this.pending.delete(id);
    return answer;
  }

  private beat(): void {
    if (++this.silentBeats >= LIMITS.missedHeartbeats) {
      this.abandon("The other side stopped answering.");
    } else if (this.heardHello) {
      this.send({ type: "ping" });
      for (const stream of this.streams.values()) stream.beat();
      this.options.onHeartbeat?.();
    }
  }

  private abandon(message: string): void {
    this.end(new FarhandError("lost", message));
    if (this.socket.terminate) this.socket.terminate();
    else this.socket.close();
  }

  private end(reason: FarhandError): void {
    if (this.reason) return;
    this.reason = reason;
    clearInterval(this.heartbeat);
    // A side that turned this one away has read none of its calls.
    const failure = this.heardHello ? new FarhandError("lost", reason.message) : reason;
    for (const answer of this.pending.values()) answer.reject(failure);
    for (const stream of this.streams.values()) stream.close(failure);
    this.pending.clear();
    this.greeting.resolve(false);
    this.ending.resolve(reason);
  }
}

function isBulk({ kind }: StreamFrame): boolean {
  return kind === "data" || kind === "end";
}

/** `ws` gives a binary message as a Buffer, and a browser as an ArrayBuffer. */
function bytesOf(message: unknown): Uint8Array {
  return message instanceof Uint8Array ? message : new Uint8Array(message as ArrayBuffer);
}
