import { constants } from "node:os";
import { Changes } from "../../base/async.ts";
import { ByteLog } from "../../base/byte-log.ts";
import { FarhandError } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import type { Found, State } from "../../keeper/messages.ts";
import { ProcessTree } from "../../platform/processes/tree.ts";
import type { ProcessKind } from "../../protocol/processes.ts";
import type { Sink, Source } from "../../protocol/stream.ts";
import type { TerminalSize } from "../../protocol/terminal.ts";
import type { KeeperLink } from "./keepers.ts";

const MAX_UNREAD_BYTES = 1024 * 1024;

/** What the keeper is given to hand on to the next daemon. Each kind of process adds what its own part needs. */
export interface Note {
  kind: ProcessKind;
  /** What a list shows. It is masked. */
  title: string;
  person: Person;
  session?: string;
  started: number;
  /** It is ended when any of these ends. */
  leases: string[];
}

/** A sink's `write` that first has the machine say again that the writer is welcome. */
export function admitting(admit: () => void, sink: Sink): Sink["write"] {
  return (bytes, offset) => {
    admit();
    return sink.write(bytes, offset);
  };
}

/** One of a process's outputs. The keeper holds each byte too, until it is released here. */
export class Output extends ByteLog implements Source {
  private telling = false;

  constructor(
    start: number,
    /** How far an earlier daemon had read. */
    readonly seen: number,
    private readonly tellTaken: (offset: number) => void,
  ) {
    super(start);
  }

  override release(offset: number): void {
    super.release(offset);
    if (this.telling) return;
    this.telling = true;
    setImmediate(() => {
      this.telling = false;
      this.tellTaken(this.start);
    });
  }
}

/** The daemon's handle on something that runs in a keeper. */
export class KeptProcess<Details extends Note = Note> {
  readonly id: string;
  readonly stdout: Output;
  readonly stderr: Output;
  /** Is told of each change of state. */
  readonly changes = new Changes();
  state: State = { incidents: [], surplus: [] };
  /** Resolves when nothing of it runs any more. */
  readonly finished = this.changes.until(() => !this.running);
  /** How much of what was typed the program has yet to read. */
  private untyped = 0;
  /** Its keeper died, so nobody knows how it ended. */
  lost = false;
  /** What was left of its deadline when it was taken over. */
  readonly msLeft?: number;
  note: Details;

  constructor(
    { id, note, outputs, msLeft }: Found & { note: Details },
    readonly keeper: KeeperLink,
  ) {
    this.id = id;
    this.note = note;
    this.msLeft = msLeft;
    const outputAt = (output: number) =>
      new Output(outputs[output]?.start ?? 0, outputs[output]?.taken ?? 0, (offset) =>
        keeper.tell({ type: "take", id, output, offset }),
      );
    this.stdout = outputAt(0);
    this.stderr = outputAt(1);
  }

  get running(): boolean {
    return !this.state.over;
  }

  /** Its shell's exit code, or 128 and the signal. Undefined: it has not exited, or nobody knows. */
  get exitCode(): number | undefined {
    const { exit } = this.state;
    return exit?.signal ? 128 + constants.signals[exit.signal] : exit && (exit.code ?? 1);
  }

  /** Its shell has exited, or never will be known to. */
  get hasExited(): boolean {
    return this.state.exit !== undefined || !this.running;
  }

  /** Present if it is a connection, and has broken. */
  get breakage(): FarhandError | undefined {
    const why =
      this.note.kind === "forward" && (this.state.failure ?? (this.lost && "its keeper was killed"));
    return why ? new FarhandError("conflict", `The connection broke: ${why}.`) : undefined;
  }

  get hasChildren(): boolean {
    return this.state.pid !== undefined && new ProcessTree([this.state.pid]).living().length > 1;
  }

  /** For a terminal's program that has ended. One whose keeper was killed has been hung up on. */
  get terminalExitCode(): number {
    return this.exitCode ?? 128 + constants.signals.SIGHUP;
  }

  /** Passes each piece of its output on as it comes, and releases it once `use` has dealt with it. */
  async follow(use: (bytes: Uint8Array, offset: number) => unknown): Promise<void> {
    const { stdout } = this;
    for (let bytes = await stdout.read(stdout.start); bytes; bytes = await stdout.read(stdout.start)) {
      await use(bytes, stdout.start);
      stdout.release(stdout.start + bytes.length);
    }
  }

  /** Resolves, with how much this writer has given in all, once the program has the bytes. Any that it had before are left out. */
  write(writer: string, offset: number, bytes?: Uint8Array): Promise<number> {
    return this.keeper.ask((ask) => ({ type: "write", id: this.id, ask, writer, offset }), bytes);
  }

  /** Gives the program text with no wait for it to be read. False: it has left too much unread, and gets no more. */
  type(text: string): boolean {
    if (this.untyped > MAX_UNREAD_BYTES) return false;
    const bytes = Buffer.from(text);
    const settle = () => {
      this.untyped -= bytes.length;
    };
    this.untyped += bytes.length;
    this.keeper
      .ask((ask) => ({ type: "write", id: this.id, ask, writer: "daemon" }), bytes)
      .then(settle, settle);
    return true;
  }

  /** Its input as the sink of a stream, and the offset at which this writer is to go on. */
  async input(writer = ""): Promise<[Sink, number]> {
    const sink: Sink = {
      write: (bytes, offset) => this.write(writer, offset, bytes),
      end: () => this.keeper.tell({ type: "endInput", id: this.id }),
    };
    return [sink, await this.write(writer, 0)];
  }

  resize(size: TerminalSize): void {
    this.keeper.tell({ type: "resize", id: this.id, size });
  }

  /** Has the keeper end it after this long, should there be no daemon by then. */
  setDeadline(ms: number | undefined): void {
    this.keeper.tell({ type: "deadline", id: this.id, ms });
  }

  annotate(change: Partial<Details>): void {
    this.note = { ...this.note, ...change };
    this.keeper.tell({ type: "note", id: this.id, note: this.note });
  }

  /** Does nothing once the daemon is stopping, since the process is then the next daemon's. */
  async end(): Promise<void> {
    if (this.running)
      await this.keeper.ask((ask) => ({ type: "end", id: this.id, ask })).catch(() => undefined);
  }

  /** Takes the keeper's word. */
  receive(news: { output: number } | { state: State }, pieces: Buffer[] = []): void {
    if ("output" in news) {
      for (const piece of pieces) (news.output ? this.stderr : this.stdout).append(piece);
      return;
    }
    this.state = news.state;
    // The bytes of a connection that broke must not pass for all that there was.
    for (const output of this.state.silent ? [this.stdout, this.stderr] : []) output.finish(this.breakage);
    this.changes.notify();
  }

  lose(): void {
    this.lost = !this.hasExited;
    this.receive({ state: { ...this.state, silent: true, over: true } });
  }
}
