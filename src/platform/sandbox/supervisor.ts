import {
  chmodSync,
  closeSync,
  lstatSync,
  openSync,
  readdirSync,
  readSync,
  rmdirSync,
  unlinkSync,
  writeSync,
} from "node:fs";
import { setImmediate as nextPass } from "node:timers/promises";
import type { Refusal } from "../../protocol/policy.ts";
import type { Exit } from "../processes/shell.ts";
import { CHANGE_CALLS } from "./change-calls.ts";
import { ConfinedCommand, type Handlers, type SupervisorContext } from "./confined.ts";
import { attempt, call, ERRNO, makePipe, poll, SIGNALS } from "./kernel.ts";
import { Launcher } from "./launcher.ts";
import { type CommandSpec, type Guard, OUTPUT_DESCRIPTORS, type SupervisorReport } from "./messages.ts";
import { OPEN_CALLS } from "./open-calls.ts";
import { PROCESS_CALLS } from "./process-calls.ts";
import { type Answer, enableSyncWakeUp, Refused, Request } from "./request.ts";
import { SOCKET_CALLS } from "./socket-calls.ts";

const HANDLERS: Handlers = { ...OPEN_CALLS, ...CHANGE_CALLS, ...SOCKET_CALLS, ...PROCESS_CALLS };

const KEEPER = 0;
const CAPS_CHECK_MS = 50;
/** A command with no caps may run for days, and each check looks at every process. */
const SESSIONS_CHECK_MS = 2_000;
/** How long a process may outlast a read-only command's shell, as that of a process substitution does. */
const STRAGGLER_MS = 1_000;
const OWN_UMASK = process.umask(0o077);
const WAIT = { noHang: 1, anyKind: 0x40000000 };
const PR_SET_CHILD_SUBREAPER = 36;

/**
 * The main loop of a supervisor's process: it runs the keeper's commands one at a time, until its input closes.
 * Its arguments are its temporary folder and the folders that programs may be run from. It blocks freely, since
 * one command is all that waits on it.
 */
export async function superviseCommands<Rules>(guardFor: (rules: Rules) => Guard): Promise<void> {
  const [temporary = "", ...programFolders] = process.argv.slice(2);
  const report = (message: SupervisorReport) => void writeSync(1, `${JSON.stringify(message)}\n`);
  let supervisor: Supervisor | undefined;
  // Most failed calls are a program looking for a file, and none needs a trace.
  Error.stackTraceLimit = 0;
  try {
    call("prctl", PR_SET_CHILD_SUBREAPER, 1);
    const launcher = await Launcher.confine([temporary, ...programFolders]);
    enableSyncWakeUp(launcher.listener);
    for (;;) {
      report({ type: "ready" });
      const line = readLine();
      if (!line) break;
      const spec: CommandSpec<Rules> = JSON.parse(line);
      const context = { temporary, programFolders, report };
      supervisor = new Supervisor(launcher, spec, guardFor(spec.rules), context);
      await supervisor.run();
      empty(temporary);
    }
  } catch (error) {
    supervisor?.command.kill();
    process.exitCode = 1;
    console.error(error instanceof Error ? error.message : error);
  } finally {
    empty(temporary);
    rmdirSync(temporary);
  }
}

/** Runs one command to its end: answers its calls, passes its output on, and stops it at a refusal. */
class Supervisor {
  readonly command: ConfinedCommand;
  private readonly pipes: { reading: number; writing: number }[];
  /** The pipes that still have a writer, by their reading ends. */
  private readonly flowing: Set<number>;
  /** The pipes whose output nobody takes just now. They are left unread, so that the caps are still checked meanwhile. */
  private readonly stalled = new Set<number>();
  private readonly chunk = Buffer.allocUnsafe(65_536);
  private readonly sent = [0, 0];
  private shell?: number;
  private exit?: Exit & { at: number };
  private stopped = false;

  constructor(
    private readonly launcher: Launcher,
    private readonly spec: CommandSpec,
    guard: Guard,
    private readonly context: SupervisorContext,
  ) {
    this.command = new ConfinedCommand(guard, spec.working, context);
    this.pipes = spec.apart ? [makePipe(), makePipe()] : [makePipe()];
    this.flowing = new Set(this.pipes.map(({ reading }) => reading));
  }

  async run(): Promise<void> {
    const shell = await this.start();
    this.context.report({ type: "started", pid: shell });
    const ended = call("pidfd_open", shell);
    let told = false;
    for (let checkAt = performance.now() + CAPS_CHECK_MS; ; ) {
      const woken = this.serve(this.exit ? [] : [ended], this.exit && !told ? 1 : CAPS_CHECK_MS);
      const due = performance.now() > checkAt;
      if (!(due || woken.includes(ended) || this.exit)) continue;
      const over = this.collectChildren(shell);
      if (this.exit && !told && (over || this.stopped || this.spec.working)) {
        told = true;
        this.drain();
        this.context.report({ type: "exited", exit: this.exit, sent: this.sent, over });
      }
      if (over) break;
      if (!due) continue;
      checkAt = performance.now() + (this.spec.working && !this.stopped ? SESSIONS_CHECK_MS : CAPS_CHECK_MS);
      const excess = this.command.excess() ?? this.stragglerRefusal();
      if (excess || this.stopped) this.stop(excess);
    }
    this.drain();
    this.context.report({ type: "over", sent: this.sent });
    for (const descriptor of [ended, ...this.pipes.map(({ reading }) => reading)]) closeSync(descriptor);
    this.command.close();
  }

  private async start(): Promise<number> {
    const { args, directory, environment } = this.spec;
    const input = openSync(this.spec.input ?? "/dev/null", "r");
    const writing = this.pipes.map((pipe) => pipe.writing);
    const stdio = [input, ...writing, ...writing].slice(0, 3);
    process.chdir(directory);
    process.umask(OWN_UMASK);
    let waiting = true;
    const starting = this.launcher.start(args, { ...environment, TMPDIR: this.context.temporary }, stdio);
    const settled = () => {
      waiting = false;
    };
    starting.then(settled, settled);
    while (waiting) {
      this.serve([], 1);
      await nextPass();
    }
    // An idle supervisor must not keep a file system from being unmounted.
    process.chdir("/");
    for (const descriptor of [input, ...writing]) closeSync(descriptor);
    return starting;
  }

  /** Waits for one round of calls and output, and deals with it. Gives the descriptors that woke it. */
  private serve(others: number[], ms: number): number[] {
    const { listener } = this.launcher;
    const unstalled = [...this.flowing].filter((pipe) => !this.stalled.has(pipe));
    const awaited = [...this.stalled].map((pipe) => OUTPUT_DESCRIPTORS[this.streamOf(pipe)]);
    const woken = poll([listener, KEEPER, ...unstalled, ...others], ms, awaited);
    if (woken.includes(KEEPER)) throw new Error("the keeper has gone");
    if (awaited.some((output) => woken.includes(output))) this.stalled.clear();
    for (const pipe of unstalled.filter((pipe) => woken.includes(pipe))) {
      if (poll([], 0, [OUTPUT_DESCRIPTORS[this.streamOf(pipe)]]).length > 0) this.passOn(pipe);
      else this.stalled.add(pipe);
    }
    const request = woken.includes(listener) ? Request.receive(listener) : undefined;
    if (request) {
      request.answer(this.answerTo(request));
      request.close();
    }
    return woken;
  }

  private answerTo(request: Request): Answer {
    const { command } = this;
    if (this.stopped) return -ERRNO.EPERM;
    if (request.name === "execve" && this.shell === undefined) {
      this.shell = request.thread;
      if (!command.working) command.lowerPriority(this.shell);
    }
    try {
      const handler = request.name && HANDLERS[request.name];
      if (handler) return handler(request, command);
      throw new Refused(`make the system call ${request.name ?? request.number}`);
    } catch (error) {
      if (!(error instanceof Refused)) return -errorNumber(error);
      if (request.isOptionalFile(error.refusal.writes ?? "")) return -ERRNO.EACCES;
      // Killing a command half-way through its changes could do more harm than letting this one call fail.
      if (command.changed) command.reportOnce({ type: "refused", refusal: error.refusal });
      else this.stop(error.refusal);
      return -ERRNO.EACCES;
    }
  }

  /** Kills the command. What it prints as it dies, such as the count of an empty pipe, would be false and is dropped. */
  private stop(refusal: Refusal | undefined): void {
    if (refusal && !this.stopped) {
      // Its processes wait meanwhile, since passing on the last of their output can take as long as its reader does.
      for (const pid of this.command.processes()) attempt("kill", pid, SIGNALS.SIGSTOP);
      this.drain();
      this.flowing.clear();
      this.stopped = true;
      this.context.report({ type: "stopped", refusal, changed: this.command.changed });
    }
    this.command.kill();
  }

  private stragglerRefusal(): Refusal | undefined {
    const late = this.exit && !this.spec.working && performance.now() - this.exit.at > STRAGGLER_MS;
    return late ? { action: "leave a process running in the background" } : undefined;
  }

  private streamOf(pipe: number): 0 | 1 {
    return pipe === this.pipes[0]?.reading ? 0 : 1;
  }

  private passOn(pipe: number): void {
    const length = readSync(pipe, this.chunk);
    if (length === 0) this.flowing.delete(pipe);
    const stream = this.streamOf(pipe);
    for (let at = 0; at < length; ) at += writeSync(OUTPUT_DESCRIPTORS[stream], this.chunk, at, length - at);
    this.sent[stream] = (this.sent[stream] ?? 0) + length;
  }

  /** Passes on what the pipes hold, which is sixteen chunks at most, so that a live writer can't keep this going. */
  private drain(): void {
    for (let round = 0; round < 16; round++) for (const pipe of poll([...this.flowing], 0)) this.passOn(pipe);
  }

  /** Collects ended children, and gives whether none is left. Orphans become the supervisor's, so the command is then over. */
  private collectChildren(shell: number): boolean {
    const status = Buffer.alloc(4);
    for (;;) {
      const pid = attempt("wait4", -1, status, WAIT.noHang | WAIT.anyKind);
      if (pid <= 0) return pid === -ERRNO.ECHILD;
      if (pid === shell) this.exit = { ...exitOf(status.readInt32LE()), at: performance.now() };
    }
  }
}

function exitOf(status: number): Exit {
  const number = status & 0x7f;
  const signal = (Object.keys(SIGNALS) as NodeJS.Signals[]).find((name) => SIGNALS[name] === number);
  return signal
    ? { code: null, signal }
    : { code: number ? 128 + number : (status >> 8) & 0xff, signal: null };
}

/** The number of a failed call. Any other error is the supervisor's own fault, and is thrown on. */
function errorNumber(error: unknown): number {
  if (error instanceof Error && "errno" in error) return Math.abs(Number(error.errno));
  throw error;
}

function readLine(): string {
  const pieces: Buffer[] = [];
  for (;;) {
    const piece = Buffer.allocUnsafe(65_536);
    const length = readSync(0, piece);
    if (length === 0) return "";
    pieces.push(piece.subarray(0, length));
    if (piece[length - 1] === 0x0a) return Buffer.concat(pieces).toString();
  }
}

/** A command may have left folders that can't be entered, and names that aren't UTF-8. */
function empty(folder: string | Buffer): void {
  chmodSync(folder, 0o700);
  for (const name of readdirSync(folder, "buffer")) {
    const path = Buffer.concat([Buffer.from(folder), Buffer.from("/"), name]);
    if (lstatSync(path).isDirectory()) {
      empty(path);
      rmdirSync(path);
    } else unlinkSync(path);
  }
}
