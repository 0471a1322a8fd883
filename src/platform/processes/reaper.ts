import { spawn } from "node:child_process";
import type { Writable } from "node:stream";
import { masked } from "./descriptors.ts";

/** Keeps the last line that it was told, and acts when its input closes, which the OS does however we die. */
const WATCH = 'while read -r line; do leaders=$line; done; [ -z "$leaders" ] || exec "$@" $leaders';

/** A small shell that outlives this process, to end the commands that it leaves behind. */
export class Reaper {
  private readonly leaders = new Set<number>();
  private input?: Writable;

  /** `command` is run with the ids of the leaders as further arguments. */
  constructor(private readonly command: readonly string[]) {}

  watch(leader: number): void {
    this.leaders.add(leader);
    this.tell();
  }

  forget(leader: number): void {
    if (this.leaders.delete(leader)) this.tell();
  }

  close(): void {
    this.input?.end();
  }

  private tell(): void {
    this.input ??= this.start();
    this.input.write(`${[...this.leaders].join(" ")}\n`);
  }

  private start(): Writable {
    const shell = spawn("/bin/sh", ["-c", WATCH, "farhand-reaper", ...this.command], {
      cwd: "/",
      env: { PATH: process.env.PATH },
      detached: true,
      stdio: masked(["pipe", "ignore", "ignore"]),
    });
    const input = shell.stdin as Writable;
    // If it is killed, the next command starts another.
    const replace = () => {
      if (this.input === input) this.input = undefined;
    };
    shell.on("error", replace).on("exit", replace);
    input.on("error", replace);
    shell.unref();
    return input;
  }
}
