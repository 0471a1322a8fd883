import type { ToolContext, ToolResult } from "../../agent/tool.ts";
import { Changes } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { MessageTerms } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { BEYOND_REACH, EXEC_LANES } from "../../protocol/processes.ts";
import type { Source, Stream } from "../../protocol/stream.ts";
import type { Masker } from "../../secrets/masker.ts";
import { filesOf } from "../store/store.ts";
import {
  type CommandHost,
  type CommandNote,
  describeIncidents,
  KEEPER_KILLED,
  startCommand,
  stoppedAt,
  wasCutShort,
} from "./commands.ts";
import { excerptOf, LiveOutput, OUTPUTS, OutputFile, type OutputName, startOf } from "./exec-output.ts";
import type { KeptOutput } from "./kept-output.ts";
import { admitting, type KeptProcess } from "./process.ts";

/** A little more than a stream's window, so that the stream never waits for the keeper. */
const AHEAD_BYTES = 1.5 * LIMITS.streamWindowBytes;
/** Output that is masked is read this far past its limit, so that a secret at the cut is still recognised. */
const MASKING_MARGIN = 64 * 1024;
const UNHEARD = "It left something running that still holds its output. What that prints later is not shown.";
const INPUT_CUT = "Its caller went away before the end of its input, so it was stopped.";

type Terms = NonNullable<MessageTerms["exec"]>;

interface ExecNote extends CommandNote, Pick<Terms, "typed" | "input" | "limit"> {
  kind: "exec";
  /** It has been given the end of its input. */
  inputEnded?: boolean;
}

interface Dependencies extends CommandHost {
  keptOutput: KeptOutput;
  masker: Masker;
  paths: Paths;
}

/** The commands of `connect exec` that run, or whose output has yet to reach their callers. */
export class Execs {
  private readonly execs = new Map<string, Exec>();

  constructor(private readonly deps: Dependencies) {
    for (const process of deps.processes.all<ExecNote>("exec")) this.of(process.note.session).use(process);
  }

  /** A session's command. One that is over reads its output from disk. */
  of(session: string): Exec {
    const exec = this.execs.get(session) ?? new Exec(session, this.deps, () => this.execs.delete(session));
    this.execs.set(session, exec);
    return exec;
  }

  find(session: string): Exec | undefined {
    return this.execs.get(session);
  }

  close(): void {
    for (const exec of this.execs.values()) exec.close();
  }
}

/** Joins a command to the streams of its caller, who may come before it starts, and go and come again. */
export class Exec {
  private readonly changes = new Changes();
  private readonly files: Record<OutputName, OutputFile>;
  private readonly streams = new Set<Stream>();
  /** Those of the streams that bring its input. */
  private readonly feeders = new Set<Stream>();
  private readonly absence = setTimeout(() => void this.onAbsence(), LIMITS.absentCallerMs).unref();
  private process?: KeptProcess<ExecNote>;
  /** Present if the caller takes the output as it comes. */
  private live?: Record<OutputName, LiveOutput>;
  private starts?: Record<OutputName, ReturnType<typeof startOf>>;
  /** Its turn is over, so no other run of the command will follow. */
  private over = false;
  /** A caller has had all of the output, or has stopped the command and wants no more. */
  private unwanted = false;
  private inputCut = false;
  private isFed = false;

  constructor(
    session: string,
    private readonly deps: Dependencies,
    private readonly onGone: () => void,
  ) {
    const fileOf = (name: OutputName) => new OutputFile(filesOf(session, deps.paths), name, deps.keptOutput);
    this.files = { stdout: fileOf("stdout"), stderr: fileOf("stderr") };
  }

  /** How many bytes of each output are on disk. */
  get kept(): number[] {
    return OUTPUTS.map((name) => this.files[name].end);
  }

  /** Waits for a caller who brings the command's input, since one that started without could take none for all of it. */
  async untilFed(signal: AbortSignal): Promise<void> {
    const late = AbortSignal.timeout(LIMITS.absentCallerMs);
    await this.changes
      .until(() => this.isFed, AbortSignal.any([signal, late]))
      .catch(() => signal.throwIfAborted());
    if (!this.isFed)
      throw new FarhandError(
        "invalid",
        "It did not run, because its caller was not there to give it its input.",
      );
  }

  /** The start of both outputs, masked, for a hub to keep. `printed` is how many bytes they had. */
  async excerpt(printed: number[]): Promise<{ stdout: string; stderr: string; excerpt?: true }> {
    const [stdout, stderr] = await Promise.all(
      OUTPUTS.map(async (name, at) => {
        const start =
          this.process && !this.live
            ? this.startsOf(this.process)[name].bytes
            : printed[at] && (await this.files[name].read(0));
        return excerptOf(start || new Uint8Array(), printed[at] ?? 0, this.deps.masker);
      }),
    );
    return {
      stdout: stdout?.text ?? "",
      stderr: stderr?.text ?? "",
      excerpt: stdout?.isWhole && stderr?.isWhole ? undefined : true,
    };
  }

  private get isKept(): boolean {
    const { starts } = this;
    return !!starts && OUTPUTS.every((name) => starts[name].bytes.length === 0 || this.files[name].end > 0);
  }

  async run(command: string, context: ToolContext, { typed, input, limit }: Terms): Promise<ToolResult> {
    const first = limit === undefined ? undefined : limit + (typed ? 0 : MASKING_MARGIN);
    const holding = { ahead: first === undefined ? AHEAD_BYTES : first + 1, first };
    // An earlier run, which its sandbox stopped, may have left output.
    for (const file of this.starts ? Object.values(this.files) : []) file.remove();
    this.starts = undefined;
    const details = { kind: "exec", typed, input, limit } as const;
    this.use(
      await startCommand<ExecNote>(
        this.deps,
        command,
        context,
        { apart: true, input: input !== undefined, holding },
        details,
      ),
    );
    return this.finish(context.signal, { mayRunAgain: true });
  }

  use(process: KeptProcess<ExecNote>): void {
    const liveOf = (name: OutputName) => new LiveOutput(process[name], this.files[name]);
    this.process = process;
    this.live =
      process.note.limit === undefined ? { stdout: liveOf("stdout"), stderr: liveOf("stderr") } : undefined;
    this.changes.notify();
  }

  /** Waits for the command's end, and gives the result of its call. */
  async finish(signal: AbortSignal, { mayRunAgain = false } = {}): Promise<Exclude<ToolResult, string>> {
    const { process } = this;
    if (!process) throw new FarhandError("internal", "The command has not started.");
    await process.changes.until(() => process.hasExited || this.inputCut, signal).catch(() => undefined);
    const stopped = !process.hasExited || process.state.expired;
    this.unwanted ||= !process.hasExited && !this.inputCut && this.live !== undefined;
    if (!process.hasExited) await process.end();
    const note = describeIncidents(process.state.incidents);
    const kept = this.keep(process);
    if (!stopped && mayRunAgain && (await this.canRunAgain(process))) {
      this.discard(process);
      return { status: "error", output: note ?? "", ...kept, stoppedAt: stoppedAt(process) };
    }
    const exit_code = process.exitCode;
    if (stopped || this.inputCut) {
      const output = this.inputCut ? INPUT_CUT : "";
      return { status: "error", output, note: process.running ? BEYOND_REACH : undefined, ...kept };
    }
    if (exit_code === undefined) return { status: "unknown", output: KEEPER_KILLED, ...kept };
    if (wasCutShort(process)) return { status: "error", output: note ?? "", ...kept };
    return {
      status: exit_code === 0 ? "ok" : "error",
      output: `[exit code ${exit_code}]`,
      exit_code,
      note: note ?? (process.state.unheard ? UNHEARD : undefined),
      ...kept,
    };
  }

  /** The turn is over, and its result is in the log. */
  endTurn(): void {
    this.over = true;
    this.changes.notify();
    if (this.streams.size === 0 && this.unwanted) this.release();
    else this.absence.refresh();
  }

  /**
   * Carries the command's input and output on a caller's stream. `limit` is the most that it wants of each output.
   * `admit` throws once the caller may no longer work here, since input can be further commands.
   */
  serve(
    stream: Stream,
    admit: () => void,
    { limit = Number.POSITIVE_INFINITY, feeds }: { limit?: number; feeds: boolean },
  ): void {
    this.isFed ||= feeds;
    this.changes.notify();
    this.streams.add(stream);
    if (feeds) this.feeders.add(stream);
    stream.closed.addEventListener("abort", () => {
      this.streams.delete(stream);
      this.feeders.delete(stream);
      // A caller who took none of the output may come back for it, so it stays in memory unless it is on disk.
      if (this.over && (this.unwanted || !this.process || (limit === 0 && this.isKept))) this.release();
      else this.absence.refresh();
    });
    stream.serve(this.takeInput(stream, admit));
    if (limit === 0) return;
    const sending = OUTPUTS.map((name) => stream.send(EXEC_LANES[name], this.sourceOf(name, limit)));
    const delivered = Promise.all(sending).then(() => {
      this.unwanted = true;
      this.release();
    });
    stream.serve(delivered);
  }

  close(): void {
    clearTimeout(this.absence);
  }

  private sourceOf(name: OutputName, limit: number): Source {
    const next = async (offset: number, signal: AbortSignal) => {
      // A run that the sandbox stops may be followed by another, so no output ends before the turn does.
      for (let tried: unknown; !this.over || tried !== this.live; tried = this.live) {
        await this.changes.until(() => this.over || tried !== this.live, signal);
        const { live } = this;
        const bytes = await live?.[name].read(offset, signal);
        if (bytes) return bytes;
        if (live !== this.live) await this.changes.until(() => this.over || !!this.live, signal);
        if (live !== this.live) return next(offset, signal);
      }
      if (this.live) return undefined;
      const start = this.process && this.startsOf(this.process)[name].bytes;
      if (!start) return this.files[name].read(offset);
      return offset < start.length ? start.subarray(offset) : undefined;
    };
    return {
      read: async (offset, signal): Promise<Uint8Array | undefined> => {
        const bytes = (await next(offset, signal))?.subarray(0, Math.max(0, limit - offset));
        return bytes?.length ? bytes : undefined;
      },
      release: (offset) => this.live?.[name].release(offset),
    };
  }

  private async takeInput(stream: Stream, admit: () => void): Promise<void> {
    await this.changes.until(() => this.process !== undefined || this.over, stream.closed);
    const { process } = this;
    if (!process?.note.input || process.hasExited || this.inputCut) return;
    const [sink, offset] = await process.input();
    const end = () => {
      process.annotate({ inputEnded: true });
      return sink.end?.();
    };
    await stream.receive(EXEC_LANES.stdin, { write: admitting(admit, sink), end }, offset);
  }

  /** Whether the sandbox stopped it at a point from which a new run would repeat no output and miss no input. */
  private async canRunAgain(process: KeptProcess<ExecNote>): Promise<boolean> {
    const hasStreamed = this.live && process.stdout.end + process.stderr.end > 0;
    if (!stoppedAt(process) || hasStreamed) return false;
    return !process.note.input || (await process.write("", 0)) <= LIMITS.replayedInputBytes;
  }

  private discard(process: KeptProcess<ExecNote>): void {
    this.process = this.live = undefined;
    this.deps.processes.forget(process);
    // The caller opens another stream, on which the next run asks for the input from its start.
    for (const stream of process.note.input ? [...this.streams] : []) stream.close();
  }

  /** Saves the output that a retry would ask for. Gives what the log is to say of the whole. */
  private keep(process: KeptProcess<ExecNote>): { printed: number[]; digest?: string } {
    if (this.live) return { printed: OUTPUTS.map((name) => process[name].end) };
    const starts = this.startsOf(process);
    for (const name of OUTPUTS)
      if (starts[name].printed > 0) this.files[name].writerFrom(0)(starts[name].bytes);
    // A model gets no digest of raw bytes, with which it could guess at what is masked.
    const isCut = process.state.surplus.some((bytes) => bytes > 0);
    const digests = process.note.typed
      ? process.state.digests
      : isCut
        ? undefined
        : OUTPUTS.map((name) => sha256(starts[name].bytes));
    return {
      printed: OUTPUTS.map((name) => starts[name].printed),
      digest: digests && sha256(digests.join()).slice(0, 32),
    };
  }

  private startsOf({ stdout, stderr, state, note }: KeptProcess<ExecNote>) {
    const masker = note.typed ? undefined : this.deps.masker;
    const [out = 0, err = 0] = state.surplus;
    this.starts ??= { stdout: startOf(stdout, out, masker), stderr: startOf(stderr, err, masker) };
    return this.starts;
  }

  /** Lets the command go on without its caller, unless it would take half of its input for the whole. */
  private async onAbsence(): Promise<void> {
    const { process, live } = this;
    if (this.feeders.size > 0) return;
    if (
      process?.note.input &&
      process.note.input !== "keys" &&
      !process.note.inputEnded &&
      !process.hasExited
    ) {
      this.inputCut = (await process.write("", 0).catch(() => 0)) > 0;
      process.changes.notify();
    }
    if (this.streams.size > 0) return;
    // A card may still be open, so the command may yet start.
    if (!this.over) this.absence.refresh();
    const { over } = this;
    if (live && !this.unwanted) await Promise.all(OUTPUTS.map((name) => live[name].spill()));
    if (over && this.streams.size === 0) this.release();
  }

  private release(): void {
    if (!this.over) return;
    this.close();
    this.onGone();
    if (this.process) this.deps.processes.forget(this.process);
  }
}
