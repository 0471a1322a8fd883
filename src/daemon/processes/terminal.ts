import { StringDecoder } from "node:string_decoder";
import { Changes, pause } from "../../base/async.ts";
import { randomId } from "../../base/ids.ts";
import { WholeSequences } from "../../client/terminal-sequences.ts";
import type { Stream } from "../../protocol/stream.ts";
import { recordSource } from "../../protocol/stream-records.ts";
import {
  sameSize,
  TERMINAL,
  TERMINAL_LANES,
  type TerminalOutput,
  type TerminalSize,
} from "../../protocol/terminal.ts";
import type { Pacer } from "./pacer.ts";
import type { KeptProcess, Note } from "./process.ts";
import { Screen } from "./screen.ts";

/** How much output is drawn in one step. */
const DRAWN_BYTES = 16 * 1024;
/** Lets output gather, so that a busy shell costs at most one record a frame. */
const GATHER_MS = 12;
const FLOOD_MS = 200;
/** A flood is over when nothing has come for this long. */
const CALM_MS = 500;
/** How much of the latest output the backlog keeps. */
const KEPT_LENGTH = 512 * 1024;
/** The most text in one record. */
const READ_LENGTH = 48 * 1024;
/** What each piece counts for on top of its text, so that many tiny ones are bounded too. */
const PIECE_COST = 64;

/** What a terminal was opened for. */
export interface Opening {
  /** The id of the attachment that asks. A new terminal takes it as its own id. */
  id: string;
  /** The chat's id or, for a direct chat, its directory. A person has one running terminal for each chat and name. */
  chat: string;
  name?: string;
  directory: string;
  size: TerminalSize;
}

export interface TerminalNote extends Note {
  kind: "terminal";
  /** Its `size` is the latest. */
  opening: Opening;
}

/** A client that is attached. */
interface Attachment {
  client: string;
  size: TerminalSize;
  /** The `position` of the last record that it has. */
  after?: string;
}

/** A person's shell with its screen. Each client is sent as much as it takes, so a slow one holds nothing up. */
export class Terminal {
  readonly screen: Screen;
  private readonly backlog = new Backlog();
  /** Tells positions in this backlog from those in an earlier daemon's. */
  private readonly epoch = randomId();
  private readonly sequences = new WholeSequences();
  private readonly decoder = new StringDecoder();
  private readonly news = new Changes();
  private readonly attachments = new Set<Attachment>();
  private lastOutput = 0;
  /** What is being drawn was drawn by an earlier daemon too, which has answered its queries. */
  private replaying = false;
  /** The client whose size the shell follows. */
  private typist: string;
  /** When a client last left. */
  lastUsed = performance.now();
  /** Set once the shell has exited and all of its output is on the screen. */
  exitCode?: number;
  /** Resolves then. */
  readonly ended: Promise<void>;

  constructor(
    readonly process: KeptProcess<TerminalNote>,
    private readonly pacer: Pacer,
  ) {
    const { id, size, directory } = this.opening;
    this.typist = id;
    this.screen = new Screen(size, directory, (reply) => this.replaying || process.type(reply));
    this.ended = this.drawAll();
  }

  get opening(): Opening {
    return this.process.note.opening;
  }

  /** Whether no client has been attached for this long, and ending it would end nothing but a prompt. */
  isAbandoned(ms: number): boolean {
    if (this.attachments.size > 0 || performance.now() - this.lastUsed <= ms) return false;
    return !this.process.running || (!this.screen.commands.marks.running && !this.process.hasChildren);
  }

  /** Carries the screen and the keys on a client's stream. `admit` throws once the client may no longer have a terminal. */
  attach(stream: Stream, attachment: Attachment, admit: () => void): void {
    this.attachments.add(attachment);
    stream.closed.addEventListener("abort", () => {
      this.attachments.delete(attachment);
      this.lastUsed = performance.now();
    });
    this.resize(attachment);
    const next = this.follower(attachment.after);
    const screen = recordSource(async (signal) => {
      const output = await next(signal);
      admit();
      return output;
    });
    stream.serve(stream.send(TERMINAL_LANES.screen, screen), this.takeKeys(stream, attachment, admit));
  }

  /** A client's room has changed. The shell follows only if that client was the last to type. */
  resize({ client, size }: Attachment): void {
    for (const attachment of this.attachments) if (attachment.client === client) attachment.size = size;
    if (client !== this.typist || sameSize(size, this.opening.size)) return;
    this.process.resize(size);
    this.process.annotate({ opening: { ...this.opening, size } });
    void this.pacer.run(() => {
      if (sameSize(this.opening.size, this.screen.size)) return;
      this.screen.resize(this.opening.size);
      this.publish("");
    });
  }

  private async takeKeys(stream: Stream, attachment: Attachment, admit: () => void): Promise<void> {
    if (!this.process.running) return;
    const [input, offset] = await this.process.input(`client ${attachment.client}`);
    const write = (keys: Uint8Array, at: number) => {
      admit();
      this.typist = attachment.client;
      this.resize(attachment);
      return input.write(keys, at);
    };
    await stream.receive(TERMINAL_LANES.keys, { write }, offset);
  }

  /** Gives a function that waits for one client's next record. A client that has fallen behind gets a snapshot. */
  private follower(position = ""): (signal: AbortSignal) => Promise<TerminalOutput | undefined> {
    const [epoch, offset] = position.split(" ");
    let after = epoch === this.epoch ? Number(offset) : undefined;
    let last: TerminalOutput | undefined;
    let partial = false;
    const hasNews = () => after !== this.backlog.end || this.exitCode !== undefined;
    const next = async (signal: AbortSignal): Promise<Placed> => {
      // The first record comes at once, even if it is empty, and so tells the client that the shell is in reach.
      if (!last) await this.process.stdout.untilReleased(this.process.stdout.seen);
      else {
        await pause(GATHER_MS, signal);
        // The scrollback that a flood's snapshot left out is sent once the flood is over.
        while (partial && !hasNews() && !signal.aborted) {
          if (performance.now() - this.lastOutput > CALM_MS) return this.snapshot(false);
          await pause(FLOOD_MS / 4, signal);
        }
        await this.news.until(hasNews, signal);
      }
      if (after === undefined) return this.snapshot(false);
      if (after === this.backlog.end) return this.describe({ text: "", size: this.screen.size, next: after });
      const missed = this.backlog.read(after);
      if (missed) return this.describe(missed);
      return this.snapshot(this.exitCode === undefined && performance.now() - this.lastOutput < FLOOD_MS);
    };
    return async (signal) => {
      if (last?.exit_code !== undefined) return undefined;
      ({ output: last, next: after } = await next(signal));
      partial = last.snapshot?.partial ?? partial;
      return last;
    };
  }

  private async drawAll(): Promise<void> {
    const { stdout } = this.process;
    while (await stdout.read(stdout.start)) await this.pacer.run(async (took) => took(await this.draw()));
    await this.pacer.run(() => {
      this.exitCode = this.process.terminalExitCode;
      this.news.notify();
    });
  }

  /** Draws what has come, up to a limit. The shell is made to wait while much of its output has yet to be drawn. */
  private async draw(): Promise<number> {
    const { stdout } = this.process;
    this.replaying = stdout.start < stdout.seen;
    const end = Math.min(stdout.start + DRAWN_BYTES, this.replaying ? stdout.seen : stdout.end);
    const text = this.sequences.next(this.decoder.write(Buffer.concat(stdout.pieces(), end - stdout.start)));
    const took = await this.screen.write(text);
    stdout.release(end);
    this.lastOutput = performance.now();
    this.publish(text);
    return took;
  }

  private publish(text: string): void {
    this.backlog.add({ text, size: this.screen.size });
    this.news.notify();
  }

  /** Takes the snapshot as a step of the pacer's, so that it falls between two pieces and matches its offset. */
  private snapshot(partial: boolean): Promise<Placed> {
    return this.pacer.run(() => {
      const { text, marks } = this.screen.snapshot(partial ? 0 : TERMINAL.scrollback);
      const snapshot = { marks, partial };
      return this.describe({ text, snapshot, size: this.screen.size, next: this.backlog.end });
    });
  }

  private describe({ next, ...drawn }: Piece & Pick<TerminalOutput, "snapshot"> & { next: number }): Placed {
    const { directory, commands } = this.screen;
    const exit_code = next === this.backlog.end ? this.exitCode : undefined;
    return {
      next,
      output: {
        ...drawn,
        position: `${this.epoch} ${next}`,
        directory,
        finished: commands.finished,
        running: commands.running?.slice(0, TERMINAL.runningLength).toWellFormed(),
        exit_code,
      },
    };
  }
}

/** A record, and the offset in the backlog that follows it. */
interface Placed {
  output: TerminalOutput;
  next: number;
}

interface Piece {
  text: string;
  size: TerminalSize;
}

/** A terminal's latest output, shared by all of its clients. An offset counts pieces from the start. */
class Backlog {
  private readonly pieces: Piece[] = [];
  private dropped = 0;
  private weight = 0;

  get end(): number {
    return this.dropped + this.pieces.length;
  }

  add(piece: Piece): void {
    this.pieces.push(piece);
    this.weight += piece.text.length + PIECE_COST;
    while (this.weight > KEPT_LENGTH) {
      this.weight -= (this.pieces.shift()?.text.length ?? 0) + PIECE_COST;
      this.dropped++;
    }
  }

  /** Stops where the size changes. Undefined: there is no such piece, or no longer. */
  read(offset: number): (Piece & { next: number }) | undefined {
    const size = this.pieces[offset - this.dropped]?.size;
    if (!size) return undefined;
    const read = { text: "", size, next: offset };
    for (const piece of this.pieces.slice(offset - this.dropped)) {
      if (read.text.length >= READ_LENGTH || !sameSize(piece.size, size)) break;
      read.text += piece.text;
      read.next++;
    }
    return read;
  }
}
