import { EventEmitter } from "node:events";
import { WholeSequences } from "../../client/terminal-sequences.ts";
import type { Params } from "../../protocol/methods.ts";
import { sameSize, TERMINAL, type TerminalOutput, type TerminalSize } from "../../protocol/terminal.ts";
import { nextEvent } from "./next-event.ts";
import type { Pacer } from "./pacer.ts";
import type { Pty } from "./pty.ts";
import { Screen } from "./screen.ts";

/** The shell is made to wait while this much of its output has yet to be drawn. */
const UNDRAWN_LENGTH = 16 * 1024;
/** How often a paused shell is checked for an exit, since node-pty drops what is still unread 200 ms after one. */
const EXIT_POLL_MS = 25;
const FLOOD_MS = 200;
const REMEMBERED_ATTACHMENTS = 256;
/** How much of the latest output the backlog keeps. */
const KEPT_LENGTH = 512 * 1024;
/** A client has one read under way at a time, so a chat's frames never wait behind more than this. */
const READ_LENGTH = 48 * 1024;
/** What each piece counts for on top of its text, so that many tiny ones are bounded too. */
const PIECE_COST = 64;

/** Who opened a terminal, and for what. */
export interface Opening {
  /** The id of the attachment that asks. A new terminal takes it as its own id. */
  id: string;
  person: string;
  /** The chat's id or, for a direct chat, its directory. A person has one running terminal for each chat and name. */
  chat: string;
  name?: string;
  directory: string;
  size: TerminalSize;
}

/** A person's shell with its screen. Clients pull from it, so a slow one costs nothing and holds nothing up. */
export class Terminal {
  readonly screen: Screen;
  private readonly backlog = new Backlog();
  private readonly sequences = new WholeSequences();
  private readonly news = new EventEmitter().setMaxListeners(0);
  /** The `seq` of the last write from each attachment, so that a repeat is ignored. */
  private readonly typed = new Map<string, number>();
  private undrawn = "";
  private held?: NodeJS.Timeout;
  private lastOutput = 0;
  /** The attachment whose size the shell follows. */
  private typist: string;
  /** When a client last called. */
  lastUsed = performance.now();
  /** Set once the shell has exited and all of its output is on the screen. */
  exitCode?: number;

  constructor(
    readonly pty: Pty,
    private readonly pacer: Pacer,
    readonly opening: Opening,
  ) {
    this.typist = opening.id;
    this.screen = new Screen(opening.size, opening.directory, (reply) => pty.clogged || pty.write(reply));
    pty.onData((chunk) => this.receive(chunk));
    void pty.exited.then((exitCode) =>
      this.pacer.run(() => {
        this.exitCode = exitCode;
        this.news.emit("news");
      }),
    );
  }

  /** Whether no client has called for this long, and ending it would end nothing but a prompt. */
  isAbandoned(ms: number): boolean {
    if (performance.now() - this.lastUsed <= ms) return false;
    return !this.pty.alive || (!this.screen.commands.marks.running && !this.pty.hasChildren);
  }

  async read(offset: number | undefined, seconds: number): Promise<TerminalOutput> {
    this.lastUsed = performance.now();
    if (offset === this.backlog.end && this.exitCode === undefined)
      await nextEvent(this.news, "news", seconds * 1000);
    if (offset === undefined) return this.snapshot(false);
    if (offset === this.backlog.end) return this.describe({ text: "", size: this.screen.size, next: offset });
    const missed = this.backlog.read(offset);
    if (missed) return this.describe(missed);
    return this.snapshot(this.exitCode === undefined && performance.now() - this.lastOutput < FLOOD_MS);
  }

  write({ window: attachmentId, seq, keys, size }: Params<"terminal.write">): void {
    if (seq <= (this.typed.get(attachmentId) ?? 0)) return;
    if (keys) this.typist = attachmentId;
    if (attachmentId === this.typist) this.resize(size);
    if (keys) this.pty.write(keys);
    this.typed.delete(attachmentId);
    this.typed.set(attachmentId, seq);
    const [oldest = ""] = this.typed.keys();
    if (this.typed.size > REMEMBERED_ATTACHMENTS) this.typed.delete(oldest);
  }

  private resize(size: TerminalSize): void {
    if (sameSize(size, this.pty.size)) return;
    this.pty.resize(size);
    void this.pacer.run(() => {
      if (sameSize(this.pty.size, this.screen.size)) return;
      this.screen.resize(this.pty.size);
      this.publish("");
    });
  }

  private receive(chunk: string): void {
    if (this.undrawn === "") void this.pacer.run(async (took) => took(await this.draw()));
    this.undrawn += chunk;
    if (this.undrawn.length < UNDRAWN_LENGTH || this.held || !this.pty.alive) return;
    this.pty.setReading(false);
    this.held = setInterval(() => this.pty.alive || this.release(), EXIT_POLL_MS);
  }

  private release(): void {
    clearInterval(this.held);
    this.held = undefined;
    this.pty.setReading(true);
  }

  private async draw(): Promise<number> {
    const text = this.sequences.next(this.undrawn);
    this.undrawn = "";
    this.release();
    const took = await this.screen.write(text);
    this.lastOutput = performance.now();
    this.publish(text);
    return took;
  }

  private publish(text: string): void {
    this.backlog.add({ text, size: this.screen.size });
    this.news.emit("news");
  }

  /** Takes the snapshot as a step of the pacer's, so that it falls between two pieces and matches its offset. */
  private snapshot(partial: boolean): Promise<TerminalOutput> {
    return this.pacer.run(() => {
      const { text, marks } = this.screen.snapshot(partial ? 0 : TERMINAL.scrollback);
      const snapshot = { marks, partial };
      return this.describe({ text, snapshot, size: this.screen.size, next: this.backlog.end });
    });
  }

  private describe(read: Omit<TerminalOutput, "directory" | "finished" | "exit_code">): TerminalOutput {
    const { directory, commands } = this.screen;
    const exit_code = read.next === this.backlog.end ? this.exitCode : undefined;
    return { ...read, directory, finished: commands.finished, exit_code };
  }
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
