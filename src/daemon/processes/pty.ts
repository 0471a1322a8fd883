import { closeSync, constants, openSync, writeSync } from "node:fs";
import type { IPty, IPtyForkOptions } from "@lydell/node-pty";
import { FarhandError } from "../../base/errors.ts";
import { errorCode } from "../../platform/files.ts";
import { inheritable } from "../../platform/processes/stdio.ts";
import { ProcessTree, type Reaper, signal } from "../../platform/processes/tree.ts";
import type { TerminalSize } from "../../protocol/terminal.ts";

const MAX_UNREAD_BYTES = 1024 * 1024;
const RETRY_MS = 5;

type UnixPty = IPty & { fd: number; ptsName: string };

/** Loads the native part, and gives a function that starts a program on a terminal of its own. */
export async function loadPty(reaper: Reaper) {
  const { spawn } = await import("@lydell/node-pty");
  return (program: string, args: string[], options: IPtyForkOptions) =>
    new Pty(spawn(program, args, options) as UnixPty, reaper);
}

/** A program on a pseudo-terminal. */
export class Pty {
  private unread = Buffer.alloc(0);
  private over = false;
  /** Its exit code, or 128 and its signal, once all of its output has been given out. */
  readonly exited: Promise<number>;

  constructor(
    private readonly pty: UnixPty,
    reaper: Reaper,
  ) {
    inheritable.set(this, pty.fd);
    // Unless the other end is held open, a quick shell's last output is lost.
    const held = openSync(pty.ptsName, constants.O_RDWR | constants.O_NOCTTY);
    reaper.watch(pty.pid);
    this.exited = new Promise((resolve) =>
      pty.onExit(({ exitCode, signal: killedBy }) => {
        this.over = true;
        closeSync(held);
        inheritable.delete(this);
        reaper.forget(pty.pid);
        resolve(killedBy ? 128 + killedBy : exitCode);
      }),
    );
  }

  /** False a moment before `exited`, while the last output is still being read. */
  get alive(): boolean {
    return !this.over && signal(this.pty.pid, 0);
  }

  get size(): TerminalSize {
    return { cols: this.pty.cols, rows: this.pty.rows };
  }

  get hasChildren(): boolean {
    return new ProcessTree([this.pty.pid]).living().length > 1;
  }

  /** The program has left too much of its input unread to be given more. */
  get clogged(): boolean {
    return this.unread.length > MAX_UNREAD_BYTES;
  }

  onData(listener: (text: string) => void): void {
    this.pty.onData(listener);
  }

  /** While output is not read, a program that prints is made to wait. */
  setReading(reading: boolean): void {
    if (reading) this.pty.resume();
    else this.pty.pause();
  }

  write(text: string): void {
    if (this.clogged) throw new FarhandError("rate_limited", "The shell is not reading what is typed.");
    const flushing = this.unread.length > 0;
    this.unread = Buffer.concat([this.unread, Buffer.from(text)]);
    if (!flushing) this.flush();
  }

  resize({ cols, rows }: TerminalSize): void {
    if (this.alive) this.pty.resize(cols, rows);
  }

  async end(): Promise<void> {
    if (this.over) return;
    const tree = new ProcessTree([this.pty.pid]);
    tree.living();
    this.pty.kill("SIGHUP");
    await tree.end();
  }

  /** Writes what the program will take. node-pty's own write would spin for as long as the program doesn't read. */
  private flush(): void {
    let taken = this.unread.length;
    try {
      if (this.alive) taken = writeSync(this.pty.fd, this.unread);
    } catch (error) {
      // Any other failure means that the terminal has closed, which `exited` reports.
      if (errorCode(error) === "EAGAIN") taken = 0;
    }
    this.unread = this.unread.subarray(taken);
    if (this.unread.length > 0) setTimeout(() => this.flush(), RETRY_MS);
  }
}
