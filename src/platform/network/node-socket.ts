import type { Socket as Connection } from "node:net";
import type { WebSocket } from "ws";
import type { Socket } from "../../protocol/peer.ts";
import { countTraffic } from "../garbage.ts";

/**
 * A WebSocket from `ws`, for a peer. It writes the frames of one tick with one system call, which is most of what
 * relaying a token costs. So the further a busy hub falls behind, the less each token takes.
 */
export class NodeSocket implements Socket {
  constructor(
    readonly socket: WebSocket,
    protected readonly connection: Connection,
  ) {
    socket.on("message", (data: Buffer, isBinary) => isBinary && countTraffic(data.length));
  }

  get bufferedAmount(): number {
    return this.socket.bufferedAmount;
  }

  send(message: string | Uint8Array): void {
    if (this.connection.writableCorked === 0) {
      this.connection.cork();
      process.nextTick(() => this.connection.uncork());
    }
    if (typeof message !== "string") countTraffic(message.length);
    this.socket.send(message);
  }

  close(): void {
    this.socket.close();
  }

  terminate(): void {
    this.socket.terminate();
  }

  addEventListener(type: "message" | "close" | "error", listener: (event: { data: unknown }) => void): void {
    if (type !== "message") this.socket.on(type, (data: unknown) => listener({ data }));
    else this.socket.on(type, (data: Buffer, isBinary) => listener({ data: isBinary ? data : String(data) }));
  }
}

/** The dialler's end. A command that is done need not stay for the other side's goodbye, which is a round trip away. */
export class DialledSocket extends NodeSocket {
  override close(): void {
    super.close();
    this.connection.destroySoon();
  }
}
