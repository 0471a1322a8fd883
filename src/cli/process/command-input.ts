import { createHash } from "node:crypto";
import { fstatSync, statSync } from "node:fs";
import { pause } from "../../base/async.ts";
import { ByteLog } from "../../base/byte-log.ts";
import { FarhandError } from "../../base/errors.ts";
import { isInForeground } from "../../platform/processes/tree.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Source } from "../../protocol/stream.ts";

const READ_AHEAD_BYTES = 512 * 1024;
/** A fan-out starts once its input has ended, or has been silent for this long. */
const QUIET_MS = 200;

/** Whether standard input can have anything for a command. */
function hasInput(): boolean {
  const found = fstatSync(0);
  if (found.isDirectory())
    throw new FarhandError("invalid", "Standard input is a directory. Give a file, or use connect cp -r.");
  return !found.isCharacterDevice() || found.rdev !== statSync("/dev/null").rdev;
}

function unreadable({ message }: Error): FarhandError {
  return new FarhandError("invalid", `Standard input could not be read: ${message}`);
}

/** Standard input for a command on one machine. It is read only a little ahead of the command, so it can have any length. */
export class StreamedInput implements Source {
  private readonly log = new ByteLog();
  private wanted = 0;
  private listening = false;
  private lent = false;
  readonly isKeyboard = process.stdin.isTTY;

  /** Undefined: there is none. A terminal's keys are not taken from a pager, or from the shell of a job in the background. */
  static open(): StreamedInput | undefined {
    if (!hasInput()) return undefined;
    const { isTTY } = process.stdin;
    if (isTTY && (fstatSync(1).isFIFO() || !isInForeground())) return undefined;
    const input = new StreamedInput();
    // A terminal is read only once the command runs, so that what is typed at a card is not taken for input.
    if (!isTTY) input.listen();
    return input;
  }

  /** It has ended already, with nothing in it. */
  get isEmpty(): boolean {
    return this.log.finished && this.log.end === 0 && process.stdin.readableEnded;
  }

  read(offset: number, signal: AbortSignal): Promise<Uint8Array | undefined> {
    this.wanted = offset;
    if (!this.listening) this.listen();
    this.pace();
    return this.log.read(offset, signal);
  }

  release(offset: number): void {
    this.log.release(offset);
  }

  /** Leaves the terminal to a prompt, or takes it back. */
  lend(lent: boolean): void {
    this.lent = lent && process.stdin.isTTY;
    if (this.listening) this.pace();
  }

  close(): void {
    if (this.listening) process.stdin.destroy();
  }

  private listen(): void {
    this.listening = true;
    process.stdin
      .on("data", (bytes: Buffer) => {
        if (!this.lent) this.log.append(bytes);
        this.pace();
      })
      .on("end", () => this.log.finish())
      .on("error", (error) => this.log.finish(unreadable(error)));
  }

  private pace(): void {
    if (this.lent || this.log.end - this.wanted >= READ_AHEAD_BYTES) process.stdin.pause();
    else process.stdin.resume();
  }
}

/** Standard input for a fan-out. It is held whole, since each machine reads it at its own pace, and later batches from the start. */
export class SharedInput implements Source {
  private readonly log = new ByteLog();
  private readonly hash = createHash("sha256");
  private readonly failing = new AbortController();
  private tell?: (digest?: string) => Promise<unknown>;
  /** Aborts, with the reason, if it can't be read whole. */
  readonly failed = this.failing.signal;
  /** Resolves once the listener has dealt with all that has happened so far. */
  told: Promise<unknown> = Promise.resolve();
  /** Present once it has ended. */
  digest?: string;

  private constructor() {
    process.stdin
      .on("data", (bytes: Buffer) => this.add(bytes))
      .on("error", (error) => this.fail(unreadable(error)))
      .on("end", () => {
        this.digest = this.hash.digest("hex");
        this.log.finish();
        this.report();
      });
  }

  /** Reads ahead, so that input which is too long is nearly always refused before anything runs. Undefined: there is none. */
  static async open({ toItsEnd = false } = {}): Promise<SharedInput | undefined> {
    if (process.stdin.isTTY || !hasInput()) return undefined;
    const found = fstatSync(0);
    if (found.size > LIMITS.fleetInputBytes) throw tooLong();
    const input = new SharedInput();
    const { log } = input;
    for (let seen = -1; !log.finished && (toItsEnd || found.isFile() || log.end > seen); ) {
      seen = log.end;
      const ended = new AbortController();
      void log
        .read(Number.POSITIVE_INFINITY, ended.signal)
        .catch(() => undefined)
        .finally(() => ended.abort());
      await pause(QUIET_MS, ended.signal);
      ended.abort();
    }
    input.failed.throwIfAborted();
    return log.finished && log.end === 0 ? undefined : input;
  }

  get length(): number {
    return this.log.end;
  }

  /** Tells a listener, before any byte can be read, that there is input. Tells it again, with the digest, at the end. */
  onProgress(listener: (digest?: string) => Promise<unknown>): void {
    this.tell = listener;
    this.report();
  }

  async read(offset: number, signal: AbortSignal): Promise<Uint8Array | undefined> {
    const bytes = await this.log.read(offset, signal);
    await this.told;
    return bytes;
  }

  close(): void {
    process.stdin.destroy();
  }

  private add(bytes: Buffer): void {
    const isFirst = this.log.end === 0;
    if (this.log.end + bytes.length > LIMITS.fleetInputBytes) this.fail(tooLong());
    this.hash.update(bytes);
    this.log.append(bytes);
    if (isFirst) this.report();
  }

  private report(): void {
    if (this.log.end > 0)
      this.told = this.told.then(() => this.tell?.(this.digest)).catch((error) => this.fail(error));
  }

  private fail(failure: FarhandError): void {
    this.failing.abort(failure);
    this.log.finish(failure);
    this.close();
  }
}

function tooLong(): FarhandError {
  const advice = 'Copy it with "farhand connect cp", or give it to one machine at a time.';
  return new FarhandError(
    "too_large",
    `Input for several machines can be ${LIMITS.fleetInputBytes / 1e6} MB at most. ${advice}`,
  );
}
