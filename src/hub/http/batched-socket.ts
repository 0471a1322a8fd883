import type { Writable } from "node:stream";
import type { WebSocket } from "ws";
import type { Socket } from "../../protocol/peer.ts";

/**
 * Writes the frames of one tick with one system call, which is most of what relaying a token costs.
 * So the further a busy hub falls behind, the less each token takes.
 */
export class BatchedSocket implements Socket {
  constructor(
    private readonly socket: WebSocket,
    private readonly stream: Writable,
  ) {}

  get bufferedAmount(): number {
    return this.socket.bufferedAmount;
  }

  send(text: string): void {
    if (this.stream.writableCorked === 0) {
      this.stream.cork();
      process.nextTick(() => this.stream.uncork());
    }
    this.socket.send(text);
  }

  close(): void {
    this.socket.close();
  }

  terminate(): void {
    this.socket.terminate();
  }

  addEventListener(type: "message" | "close" | "error", listener: (event: { data: unknown }) => void): void {
    this.socket.on(type, (data: unknown) => listener({ data }));
  }
}
