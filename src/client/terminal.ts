import { backoff, pause, untilAborted } from "../base/async.ts";
import { isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import type { Params } from "../protocol/methods.ts";
import {
  type FinishedCommand,
  TERMINAL,
  type TerminalOutput,
  type TerminalSize,
} from "../protocol/terminal.ts";
import type { Connection } from "./connection.ts";
import { drawingOnly } from "./terminal-sequences.ts";

/** Lets output gather, so that a busy shell costs the hub at most one call a frame. */
const GATHER_MS = 12;
/** A flood is over when nothing has come for this long. */
const CALM_SECONDS = 0.5;
const DETACHED = new Error("This client has left the terminal.");

export type TerminalPlace = Pick<Params<"terminal.open">, "machine" | "session" | "name">;

/** Where a terminal is shown. */
export interface TerminalView {
  /** The size that the shell gets when someone types here. */
  room(): TerminalSize;
  /** Draws output. No more is fetched until this resolves. */
  show(output: TerminalOutput): Promise<void>;
  onOpen?(started: boolean): void;
  onReach(reachable: boolean): void;
}

/** One client of a shell that lives in a daemon. It waits out any outage. */
export class TerminalClient {
  private readonly id = randomId();
  private readonly leaving = new AbortController();
  private terminal?: string;
  private unsent = "";
  private resized = false;
  private stale = false;
  private sending = false;
  private seq = 0;
  private reachable = true;

  constructor(
    private readonly connection: Connection,
    private readonly place: TerminalPlace,
    private readonly view: TerminalView,
  ) {}

  /** Shows the shell until it exits, and gives its exit code. Undefined: this client left first. */
  async attach(): Promise<number | undefined> {
    const { connection, place, id, view } = this;
    try {
      const { terminal, started } = await this.retrying(() =>
        connection.call("terminal.open", { ...place, id, size: this.size() }),
      );
      this.terminal = terminal;
      view.onOpen?.(started);
      void this.flush();
      return await this.follow();
    } catch (error) {
      if (error !== DETACHED) throw error;
      return undefined;
    } finally {
      this.detach();
    }
  }

  type(keys: string): void {
    this.unsent += keys;
    void this.flush();
  }

  /** The view's room has changed. The shell follows only if this client was the last to type. */
  resize(): void {
    this.resized = true;
    void this.flush();
  }

  /** Has everything drawn afresh, after the view has written over it. */
  redraw(): void {
    this.stale = true;
  }

  command(number: number): Promise<FinishedCommand | null> {
    return this.retrying(() => this.connection.call("terminal.command", { ...this.address(), number }));
  }

  async end(): Promise<void> {
    await this.connection.call("terminal.close", this.address());
  }

  detach(): void {
    this.leaving.abort(DETACHED);
  }

  private async follow(): Promise<number> {
    let offset: number | undefined;
    let partial = false;
    for (;;) {
      const waitSeconds: number = partial ? CALM_SECONDS : TERMINAL.waitSeconds;
      // After an outage, an answer at once says that it is over.
      const output: TerminalOutput = await this.retrying(() =>
        this.connection.call("terminal.read", {
          ...this.address(),
          offset,
          wait: this.reachable ? waitSeconds : 0,
        }),
      );
      await Promise.all([this.view.show({ ...output, text: drawingOnly(output.text) }), pause(GATHER_MS)]);
      partial = output.snapshot?.partial ?? partial;
      if (output.exit_code !== undefined) return output.exit_code;
      offset = this.stale || (partial && output.next === offset) ? undefined : output.next;
      this.stale = false;
    }
  }

  /** One write is under way at a time, so keys stay in order and those typed meanwhile travel together. */
  private async flush(): Promise<void> {
    if (this.sending || !this.terminal) return;
    this.sending = true;
    try {
      while (this.unsent || this.resized) {
        const piece = this.unsent.slice(0, TERMINAL.inputLength);
        const keys = piece.length < this.unsent.length ? piece.replace(/[\ud800-\udbff]$/, "") : piece;
        this.unsent = this.unsent.slice(keys.length);
        this.resized = false;
        const write = { ...this.address(), window: this.id, seq: ++this.seq, keys, size: this.size() };
        await this.retrying(() => this.connection.call("terminal.write", write));
      }
    } catch (error) {
      this.leaving.abort(error);
    }
    this.sending = false;
  }

  private async retrying<T>(call: () => Promise<T>): Promise<T> {
    const { signal } = this.leaving;
    for (let attempt = 0; ; attempt++) {
      signal.throwIfAborted();
      try {
        const result = await untilAborted(call(), signal);
        this.report(true);
        return result;
      } catch (error) {
        const transient = isKind(error, "offline", "lost", "timeout", "rate_limited");
        if (!transient || this.connection.status.state === "closed") throw error;
        this.report(error.kind === "rate_limited");
      }
      await pause(backoff(attempt, 100, 2_000), signal);
    }
  }

  private report(reachable: boolean): void {
    if (reachable !== this.reachable) this.view.onReach(reachable);
    this.reachable = reachable;
  }

  private address() {
    return { machine: this.place.machine, session: this.place.session, terminal: this.terminal ?? this.id };
  }

  private size(): TerminalSize {
    const { cols, rows } = this.view.room();
    return {
      cols: Math.min(Math.max(cols, 2), TERMINAL.maxCols),
      rows: Math.min(Math.max(rows, 1), TERMINAL.maxRows),
    };
  }
}
