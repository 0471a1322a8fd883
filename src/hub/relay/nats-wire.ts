import { headers, type Msg, type NatsConnection } from "@nats-io/transport-node";
import { randomId } from "../../base/ids.ts";

/** Holds "MESSAGE INDEX COUNT" on each piece of a value that is over the server's payload limit. */
const PIECE_HEADER = "Farhand-Piece";
const HEADER_ROOM = 256;
/** Pieces whose fellows have not come by then were lost. */
const GATHER_MS = 30_000;

/** JSON values of any size over NATS. A value that loses a piece is lost whole. */
export class Wire {
  constructor(
    private readonly connection: NatsConnection,
    /** Keeps this installation's traffic apart from any other on the same servers. */
    private readonly prefix: string,
    private readonly onFault: (error: unknown) => void,
  ) {}

  send(subject: string, value: unknown, replyTo?: string): void {
    const { connection, prefix } = this;
    // An answer can be ready only after the hub has stopped.
    if (connection.isClosed()) return;
    const bytes = Buffer.from(JSON.stringify(value));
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
  listen<Value>(
    subject: string,
    listener: (value: Value | undefined, route: { subject: string; replyTo: string }) => void,
  ): () => void {
    const { prefix } = this;
    const gather = gatherer();
    const subscription = this.connection.subscribe(prefix + subject, {
      callback: (error, message) => {
        try {
          if (error) throw error;
          const route = {
            subject: message.subject.slice(prefix.length),
            replyTo: message.reply?.slice(prefix.length) ?? "",
          };
          if (message.headers?.code === 503) return listener(undefined, route);
          const text = gather(message);
          if (text !== undefined) listener(JSON.parse(text), route);
        } catch (fault) {
          // Thrown from here, it would stop the client's reader, and with it every subscription.
          this.onFault(fault);
        }
      },
    });
    return () => subscription.unsubscribe();
  }
}

/** Gives a message's text, once it is whole. */
function gatherer(): (message: Msg) => string | undefined {
  const partial = new Map<string, { pieces: Uint8Array[]; timer: NodeJS.Timeout }>();
  return (message) => {
    const [id, index, count] = message.headers?.get(PIECE_HEADER).split(" ") ?? [];
    if (!id) return message.string();
    if (index === "0")
      partial.set(id, { pieces: [], timer: setTimeout(() => partial.delete(id), GATHER_MS).unref() });
    const held = partial.get(id);
    if (!held || held.pieces.push(Buffer.from(message.data)) < Number(count)) return undefined;
    clearTimeout(held.timer);
    partial.delete(id);
    return Buffer.concat(held.pieces).toString();
  };
}
