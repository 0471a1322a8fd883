import { pause } from "../../base/async.ts";
import type { Exit, Shell } from "../../platform/processes/shell.ts";
import type { Refusal } from "../../protocol/effects.ts";
import { withRemark } from "../output/text.ts";
import type { Capture } from "./capture.ts";
import { describeDepartures } from "./departures.ts";

const LINGER_POLL_MS = 2_000;

/** Takes the output, with its two streams apart, in place of the job itself. */
export type Diversion = (stream: "stdout" | "stderr", bytes: Buffer) => void;

/** A command from its start until its last process is gone. */
export class Job {
  private readonly tree: Shell["tree"];
  private readonly ended = new AbortController();
  private gone = false;
  private departuresTold = 0;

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
    private readonly shell: Shell,
    private readonly capture: Capture,
    divert?: Diversion,
  ) {
    this.tree = shell.tree;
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
      this.gone = shell.isOver() || this.tree.living().length === 0;
    });
    this.finished = this.exited.then(() => this.outlastLeftovers());
  }

  get running(): boolean {
    return !this.gone;
  }

  get state(): string {
    if (!this.exit) return "running";
    if (this.cutShort) return "stopped by the sandbox; to run it again outside, set unconfined";
    const { code, signal } = this.exit;
    const how = signal ? `ended by ${signal}` : `exit code ${code}`;
    return this.gone ? how : `${how}; processes that it started are still running`;
  }

  /** Its sandbox ended it, so its exit says nothing. */
  get cutShort(): boolean {
    return this.shell.departures.some(({ type }) => type === "stopped" || type === "lost");
  }

  /** What its sandbox stopped it at, before it had changed anything. */
  get stoppedAt(): Refusal | undefined {
    const stopped = this.shell.departures.find((departure) => departure.type === "stopped");
    return stopped?.changed ? undefined : stopped?.refusal;
  }

  /** What its sandbox has refused it since the last call. */
  takeNote(): string | undefined {
    const fresh = this.shell.departures.slice(this.departuresTold);
    this.departuresTold += fresh.length;
    return describeDepartures(fresh);
  }

  takeOutput(): string {
    const [output, note] = [this.capture.take(), this.takeNote()];
    return note ? withRemark(output, note) : output;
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
