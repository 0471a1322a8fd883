import { createHash, type Hash } from "node:crypto";
import { pause } from "../base/async.ts";
import { ByteLog } from "../base/byte-log.ts";
import { rootCause } from "../base/errors.ts";
import { countTraffic } from "../platform/garbage.ts";
import type { ShellListener } from "../platform/processes/shell.ts";
import type { Reaper } from "../platform/processes/tree.ts";
import type { TerminalSize } from "../protocol/terminal.ts";
import type { Found, Holding, Report, State } from "./messages.ts";
import type { Running } from "./running.ts";

/** How much of each output is held while there is no daemon to take it. */
const UNATTENDED_BYTES = 16 * 1024 * 1024;
/** How often to look for the processes that a shell left running. */
const LINGER_POLL_MS = 2_000;
/** How long what a shell left running is still heard, as the `tee` of `exec > >(tee log)` must be. */
const LAST_OUTPUT = { ms: 1_000, pollMs: 5 };
const REMEMBERED_WRITERS = 256;

export interface Surroundings {
  reaper: Reaper;
  /** Absent: no daemon is attached. */
  report?(report: Report, bytes?: Uint8Array): void;
}

/** One process in the keeper, with all that the next daemon would need in order to take it over. */
export class Kept {
  private readonly outputs = [0, 1].map(() => ({
    log: new ByteLog(),
    taken: 0,
    hash: undefined as Hash | undefined,
  }));
  private readonly state: State = { incidents: [], surplus: [0, 0] };
  /** How many bytes each writer has given, so that those which come again are left out. */
  private readonly writers = new Map<string, number>();
  /** Aborting it cuts short the wait between two looks for what is left of it. */
  private look = new AbortController();
  private reading = true;
  /** Resolves to nothing if it could not start. */
  private readonly started: Promise<Running | undefined>;
  private running?: Running;
  /** How many callers wait for it to end. It is not held back meanwhile, so that it can say its last words. */
  private ending = 0;
  private endsAt?: number;
  /** Resolves when nothing of it runs any more. */
  private readonly over: Promise<void>;

  constructor(
    private readonly id: string,
    public note: unknown,
    private readonly holding: Holding & { untilExit: boolean },
    private readonly surroundings: Surroundings,
    start: (listener: ShellListener) => Promise<Running>,
  ) {
    for (const output of holding.first === undefined ? [] : this.outputs) output.hash = createHash("sha256");
    const starting = start({
      onOutput: (output, bytes) => this.keep(output, bytes),
      onIncident: (incident) => this.update({ incidents: [...this.state.incidents, incident] }),
    });
    this.over = starting
      .then((running) => this.follow(running))
      .catch((error) => this.update({ failure: rootCause(error), silent: true, over: true }));
    this.started = starting.catch(() => undefined);
  }

  get isOver(): boolean {
    return this.state.over === true;
  }

  describe(): Found {
    const outputs = this.outputs.map(({ log, taken }) => ({ start: log.start, taken }));
    return { id: this.id, note: this.note, outputs, msLeft: this.endsAt && this.endsAt - performance.now() };
  }

  /** Tells a new daemon all that is held. */
  replay(): void {
    for (const [output, { log }] of this.outputs.entries())
      for (const bytes of log.pieces())
        this.surroundings.report?.({ type: "output", id: this.id, output }, bytes);
    this.update({});
  }

  take(output: number, offset: number): void {
    const held = this.outputs[output];
    if (!held) return;
    held.taken = Math.max(held.taken, offset);
    held.log.release(held.taken - (this.holding.history ?? 0));
    this.pace();
  }

  /** Resolves, with the writer's count of bytes, once the program has these or has closed its input. */
  async write(writer: string, offset: number | undefined, pieces: Buffer[]): Promise<number> {
    const known = this.writers.get(writer) ?? 0;
    const fresh = Buffer.concat(pieces).subarray(Math.max(0, known - (offset ?? known)));
    countTraffic(fresh.length);
    const count = Math.max(known, offset ?? 0) + fresh.length;
    this.writers.delete(writer);
    this.writers.set(writer, count);
    const [oldest = ""] = this.writers.keys();
    if (this.writers.size > REMEMBERED_WRITERS) this.writers.delete(oldest);
    const input = (await this.started)?.input;
    if (input?.writable && fresh.length > 0) await new Promise((resolve) => input.write(fresh, resolve));
    return count;
  }

  async endInput(): Promise<void> {
    (await this.started)?.input?.end();
  }

  async resize(size: TerminalSize): Promise<void> {
    (await this.started)?.resize?.(size);
  }

  setDeadline(ms: number | undefined): void {
    this.endsAt = ms === undefined ? undefined : performance.now() + ms;
  }

  /** Does a daemon's part, while there is none. */
  review(): void {
    this.pace();
    if (!this.endsAt || performance.now() < this.endsAt || this.state.exit || this.state.expired) return;
    this.update({ expired: true });
    void this.end();
  }

  async end(): Promise<void> {
    const running = await this.started;
    if (!running || this.isOver) return;
    this.ending++;
    this.pace();
    await running.end();
    this.ending--;
    this.look.abort();
    // A process of another account, as under sudo, may be beyond reach.
    if (!running.lingers()) await this.over;
  }

  private async follow(running: Running): Promise<void> {
    const { reaper } = this.surroundings;
    const { pid, input } = running;
    this.running = running;
    // A program may close its input early, as with any pipe. But a connection that can't be written to has broken.
    input?.on("error", (error) => pid || this.update({ failure: rootCause(error) }));
    if (pid) reaper.watch(pid);
    this.update({ pid });
    this.pace();
    try {
      const exit = await running.exited;
      const unheard = this.holding.untilExit && (await this.hearOut(running));
      let over = !running.lingers();
      const digests = this.outputs.flatMap(({ hash }) => hash?.digest("hex") ?? []);
      this.update({ exit, over, unheard, digests, silent: over || this.holding.untilExit });
      this.pace();
      while (!over) {
        await pause(LINGER_POLL_MS, this.look.signal);
        this.look = new AbortController();
        over = !running.lingers();
        if (over) this.update({ over, silent: true });
      }
    } finally {
      if (pid) reaper.forget(pid);
      input?.destroy();
      running.close();
    }
  }

  /** Waits a moment for the output's end, not counting time in which it is held back. Gives whether it is still open. */
  private async hearOut(running: Running): Promise<boolean> {
    for (let waited = 0; running.mayPrint?.(); waited += this.reading ? LAST_OUTPUT.pollMs : 0) {
      if (waited >= LAST_OUTPUT.ms || this.ending) return true;
      await pause(LAST_OUTPUT.pollMs);
    }
    return false;
  }

  private keep(output: number, bytes: Buffer): void {
    const { log, hash } = this.outputs[output] ?? {};
    if (!log || this.state.silent) return;
    hash?.update(bytes);
    const wanted = bytes.subarray(0, Math.max(0, (this.holding.first ?? Number.POSITIVE_INFINITY) - log.end));
    this.state.surplus[output] = (this.state.surplus[output] ?? 0) + bytes.length - wanted.length;
    if (wanted.length === 0) return;
    countTraffic(wanted.length);
    log.append(wanted);
    this.surroundings.report?.({ type: "output", id: this.id, output }, wanted);
    this.pace();
  }

  /** Holds the program back while too much of its output waits. */
  private pace(): void {
    const { report } = this.surroundings;
    const mayDrop = !report && this.holding.history !== undefined;
    if (mayDrop) for (const { log } of this.outputs) log.release(log.end - UNATTENDED_BYTES);
    const ahead = report && !this.ending ? this.holding.ahead : UNATTENDED_BYTES * (this.ending ? 2 : 1);
    const isFull = this.outputs.some(({ log, taken }) => log.end - taken >= ahead);
    this.reading = !isFull || mayDrop || this.state.silent === true;
    this.running?.setReading(this.reading);
  }

  private update(change: Partial<State>): void {
    Object.assign(this.state, change);
    this.surroundings.report?.({ type: "state", id: this.id, state: this.state });
  }
}
