import { execFileSync, spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import type { Writable } from "node:stream";
import { pause } from "../../base/async.ts";

const GRACE_MS = 2_000;
const POLL_MS = 50;

interface Process {
  pid: number;
  parent: number;
  /** The leader of its session; on macOS, of its process group. */
  leader: number;
}

/**
 * A command's processes: its session, and their descendants.
 * A program that has detached itself fully, as a service does, is no longer among them.
 */
export class ProcessTree {
  private readonly members: Set<number>;

  constructor(private readonly leaders: readonly number[]) {
    this.members = new Set(leaders);
  }

  /** The ids of its living processes. Members are remembered, because a child leaves the tree when its parent dies. */
  living(): number[] {
    const all = listProcesses();
    // The id of a process that has ended may be reused by an unrelated one.
    const alive = new Set(all.map(({ pid }) => pid));
    for (const pid of this.members) if (!alive.has(pid)) this.members.delete(pid);
    for (const { pid, leader } of all) if (this.leaders.includes(leader)) this.members.add(pid);
    for (let known = 0; known < this.members.size; ) {
      known = this.members.size;
      for (const { pid, parent } of all) if (this.members.has(parent)) this.members.add(pid);
    }
    return all.filter(({ pid }) => this.members.has(pid)).map(({ pid }) => pid);
  }

  /** Asks them to stop, and kills those that are still there after a grace period. */
  async end(): Promise<void> {
    for (const name of ["SIGTERM", "SIGKILL"] as const) {
      // What is left may all be another account's, as under sudo, and no wait would end that.
      if (this.living().filter((pid) => signal(pid, name)).length === 0) return;
      const deadline = performance.now() + GRACE_MS;
      do {
        await pause(POLL_MS);
        const left = this.living();
        if (left.length === 0) return;
        if (name === "SIGKILL") for (const pid of left) signal(pid, name);
      } while (performance.now() < deadline);
    }
  }
}

/** The reaper's script. It keeps the last line of its input, and acts when that closes, however this process dies. */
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
      stdio: ["pipe", "ignore", "ignore"],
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

/** Sends a signal. False if the process is gone or is another account's. A negative id names a group. */
export function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

/** Whether this process may read its terminal without being stopped. Only Linux says cheaply, so elsewhere it counts as so. */
export function isInForeground(): boolean {
  const [, , group, , , foreground] = process.platform === "linux" ? statFields("self") : [];
  return group === foreground;
}

function listProcesses(): Process[] {
  const rows =
    process.platform === "linux"
      ? readdirSync("/proc").flatMap(readStat)
      : execFileSync("ps", ["-axo", "pid=,state=,ppid=,pgid="], { encoding: "utf8" })
          .trim()
          .split("\n")
          .map((line) => line.trim().split(/\s+/));
  return rows
    .filter(([, state]) => !state?.startsWith("Z"))
    .map(([pid, , parent, leader]) => ({ pid: Number(pid), parent: Number(parent), leader: Number(leader) }));
}

function readStat(entry: string): (string | undefined)[][] {
  if (!/^\d+$/.test(entry)) return [];
  try {
    const [state, parent, , session] = statFields(entry);
    return [[entry, state, parent, session]];
  } catch {
    // It ended while the list was being read.
    return [];
  }
}

/** The fields of a process's `stat` that follow its program's name, which can hold anything. */
function statFields(entry: string): string[] {
  const stat = readFileSync(`/proc/${entry}/stat`, "latin1");
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}
