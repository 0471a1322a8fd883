import type { Socket } from "node:net";
import type { Exit, SandboxIncident } from "../platform/processes/shell.ts";
import type { TerminalSize } from "../protocol/terminal.ts";

// What a daemon and a keeper say to each other. A keeper outlives upgrades, so a later daemon must still read all of this.

interface Program {
  directory: string;
  environment: NodeJS.ProcessEnv;
}

/** What to start. */
export type Spec =
  | (Program & {
      type: "command";
      command: string;
      /** stderr is output 1, and not part of output 0. What the shell leaves running is then heard for only a moment more. */
      apart: boolean;
      input: boolean;
      sandbox?: { working: boolean; rules: unknown; programFolders: readonly string[] };
    })
  | (Program & { type: "terminal"; program: string; args: string[]; name?: string; size: TerminalSize })
  | { type: "connection"; host: string; port: number };

/** How much of each output the keeper holds. */
export interface Holding {
  /** The program waits while this much is not yet taken. */
  ahead: number;
  /** This much of what was taken stays, for the next daemon. While there is none, older output is dropped. Absent: none is. */
  history?: number;
  /** Only this much of the start is wanted, and the rest is counted. */
  first?: number;
}

export interface State {
  /** Absent: it is a connection, or has yet to start. */
  pid?: number;
  /** Absent: its shell is still running. */
  exit?: Exit;
  /** Why it could not start, or how its connection broke. */
  failure?: string;
  /** It will print no more. */
  silent?: boolean;
  /** Something that it left running still held its output, and is no longer heard. */
  unheard?: boolean;
  /** Nothing of it runs any more. */
  over?: boolean;
  /** The keeper ended it at its deadline. */
  expired?: boolean;
  incidents: SandboxIncident[];
  /** By output, how many bytes came past `first`. */
  surplus: number[];
  /** With `first`, once it has exited: the SHA-256 of each whole output. */
  digests?: string[];
}

/** A process as the next daemon finds it. `note` is whatever the last one wrote. */
export interface Found {
  id: string;
  note: unknown;
  outputs: { start: number; taken: number }[];
  msLeft?: number;
}

export type Order =
  /** Makes the sender the keeper's daemon. */
  | { type: "attach" }
  /** Ends everything, and then the keeper. */
  | { type: "quit" }
  | { type: "prepare"; programFolders: readonly string[] }
  /** The first deadline comes with it, since the daemon may die before it can say more. */
  | { type: "start"; id: string; spec: Spec; holding: Holding; note: unknown; msLeft?: number }
  | { type: "note"; id: string; note: unknown }
  /** The keeper enforces this only while it has no daemon. */
  | { type: "deadline"; id: string; ms?: number }
  | { type: "take"; id: string; output: number; offset: number }
  | { type: "resize"; id: string; size: TerminalSize }
  | { type: "endInput"; id: string }
  | { type: "forget"; id: string }
  /** Gives the message's bytes to the program, less any before `offset` that this writer gave already. Answered with the writer's count. */
  | { type: "write"; id: string; ask: number; writer: string; offset?: number }
  | { type: "end"; id: string; ask: number };

export type Report =
  /** The answer to `attach`. Each process's output and state follow, and then `ready`. */
  | { type: "found"; processes: Found[] }
  | { type: "ready" }
  | { type: "output"; id: string; output: number }
  | { type: "state"; id: string; state: State }
  | { type: "answer"; ask: number; value: number };

const HEADER_BYTES = 8;

/** A socket of messages. Each is the length of its JSON and that of its bytes, and then the two. */
export class Channel<Incoming, Outgoing> {
  private pieces: Buffer[] = [];
  private held = 0;
  private lengths?: { json: number; bytes: number };

  constructor(
    readonly socket: Socket,
    private readonly onMessage: (message: Incoming, bytes: Buffer[]) => void,
  ) {
    // An error is followed by `close`, which is where the owner acts.
    socket.on("data", (piece) => this.receive(piece)).on("error", () => undefined);
  }

  send(message: Outgoing, bytes?: Uint8Array): void {
    const { socket } = this;
    if (!socket.writable) return;
    const head = Buffer.from(" ".repeat(HEADER_BYTES) + JSON.stringify(message));
    head.writeUInt32BE(head.length - HEADER_BYTES);
    head.writeUInt32BE(bytes?.length ?? 0, 4);
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    socket.write(head);
    if (bytes?.length) socket.write(bytes);
  }

  private receive(piece: Buffer): void {
    this.pieces.push(piece);
    this.held += piece.length;
    for (;;) {
      if (!this.lengths && this.held >= HEADER_BYTES) {
        const header = Buffer.concat(this.shift(HEADER_BYTES));
        this.lengths = { json: header.readUInt32BE(), bytes: header.readUInt32BE(4) };
      }
      const { lengths } = this;
      if (!lengths || this.held < lengths.json + lengths.bytes) return;
      this.lengths = undefined;
      this.onMessage(
        JSON.parse(Buffer.concat(this.shift(lengths.json)).toString()),
        this.shift(lengths.bytes),
      );
    }
  }

  /** Takes bytes in the pieces that they came in, which saves copying them. */
  private shift(length: number): Buffer[] {
    const taken: Buffer[] = [];
    this.held -= length;
    for (let left = length, piece = this.pieces[0]; left > 0 && piece; piece = this.pieces[0]) {
      taken.push(piece.subarray(0, left));
      if (piece.length > left) this.pieces[0] = piece.subarray(left);
      else this.pieces.shift();
      left -= piece.length;
    }
    return taken;
  }
}
