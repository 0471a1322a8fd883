import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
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

  /** Remembers whom it has seen, because a child leaves the tree when its parent dies first. */
  living(): number[] {
    const all = listProcesses();
    // The id of one that has ended will be given to a stranger.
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
      for (const pid of this.living()) signal(pid, name);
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

/** False if the process is gone or is not this account's to signal. A negative id names a group. */
export function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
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
    .map(([pid, , parent, leader]) => ({
      pid: Number(pid),
      parent: Number(parent),
      leader: Number(leader),
    }));
}

function readStat(entry: string): (string | undefined)[][] {
  if (!/^\d+$/.test(entry)) return [];
  try {
    const stat = readFileSync(`/proc/${entry}/stat`, "latin1");
    // The program's name comes before these fields, and can hold anything.
    const [state, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return [[entry, state, parent, session]];
  } catch {
    // It ended while the list was being read.
    return [];
  }
}
