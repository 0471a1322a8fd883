import { existsSync } from "node:fs";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import type { Reaper } from "../../platform/processes/tree.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Masker } from "../../secrets/masker.ts";
import { MaskedStream } from "../../secrets/stream.ts";
import { loadPty, type Pty } from "./pty.ts";

const WIDE_TERMINAL = { name: "dumb", cols: 200, rows: 50 };
const READ_LENGTH = 40_000;
/** Output that has paused for this long is taken to be all there is for now. */
const QUIET_MS = 250;
const POLL_MS = 50;

/** An agent's shell on a terminal, with the latest of its output, masked. Offsets count characters from its start. */
class OpenShell {
  private output = "";
  private dropped = 0;
  private lastOutput = 0;
  private readonly idle: NodeJS.Timeout;
  /** Null: it is running. */
  exitCode: number | null = null;

  constructor(
    readonly id: string,
    readonly person: string,
    readonly pty: Pty,
    private readonly masked: MaskedStream,
    onIdle: () => void,
  ) {
    this.idle = setTimeout(onIdle, LIMITS.shellIdleMs).unref();
    pty.onData((text) => {
      this.lastOutput = performance.now();
      this.keep(masked.write(text));
    });
    void pty.exited.then((exitCode) => {
      this.exitCode = exitCode;
    });
  }

  get length(): number {
    return this.dropped + this.output.length;
  }

  write(text: string): void {
    if (this.exitCode !== null)
      throw new FarhandError("conflict", `That shell has exited, with code ${this.exitCode}.`);
    this.idle.refresh();
    this.pty.write(text);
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

  async end(): Promise<void> {
    clearTimeout(this.idle);
    await this.pty.end();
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

  constructor(
    private readonly environment: () => NodeJS.ProcessEnv,
    private readonly reaper: Reaper,
    private readonly masker: Masker,
  ) {}

  get count(): number {
    return this.open.size;
  }

  async start(id: string, person: string, directory: string): Promise<OpenShell> {
    const spawn = await loadPty(this.reaper);
    if (this.open.has(id)) return this.find(id, person);
    if (this.open.size >= LIMITS.shells)
      throw new FarhandError("too_large", `${LIMITS.shells} shells are open here. Close one.`);
    const program = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
    const pty = spawn(program, [], { ...WIDE_TERMINAL, cwd: directory, env: this.environment() });
    const onIdle = () => void this.end(id, person);
    const shell = new OpenShell(id, person, pty, new MaskedStream(this.masker), onIdle);
    this.open.set(id, shell);
    return shell;
  }

  find(id: string, person: string): OpenShell {
    const shell = this.open.get(id);
    if (shell?.person === person) return shell;
    throw new FarhandError(
      "not_found",
      `There is no shell ${id}. A shell ends after 30 idle minutes, and with its daemon.`,
    );
  }

  of(person: string): OpenShell[] {
    return [...this.open.values()].filter((shell) => shell.person === person);
  }

  async end(id: string, person: string): Promise<void> {
    const shell = this.of(person).find((own) => own.id === id);
    if (shell) this.open.delete(id);
    await shell?.end();
  }

  async close(): Promise<void> {
    await Promise.all([...this.open.values()].map(({ id, person }) => this.end(id, person)));
  }
}
