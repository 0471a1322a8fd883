import { existsSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Masker } from "../../secrets/masker.ts";
import { MaskedStream } from "../../secrets/stream.ts";
import type { Principal } from "../auth/principal.ts";
import type { CommandHost } from "./commands.ts";
import type { KeptProcess, Note } from "./process.ts";

const WIDE_TERMINAL = { name: "dumb", size: { cols: 200, rows: 50 } };
const HOLDING = { ahead: 256 * 1024, history: LIMITS.shellOutputLength };
const READ_LENGTH = 40_000;
/** Output that has paused for this long is taken to be all there is for now. */
const QUIET_MS = 250;
const POLL_MS = 50;

interface ShellNote extends Note {
  kind: "shell";
  /** The id that its caller gave it. */
  name: string;
}

/** An agent's shell on a terminal, with the latest of its output, masked. Offsets count characters from its start. */
class OpenShell {
  private output = "";
  private dropped: number;
  private lastOutput = 0;
  readonly idle: NodeJS.Timeout;
  /** Null: it is running. */
  exitCode: number | null = null;

  constructor(
    readonly process: KeptProcess<ShellNote>,
    private readonly masked: MaskedStream,
    { onIdle, onExit }: Record<"onIdle" | "onExit", () => void>,
  ) {
    const decoder = new StringDecoder();
    this.dropped = process.stdout.start;
    this.idle = setTimeout(onIdle, LIMITS.shellIdleMs).unref();
    const following = process.follow((bytes) => {
      this.lastOutput = performance.now();
      this.keep(masked.write(decoder.write(bytes)));
    });
    void following.then(() => {
      this.exitCode = process.terminalExitCode;
      onExit();
    });
  }

  get length(): number {
    return this.dropped + this.output.length;
  }

  write(text: string): void {
    if (this.exitCode !== null)
      throw new FarhandError("conflict", `That shell has exited, with code ${this.exitCode}.`);
    this.idle.refresh();
    if (!this.process.type(text))
      throw new FarhandError("rate_limited", "The shell is not reading what is typed.");
  }

  /** Waits up to `seconds` for output to come and to pause. */
  async read(offset: number, seconds: number): Promise<Result<"shell.read">> {
    this.idle.refresh();
    const deadline = performance.now() + seconds * 1000;
    for (;;) {
      const isQuiet = performance.now() - this.lastOutput > QUIET_MS;
      if (this.exitCode !== null) this.keep(this.masked.flush());
      else if (isQuiet) this.keep(this.masked.pause());
      if (this.exitCode !== null || (isQuiet && this.length > offset) || performance.now() >= deadline) break;
      await pause(POLL_MS);
    }
    const from = Math.min(Math.max(offset, this.dropped), this.length);
    const text = this.output.slice(from - this.dropped, from - this.dropped + READ_LENGTH);
    return {
      from,
      next: from + text.length,
      length: this.length,
      text: text.toWellFormed(),
      exit_code: this.exitCode,
    };
  }

  private keep(text: string): void {
    this.output += text;
    const surplus = this.output.length - LIMITS.shellOutputLength;
    if (surplus <= 0) return;
    this.output = this.output.slice(surplus);
    this.dropped += surplus;
  }
}

/** The persistent shells on this machine. Each belongs to the person who opened it. */
export class Shells {
  private readonly open = new Map<string, OpenShell>();
  private readonly starting = new Map<string, Promise<unknown>>();

  constructor(private readonly deps: CommandHost & { masker: Masker }) {
    for (const process of deps.processes.all<ShellNote>("shell")) this.add(process);
  }

  async start(name: string, { person, lease }: Principal, directory: string): Promise<void> {
    const { processes, environment } = this.deps;
    if (!this.open.has(name) && !this.starting.has(name)) {
      if (this.open.size + this.starting.size >= LIMITS.shells)
        throw new FarhandError("too_large", `${LIMITS.shells} shells are open here. Close one.`);
      const program = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
      const starting = processes.start<ShellNote>(
        { type: "terminal", program, args: [], ...WIDE_TERMINAL, directory, environment: environment() },
        HOLDING,
        { kind: "shell", title: program, person, leases: lease ? [lease] : [], name },
      );
      this.starting.set(
        name,
        starting.then((process) => this.add(process)).finally(() => this.starting.delete(name)),
      );
    }
    await this.starting.get(name);
    processes.tie(this.find(name, person.id).process, lease);
  }

  find(name: string, person: string): OpenShell {
    const shell = this.open.get(name);
    if (shell?.process.note.person.id === person) return shell;
    throw new FarhandError("not_found", `There is no shell ${name}. A shell ends after 30 idle minutes.`);
  }

  of(person: string): OpenShell[] {
    return [...this.open.values()].filter(({ process }) => process.note.person.id === person);
  }

  async end(name: string, person: string): Promise<void> {
    const shell = this.of(person).find(({ process }) => process.note.name === name);
    if (shell) this.open.delete(name);
    clearTimeout(shell?.idle);
    await shell?.process.end();
  }

  /** Stops watching for idle shells, since the next daemon does that. */
  leave(): void {
    for (const { idle } of this.open.values()) clearTimeout(idle);
  }

  private add(process: KeptProcess<ShellNote>): void {
    const { name, person } = process.note;
    const shell = new OpenShell(process, new MaskedStream(this.deps.masker), {
      onIdle: () => void this.end(name, person.id),
      onExit: () => this.deps.processes.forget(process),
    });
    this.open.set(name, shell);
  }
}
