import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { deferred } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { readText } from "../files.ts";
import type { Exit, Shell, ShellListener } from "../processes/shell.ts";
import { ProcessTree } from "../processes/tree.ts";
import { type CommandSpec, OUTPUT_DESCRIPTORS, type SupervisorReport, TEMPORARY_PREFIX } from "./messages.ts";
import { ARCHITECTURE } from "./system-calls.ts";

/** Where installed programs and their libraries are. */
export const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc"];

/** A supervisor takes as long to start as Node does, so one that is free waits this long for another command. */
const IDLE_MS = 20_000;
const MAX_IDLE = 2;
const STUCK_MS = 3_000;
const TRIAL_MS = 30_000;

/** The keeper's side of the sandbox. Each running command has a supervisor's process to itself. */
export class Sandbox {
  private readonly idle = new Map<SupervisorProcess, NodeJS.Timeout>();

  /** `script` is the supervisor's bundle. */
  constructor(private readonly script: string) {}

  /** Has a supervisor ready for a command that is likely to come. */
  prepare(programFolders: readonly string[]): void {
    this.keep(this.take(programFolders));
  }

  /** The command can run programs only from under `programFolders`. */
  start(spec: CommandSpec, programFolders: readonly string[], listener: ShellListener): Promise<Shell> {
    const supervisor = this.take(programFolders);
    return supervisor.run(spec, listener, () => this.keep(supervisor));
  }

  close(): void {
    for (const supervisor of this.idle.keys()) this.dismiss(supervisor);
  }

  private take(programFolders: readonly string[]): SupervisorProcess {
    for (const [supervisor, expiry] of this.idle) {
      if (supervisor.gone || supervisor.programFolders.join("\0") !== programFolders.join("\0")) continue;
      clearTimeout(expiry);
      this.idle.delete(supervisor);
      return supervisor;
    }
    return new SupervisorProcess(this.script, programFolders);
  }

  private keep(supervisor: SupervisorProcess): void {
    this.idle.set(supervisor, setTimeout(() => this.dismiss(supervisor), IDLE_MS).unref());
    for (const oldest of [...this.idle.keys()].slice(0, -MAX_IDLE)) this.dismiss(oldest);
  }

  private dismiss(supervisor: SupervisorProcess): void {
    clearTimeout(this.idle.get(supervisor));
    this.idle.delete(supervisor);
    supervisor.close();
  }
}

/**
 * Why no sandbox works here. Undefined: one has just been seen to. Where the cause is known, a second sentence says
 * what mends it. `rules` must let `/bin/sh` read, and not write.
 */
export async function probeSandbox(script: string, rules: unknown): Promise<string | undefined> {
  const { platform } = process;
  if (platform !== "linux") return `there is no sandbox on ${platform === "darwin" ? "macOS" : platform}`;
  if (!ARCHITECTURE) return `there is no sandbox for ${process.arch} processors`;
  return trial(script, rules).catch((error) =>
    UNREAD_FIRST_CALL.test(messageOf(error)) ? whyNoInspection() : messageOf(error),
  );
}

/** How a shell fails to start, with EPERM or EFAULT, when its supervisor can't read the arguments of its first call. */
const UNREAD_FIRST_CALL = /^Starting \S+ failed with error (1|14)$/;

function whyNoInspection(): string {
  const scope = Number(readText("/proc/sys/kernel/yama/ptrace_scope") ?? 0);
  const cause = "the sandbox may not inspect its own commands";
  if (scope < 2)
    return `${cause}. Allow ptrace and process_vm_readv in the AppArmor, SELinux or container profile that Farhand runs under`;
  const apply = scope === 2 ? 'run "sudo sysctl --system"' : "reboot";
  return `${cause}, since kernel.yama.ptrace_scope is ${scope}. Set it to 1 in /etc/sysctl.d, and ${apply}`;
}

/** Runs a command that the sandbox must stop. Gives what went wrong, if anything did. */
async function trial(script: string, rules: unknown): Promise<string | undefined> {
  const supervisor = new SupervisorProcess(script, SYSTEM_FOLDERS);
  const timer = setTimeout(() => supervisor.kill(), TRIAL_MS);
  try {
    const args = ["/bin/sh", "-c", 'echo ok; : > "$TMPDIR.beside"'];
    const spec = { args, directory: "/", environment: {}, apart: false, working: false, rules };
    let [output, stopped] = ["", false];
    const listener: ShellListener = {
      onOutput(_output, bytes) {
        output += bytes;
      },
      onIncident({ type }) {
        stopped ||= type === "stopped";
      },
    };
    await (await supervisor.run(spec, listener, () => undefined)).exited;
    return output === "ok\n" && stopped
      ? undefined
      : `a trial command was not confined as it should be: ${output}`;
  } finally {
    clearTimeout(timer);
    supervisor.close();
  }
}

/** Falls back to memory, since a full disk is just when a person needs to look around. */
function makeTemporaryFolder(): string {
  try {
    return realpathSync(mkdtempSync(join(tmpdir(), TEMPORARY_PREFIX)));
  } catch {
    return realpathSync(mkdtempSync(join("/dev/shm", TEMPORARY_PREFIX)));
  }
}

class SupervisorProcess {
  gone = false;
  private readonly child: ChildProcess;
  /** Rejects, with the reason, once the process has ended. */
  private readonly failed = deferred<never>();
  private ready = deferred();
  private running?: SupervisedCommand;
  private readonly outputs: Readable[];

  constructor(
    script: string,
    readonly programFolders: readonly string[],
  ) {
    const temporary = makeTemporaryFolder();
    this.child = spawn(process.execPath, [script, temporary, ...programFolders], {
      cwd: "/",
      env: { UV_THREADPOOL_SIZE: "1", UV_USE_IO_URING: "0" },
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe", "pipe"],
    });
    const { stdin, stdout, stderr, stdio } = this.child;
    stdin?.on("error", () => undefined);
    if (stdout) createInterface(stdout).on("line", (line) => this.onReport(line));
    this.outputs = OUTPUT_DESCRIPTORS.map((at) => stdio[at]).filter((output) => output instanceof Readable);
    for (const [stream, output] of this.outputs.entries())
      output.on("data", (bytes) => this.running?.receive(stream, bytes));
    const complaint = stderr ? text(stderr) : Promise.resolve("");
    const end = async (how: string) => {
      this.gone = true;
      const why = (await complaint).trim().split("\n")[0] || how;
      this.failed.reject(new Error(why));
      await this.running?.lose(why);
      await rm(temporary, { recursive: true, force: true }).catch(() => undefined);
    };
    this.child.on("error", (error) => end(error.message));
    this.child.on("exit", () => this.setReading(true));
    this.child.on("close", (code, signal) => end(`its supervisor ended with ${signal ?? code}`));
    this.failed.promise.catch(() => undefined);
  }

  /** `onFree` is called when the command is over, and the process can take another. */
  async run(spec: CommandSpec, listener: ShellListener, onFree: () => void): Promise<Shell> {
    await Promise.race([this.ready.promise, this.failed.promise]);
    this.ready = deferred();
    const onOver = () => {
      this.running = undefined;
      onFree();
    };
    const command = new SupervisedCommand(this, listener, onOver);
    this.running = command;
    this.child.stdin?.write(`${JSON.stringify(spec)}\n`);
    return Promise.race([command.started.promise, this.failed.promise]);
  }

  close(): void {
    this.child.stdin?.end();
  }

  kill(): void {
    this.child.kill("SIGKILL");
  }

  setReading(reading: boolean): void {
    for (const output of this.outputs) reading ? output.resume() : output.pause();
  }

  private onReport(line: string): void {
    // A process that was killed may have been cut off in the middle of one.
    if (!line.endsWith("}")) return;
    const report: SupervisorReport = JSON.parse(line);
    if (report.type === "ready") this.ready.resolve();
    else this.running?.onReport(report);
  }
}

/** Makes a supervisor's reports and output look like any other shell. */
class SupervisedCommand {
  readonly started = deferred<Shell>();
  private readonly exited = deferred<Exit>();
  private readonly received = [0, 0];
  private readonly leaders: number[] = [];
  private readonly tree = new ProcessTree(this.leaders);
  /** Reports of an end, which wait for the output sent before them, since that comes through another pipe. */
  private readonly endings: Extract<SupervisorReport, { sent: number[] }>[] = [];
  private over = false;
  /** Nothing more is passed on. */
  private silent = false;

  constructor(
    private readonly supervisor: Pick<SupervisorProcess, "kill" | "setReading">,
    private readonly listener: ShellListener,
    private readonly onOver: () => void,
  ) {}

  onReport(report: Exclude<SupervisorReport, { type: "ready" }>): void {
    if (report.type === "sessions") this.leaders.splice(0, this.leaders.length, ...report.leaders);
    else if ("sent" in report) {
      this.endings.push(report);
      this.supervisor.setReading(true);
    } else if (report.type !== "started") this.listener.onIncident(report);
    else {
      this.started.resolve({
        pid: report.pid,
        exited: this.exited.promise,
        tree: { living: () => this.tree.living(), end: () => this.end() },
        isOver: () => this.over,
        mayPrint: () => !this.over && !this.silent,
        setReading: (reading) => {
          if (!this.silent) this.supervisor.setReading(reading || this.endings.length > 0);
        },
        close: () => undefined,
      });
    }
    this.settle();
  }

  receive(stream: number, bytes: Buffer): void {
    this.received[stream] = (this.received[stream] ?? 0) + bytes.length;
    if (!this.silent) this.listener.onOutput(stream, bytes);
    this.settle();
  }

  /** Ends a command whose supervisor has gone. All its calls now fail, so what it would print next is false. */
  async lose(why: string): Promise<void> {
    if (this.silent) return;
    this.silent = true;
    this.listener.onIncident({ type: "lost", why });
    await this.tree.end();
    this.exited.resolve({ code: null, signal: "SIGKILL" });
  }

  /** A supervisor that is stuck in a call, as on a dead NFS mount, would never say that the command has ended. */
  private async end(): Promise<void> {
    await this.tree.end();
    const stuck = setTimeout(() => {
      if (this.over) return;
      this.supervisor.kill();
      void this.lose("a call that it made for the command did not return");
    }, STUCK_MS);
    await this.exited.promise;
    clearTimeout(stuck);
  }

  private settle(): void {
    for (let [next] = this.endings; next; [next] = this.endings) {
      if (next.sent.some((bytes, stream) => bytes > (this.received[stream] ?? 0))) return;
      this.endings.shift();
      this.over ||= next.type === "over" || next.over;
      if (next.type === "exited") {
        const { code, signal } = next.exit;
        this.exited.resolve({ code, signal });
        continue;
      }
      this.silent = true;
      this.onOver();
    }
  }
}
