import { backoff, pause, untilAborted } from "../base/async.ts";
import { ByteLog } from "../base/byte-log.ts";
import { isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import type { Params } from "../protocol/methods.ts";
import type { Stream } from "../protocol/stream.ts";
import { recordSink } from "../protocol/stream-records.ts";
import {
  type ShellCommand,
  TERMINAL,
  TERMINAL_LANES,
  TerminalOutput,
  type TerminalSize,
} from "../protocol/terminal.ts";
import type { Connection } from "./connection.ts";
import { together, withStream } from "./stream.ts";
import { drawingOnly } from "./terminal-sequences.ts";

const DETACHED = new Error("This client has left the terminal.");

export type TerminalPlace = Pick<Params<"terminal.open">, "machine" | "session" | "name">;

/** Where a terminal is shown. */
export interface TerminalView {
  /** The size that the shell gets when someone types here. */
  room(): TerminalSize;
  /** Draws output. The machine is held back until this resolves. */
  show(output: TerminalOutput): Promise<void>;
  onOpen?(started: boolean): void;
  onReach(reachable: boolean): void;
}

/** One client of a shell that lives in a daemon. It waits out any outage. */
export class TerminalClient {
  private readonly id = randomId();
  private readonly leaving = new AbortController();
  private terminal?: string;
  /** What was typed, until the shell has it. */
  private readonly keys = new ByteLog();
  private stream?: Stream;
  /** The position of what the view shows. Absent: it needs a snapshot. */
  private after?: string;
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
      return await this.follow();
    } catch (error) {
      if (error !== DETACHED) throw error;
      return undefined;
    } finally {
      this.detach();
    }
  }

  type(keys: string): void {
    this.keys.append(new TextEncoder().encode(keys));
  }

  /** The view's room has changed. The shell follows only if this client was the last to type. */
  resize(): void {
    // If this is lost, the next stream brings the size along.
    if (this.stream) this.connection.call("terminal.resize", this.attachment()).catch(() => undefined);
  }

  /** Has everything drawn afresh once the shell is in reach again, since the view has written over it. */
  redraw(): void {
    this.after = undefined;
  }

  command(number: number): Promise<ShellCommand | null> {
    return this.retrying(() => this.connection.call("terminal.command", { ...this.address(), number }));
  }

  async end(): Promise<void> {
    await this.connection.call("terminal.close", this.address());
  }

  detach(): void {
    this.leaving.abort(DETACHED);
  }

  private async follow(): Promise<number | undefined> {
    let exitCode: number | undefined;
    let partial = false;
    const show = (output: TerminalOutput) => {
      this.report(true);
      exitCode = output.exit_code;
      // A flood's snapshot is no place to go on from, since it has no scrollback.
      partial = output.snapshot?.partial ?? partial;
      this.after = partial ? undefined : output.position;
      return this.view.show({ ...output, text: drawingOnly(output.text) });
    };
    await withStream(
      this.connection,
      (stream, open) => {
        this.stream = stream;
        // The keys have no end, and whatever stops them stops the screen too.
        stream.send(TERMINAL_LANES.keys, this.keys).catch(() => undefined);
        const screen = stream.receive(TERMINAL_LANES.screen, recordSink(TerminalOutput, show));
        return together(stream, [
          screen,
          open("terminal.attach", { ...this.attachment(), after: this.after }),
        ]);
      },
      {
        signal: this.leaving.signal,
        window: TERMINAL.windowBytes,
        sent: true,
        patienceMs: Number.POSITIVE_INFINITY,
        onLoss: (error) => this.report(isKind(error, "rate_limited")),
      },
    );
    return exitCode;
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

  private attachment() {
    return { ...this.address(), client: this.id, size: this.size() };
  }

  private size(): TerminalSize {
    const { cols, rows } = this.view.room();
    return {
      cols: Math.min(Math.max(cols, 2), TERMINAL.maxCols),
      rows: Math.min(Math.max(rows, 1), TERMINAL.maxRows),
    };
  }
}
