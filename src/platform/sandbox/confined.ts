import { closeSync, fstatSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import type { Refusal } from "../../protocol/policy.ts";
import type { SandboxIncident } from "../processes/shell.ts";
import { AT, attempt, call, type RawPath, rawPath, SIGNALS, textOf } from "./kernel.ts";
import { CAPS, type Guard, type SupervisorReport, TEMPORARY_PREFIX } from "./messages.ts";
import { type Answer, Refused, type Request } from "./request.ts";
import type { CallName } from "./system-calls.ts";

const LOW_PRIORITY = { nice: 10, bestEffortLast: (2 << 13) | 7, firstToGo: 1000 };
const SEMAPHORE = /^\/dev\/shm\/sem\.[^/]+$/;
/** How many incidents one command reports. More would only repeat the point. */
const MAX_REPORTED = 200;

export interface SupervisorContext {
  /** The one folder in which anything may be written. */
  temporary: string;
  programFolders: readonly string[];
  report(report: SupervisorReport): void;
}

/** What the supervisor knows of the command that it is running: its processes, and what it has used and changed. */
export class ConfinedCommand {
  /** It has written outside its temporary folder or used the network, so running it again could repeat something. */
  changed = false;
  readonly temporaryFolder: RawPath;
  private sessions = new Set<number>();
  private readonly reported = new Set<string>();
  /** Descriptors, by inode. */
  private readonly temporaryFiles = new Map<number, number>();
  private releasedBytes = 0;
  private temporaryEntries = 0;
  private readonly semaphores = new Set<RawPath>();

  constructor(
    private readonly guard: Guard,
    /** It may use the network, and has no caps. */
    readonly working: boolean,
    readonly context: SupervisorContext,
  ) {
    this.temporaryFolder = rawPath(context.temporary);
  }

  may(what: keyof Guard, path: RawPath): boolean {
    if (this.isTemporary(path)) return true;
    return (what === "mayList" || !path.includes(`/${TEMPORARY_PREFIX}`)) && this.guard[what](textOf(path));
  }

  isTemporary(path: RawPath): boolean {
    return this.semaphores.has(path) || `${path}/`.startsWith(`${this.temporaryFolder}/`);
  }

  /** Throws unless the command may change all of these. */
  checkWrite(verb: string, ...paths: RawPath[]): void {
    const closed = paths.find(
      (path) => !this.may("mayWrite", path) || textOf(path) === this.context.temporary,
    );
    if (closed !== undefined) throw new Refused(`${verb} ${textOf(closed)}`, textOf(closed));
    this.changed ||= !paths.every((path) => this.isTemporary(path));
  }

  /** libc keeps semaphores in /dev/shm. One that a working command makes there counts as temporary. */
  claimSemaphore(newPath: RawPath): void {
    if (this.working && SEMAPHORE.test(newPath)) this.semaphores.add(newPath);
  }

  /** Throws unless the command may make this name, which is not there yet. */
  checkCreate(verb: string, path: RawPath): void {
    this.claimSemaphore(path);
    this.checkWrite(verb, path);
    if (!this.working && this.isTemporary(path) && ++this.temporaryEntries > CAPS.temporaryEntries)
      throw new Refused(`make more than ${CAPS.temporaryEntries} temporary files`);
  }

  countRemoved(path: RawPath): void {
    if (this.isTemporary(path)) this.temporaryEntries--;
  }

  /** Keeps hold of a temporary file, so that its size counts even after it has lost its name. */
  watchSize(descriptor: number): void {
    const { ino } = fstatSync(descriptor);
    if (this.working || this.temporaryFiles.has(ino)) return;
    if (this.temporaryFiles.size > 1.5 * CAPS.temporaryEntries) this.releaseRemoved();
    this.temporaryFiles.set(ino, call("dup", descriptor));
  }

  private releaseRemoved(): void {
    for (const [inode, held] of this.temporaryFiles) {
      const { nlink, blocks } = fstatSync(held);
      if (nlink > 0) continue;
      this.releasedBytes += blocks * 512;
      this.temporaryFiles.delete(inode);
      closeSync(held);
    }
  }

  reportOnce(report: SandboxIncident): void {
    const key = JSON.stringify(report);
    if (this.reported.has(key) || this.reported.size > MAX_REPORTED) return;
    this.reported.add(key);
    this.context.report(report);
  }

  owns(pid: number): boolean {
    return pid > 0 && this.sessions.has(attempt("getsid", pid));
  }

  /** Records a new session. Each begins with a supervised call, the shell's own included. */
  addSession(leader: number): void {
    this.sessions.add(leader);
    this.context.report({ type: "sessions", leaders: [...this.sessions] });
  }

  /** The command's processes. It also forgets the sessions that have ended, whose numbers may be reused. */
  processes(): number[] {
    const own = readdirSync("/proc")
      .map(Number)
      .filter((pid) => this.owns(pid) || this.sessions.has(pid));
    const living = new Set([...own, ...own.map((pid) => attempt("getsid", pid))]);
    const before = this.sessions.size;
    this.sessions = new Set([...this.sessions].filter((leader) => living.has(leader)));
    if (this.sessions.size < before) this.context.report({ type: "sessions", leaders: [...this.sessions] });
    return own;
  }

  kill(): void {
    // A whole group at once, so that a process can't stay ahead by forking.
    const groups = [...this.sessions].map((leader) => -leader);
    for (const pid of [...groups, ...this.processes()]) attempt("kill", pid, SIGNALS.SIGKILL);
  }

  /** Lowers a process's share of the processor, disk and memory. Its children inherit that. */
  lowerPriority(pid: number): void {
    attempt("setpriority", 0, pid, LOW_PRIORITY.nice);
    attempt("ioprio_set", 1, pid, LOW_PRIORITY.bestEffortLast);
    writeFileSync(`/proc/${pid}/oom_score_adj`, `${LOW_PRIORITY.firstToGo}`);
    try {
      // Where each session is scheduled as a group, a process's own niceness counts only inside it.
      writeFileSync(`/proc/${pid}/autogroup`, `${LOW_PRIORITY.nice}`, { flag: "r+" });
    } catch {
      // This kernel has no such groups, or limits how often an ordinary account may do this.
    }
  }

  /** The cap that it has passed, if any. */
  excess(): Refusal | undefined {
    const processes = this.processes();
    if (this.working) return undefined;
    const sum = (numbers: number[]) => numbers.reduce((total, next) => total + next, 0);
    const mebibytes = (bytes: number) => `${bytes / 1024 / 1024} MiB`;
    const written =
      this.releasedBytes + sum([...this.temporaryFiles.values()].map((file) => fstatSync(file).blocks * 512));
    const action =
      (processes.length > CAPS.processes && `run more than ${CAPS.processes} processes`) ||
      (sum(processes.map(memoryOf)) > CAPS.memoryBytes &&
        `use more than ${mebibytes(CAPS.memoryBytes)} of memory`) ||
      (written > CAPS.temporaryBytes &&
        `write more than ${mebibytes(CAPS.temporaryBytes)} of temporary files`);
    return action ? { action, overCap: true } : undefined;
  }

  close(): void {
    for (const descriptor of this.temporaryFiles.values()) closeSync(descriptor);
    for (const path of this.semaphores) attempt("unlinkat", AT.CWD, path);
  }
}

/** The memory that the kernel could not take back by dropping its cache of files. */
function memoryOf(pid: number): number {
  try {
    const sizes = readFileSync(`/proc/${pid}/status`, "latin1").matchAll(
      /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)/gm,
    );
    return [...sizes].reduce((total, [, kibibytes]) => total + Number(kibibytes) * 1024, 0);
  } catch {
    // It has just ended.
    return 0;
  }
}

/** How the supervisor answers each system call of a confined command. */
export type Handlers = Partial<Record<CallName, (request: Request, command: ConfinedCommand) => Answer>>;
