import type { Exit, Shell } from "../../platform/processes/shell.ts";
import { ProcessTree, signal } from "../../platform/processes/tree.ts";
import { pause } from "../../protocol/async.ts";
import { Capture } from "./capture.ts";

const LINGER_POLL_MS = 2_000;

/** Takes the output, with its two streams apart, in place of the job itself. */
export type Diversion = (stream: "stdout" | "stderr", bytes: Buffer) => void;

/** A command from its start until its last process is gone. */
export class Job {
  private readonly capture: Capture;
  private readonly tree: ProcessTree;
  private readonly ended = new AbortController();
  private gone = false;

  /** Absent: the shell is still running. */
  exit?: Exit;
  onOutput?: (bytes: Buffer) => void;
  /** Resolves when the shell has exited, and it is known whether it left anything running. */
  readonly exited: Promise<void>;
  /** Resolves when no process is left. */
  readonly finished: Promise<void>;

  constructor(
    readonly id: string,
    readonly command: string,
    shell: Shell,
    outputFile: string,
    divert?: Diversion,
  ) {
    this.capture = new Capture(outputFile);
    this.tree = new ProcessTree([shell.pid]);
    for (const [stream, pipe] of [
      ["stdout", shell.output],
      ["stderr", shell.errors],
    ] as const) {
      pipe?.on("data", (bytes: Buffer) => {
        if (divert) divert(stream, bytes);
        else this.capture.add(bytes);
        this.onOutput?.(bytes);
      });
      pipe?.on("error", (error) => this.capture.add(Buffer.from(`\n[${error.message}]\n`)));
    }
    this.exited = shell.exited.then((exit) => {
      this.exit = exit;
      // A closed pipe and an empty group are the usual case, and need no look at every process.
      this.gone = (shell.output.readableEnded && !signal(-shell.pid, 0)) || this.tree.living().length === 0;
    });
    // A service that has detached itself may hold the pipe for good. It is drained, but keeps no process alive.
    shell.output.unref();
    shell.errors?.unref();
    this.finished = this.exited.then(() => this.outlastLeftovers());
  }

  get running(): boolean {
    return !this.gone;
  }

  get state(): string {
    if (!this.exit) return "running";
    const { code, signal } = this.exit;
    const how = signal ? `ended by ${signal}` : `exit code ${code}`;
    return this.gone ? how : `${how}; processes that it started are still running`;
  }

  takeOutput(): string {
    return this.capture.take();
  }

  async end(): Promise<void> {
    if (this.gone) return;
    await this.tree.end();
    this.ended.abort();
    // A process of another account, as under sudo, may be beyond reach.
    if (this.tree.living().length === 0) await this.finished;
  }

  private async outlastLeftovers(): Promise<void> {
    while (!this.gone) {
      await pause(LINGER_POLL_MS, this.ended.signal);
      this.gone = this.ended.signal.aborted || this.tree.living().length === 0;
    }
  }
}
