import { EventEmitter } from "node:events";
import { WholeSequences } from "../../client/terminal-sequences.ts";
import type { Params } from "../../protocol/methods.ts";
import { sameSize, TERMINAL, type TerminalOutput, type TerminalSize } from "../../protocol/terminal.ts";
import { nextEvent } from "../next-event.ts";
import { Backlog } from "./backlog.ts";
import type { Pacer } from "./pacer.ts";
import type { Pty } from "./pty.ts";
import { Screen } from "./screen.ts";

/** The shell is made to wait while this much of its output has yet to be drawn. */
const UNDRAWN_LENGTH = 16 * 1024;
/** node-pty throws away what is still unread 200 ms after an exit. */
const EXIT_POLL_MS = 25;
const FLOOD_MS = 200;
const REMEMBERED_WINDOWS = 256;

/** A person's shell with its screen. Windows pull from it, so a slow one costs nothing and holds nothing up. */
export class Terminal {
  readonly screen: Screen;
  private readonly backlog = new Backlog();
  private readonly sequences = new WholeSequences();
  private readonly news = new EventEmitter().setMaxListeners(0);
  private readonly typed = new Map<string, number>();
  private undrawn = "";
  private held?: NodeJS.Timeout;
  private lastOutput = 0;
  /** The window whose size the shell follows. */
  private typist: string;
  /** When a window last called. */
  lastUsed = performance.now();
  /** Set once the shell has exited and all of its output is on the screen. */
  exitCode?: number;

  constructor(
    readonly pty: Pty,
    private readonly pacer: Pacer,
    opening: { window: string; size: TerminalSize; directory: string },
  ) {
    this.typist = opening.window;
    this.screen = new Screen(opening.size, opening.directory, (reply) => pty.clogged || pty.write(reply));
    pty.onData((chunk) => this.receive(chunk));
    void pty.exited.then((exitCode) =>
      pacer.run(() => {
        this.exitCode = exitCode;
        this.news.emit("news");
      }),
    );
  }

  /** Ending it would end nothing but a prompt. */
  get isIdle(): boolean {
    return !this.screen.commands.marks.running && !this.pty.hasChildren;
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

  write({ window, seq, keys, size }: Params<"terminal.write">): void {
    if (seq <= (this.typed.get(window) ?? 0)) return;
    if (keys) this.typist = window;
    if (window === this.typist) this.resize(size);
    if (keys) this.pty.write(keys);
    this.typed.delete(window);
    this.typed.set(window, seq);
    const [oldest = ""] = this.typed.keys();
    if (this.typed.size > REMEMBERED_WINDOWS) this.typed.delete(oldest);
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

  /** It is a step of the pacer's, so it falls between two pieces and matches its offset. */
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
