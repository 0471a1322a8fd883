import { headers, type Msg, type NatsConnection } from "@nats-io/transport-node";
import { type Deferred, deferred } from "../../base/async.ts";
import { type Failure, FarhandError, toFailure } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { type Address, noLink, type RelayedCall } from "./bus.ts";

/** Holds "MESSAGE INDEX COUNT" on each piece of a value that is over the server's payload limit. */
const PIECE_HEADER = "Farhand-Piece";
const HEADER_ROOM = 256;
/** A value that is still missing pieces after this long is dropped. */
const GATHER_MS = 30_000;

/** Where a message came, and where to answer it. */
type Route = { subject: string; replyTo: string };

/** JSON values or bytes of any size over NATS. A value that loses a piece is lost whole. */
export class Wire {
  /** The pieces so far of each large value. */
  private readonly partial = new Map<string, { pieces: Uint8Array[]; timer: NodeJS.Timeout }>();

  constructor(
    private readonly connection: NatsConnection,
    /** Keeps this installation's traffic apart from any other on the same servers. */
    private readonly prefix: string,
    private readonly onFault: (error: unknown) => void,
  ) {}

  send(subject: string, value: unknown, replyTo?: string): void {
    this.sendBytes(subject, Buffer.from(JSON.stringify(value)), replyTo);
  }

  sendBytes(subject: string, bytes: Uint8Array, replyTo?: string): void {
    const { connection, prefix } = this;
    // An answer can be ready only after the hub has stopped.
    if (connection.isClosed()) return;
    const size = (connection.info?.max_payload ?? 2 ** 20) - HEADER_ROOM;
    const reply = replyTo && prefix + replyTo;
    if (bytes.length <= size) {
      connection.publish(prefix + subject, bytes, { reply });
      return;
    }
    const [message, count] = [randomId(), Math.ceil(bytes.length / size)];
    for (let index = 0; index < count; index++) {
      const marks = headers();
      marks.set(PIECE_HEADER, `${message} ${index} ${count}`);
      const piece = bytes.subarray(index * size, (index + 1) * size);
      connection.publish(prefix + subject, piece, { reply, headers: marks });
    }
  }

  /** The listener gets `undefined` on a reply subject if nobody was there to take what was sent. */
  listen<Value>(subject: string, listener: (value: Value | undefined, route: Route) => void): () => void {
    return this.listenForBytes(subject, (bytes, route) =>
      listener(bytes && JSON.parse(new TextDecoder().decode(bytes)), route),
    );
  }

  listenForBytes(
    subject: string,
    listener: (bytes: Uint8Array | undefined, route: Route) => void,
  ): () => void {
    const { prefix } = this;
    const subscription = this.connection.subscribe(prefix + subject, {
      callback: (error, message) => {
        try {
          if (error) throw error;
          const route = {
            subject: message.subject.slice(prefix.length),
            replyTo: message.reply?.slice(prefix.length) ?? "",
          };
          if (message.headers?.code === 503) return listener(undefined, route);
          const bytes = this.gather(message);
          if (bytes) listener(bytes, route);
        } catch (fault) {
          // Thrown from here, it would stop the client's reader, and with it every subscription.
          this.onFault(fault);
        }
      },
    });
    return () => subscription.unsubscribe();
  }

  close(): void {
    for (const { timer } of this.partial.values()) clearTimeout(timer);
  }

  /** Gives a message's bytes, once they are whole. */
  private gather(message: Msg): Uint8Array | undefined {
    const { partial } = this;
    const [id, index, count] = message.headers?.get(PIECE_HEADER).split(" ") ?? [];
    if (!id) return message.data;
    if (index === "0")
      partial.set(id, { pieces: [], timer: setTimeout(() => partial.delete(id), GATHER_MS).unref() });
    const held = partial.get(id);
    if (!held || held.pieces.push(Buffer.from(message.data)) < Number(count)) return undefined;
    clearTimeout(held.timer);
    partial.delete(id);
    return Buffer.concat(held.pieces);
  }
}

const PROBE_MS = 1_000;
/** How many probes in a row may go unanswered. */
const MAX_SILENT_PROBES = 15;

/** A probe asks whether the call with the same reply subject is still being worked on. */
type Request = { address: Address; call: RelayedCall } | "probe";
type Reply = { value: unknown } | { failure: Failure } | "working" | "unknown";

interface Pending {
  hub: string;
  answer: Deferred<unknown>;
  /** Ticks since it was sent, or since its hub last spoke of it. */
  silence: number;
  probed: boolean;
}

/**
 * Calls between hubs. A call can rightly take minutes, so it has no deadline. Its caller probes instead, and so learns
 * within seconds that the other hub has died, or that the call or its answer was lost.
 */
export class Calls {
  private readonly pending = new Map<string, Pending>();
  private readonly serving = new Set<string>();
  private readonly prober = setInterval(() => this.probe(), PROBE_MS).unref();
  private lastCall = 0;

  constructor(
    private readonly wire: Wire,
    private readonly hub: string,
    private readonly answerHere: (address: Address, call: RelayedCall) => Promise<unknown>,
  ) {
    wire.listen<Request>(`call.${hub}`, (request, { replyTo }) => request && this.serve(request, replyTo));
    wire.listen<Reply>(`reply.${hub}.*`, (reply, { subject }) => this.settle(subject, reply));
  }

  make(address: Address, call: RelayedCall): Promise<unknown> {
    const replyTo = `reply.${this.hub}.${++this.lastCall}`;
    const answer = deferred<unknown>();
    this.wire.send(`call.${address.hub}`, { address, call } satisfies Request, replyTo);
    this.pending.set(replyTo, { hub: address.hub, answer, silence: 0, probed: false });
    return answer.promise;
  }

  /** Fails every pending call, when this hub has lost the bus. */
  abandon(): void {
    for (const replyTo of this.pending.keys()) this.settle(replyTo, "unknown");
  }

  close(): void {
    clearInterval(this.prober);
    this.abandon();
  }

  private serve(request: Request, replyTo: string): void {
    const reply = (message: Reply) => this.wire.send(replyTo, message);
    if (request === "probe") {
      reply(this.serving.has(replyTo) ? "working" : "unknown");
      return;
    }
    this.serving.add(replyTo);
    this.answerHere(request.address, request.call)
      .then((value) => reply({ value }))
      .catch((error) => reply({ failure: toFailure(error) }))
      .finally(() => this.serving.delete(replyTo));
  }

  private settle(replyTo: string, reply: Reply | undefined): void {
    const call = this.pending.get(replyTo);
    if (!call) return;
    call.silence = 0;
    if (reply === "working") return;
    this.pending.delete(replyTo);
    // Nobody took the call itself, so it is certain that it had no effect.
    if (reply === undefined && !call.probed) call.answer.reject(noLink());
    else if (reply === undefined || reply === "unknown")
      call.answer.reject(new FarhandError("lost", "Contact with the machine's hub was lost."));
    else if ("failure" in reply) call.answer.reject(FarhandError.from(reply.failure));
    else call.answer.resolve(reply.value);
  }

  private probe(): void {
    for (const [replyTo, call] of this.pending) {
      if (++call.silence > MAX_SILENT_PROBES) this.settle(replyTo, "unknown");
      else if (call.silence > 1) {
        call.probed = true;
        this.wire.send(`call.${call.hub}`, "probe" satisfies Request, replyTo);
      }
    }
  }
}
