import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import type { Reaper } from "../../platform/processes/tree.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/methods.ts";
import { loginShell } from "./login-shell.ts";
import { Pacer } from "./pacer.ts";
import { loadPty } from "./pty.ts";
import type { Opening, Terminal } from "./terminal.ts";

const PER_PERSON = 16;
const MINUTE_MS = 60_000;
/** A client that is attached calls far more often than this. */
const UNWATCHED_MS = MINUTE_MS;
/** Long enough for a client that was cut off to learn the exit code. */
const KEEP_EXITED_MS = 10 * MINUTE_MS;
const KEEP_IDLE_MS = 24 * 60 * MINUTE_MS;

/** The terminals on this machine. Each belongs to the person who opened it. */
export class Terminals {
  private all: Terminal[] = [];
  private readonly pacer = new Pacer();
  private readonly sweeper = setInterval(() => this.sweep(), MINUTE_MS).unref();

  constructor(
    private readonly paths: Paths,
    private readonly environment: () => NodeJS.ProcessEnv,
    private readonly reaper: Reaper,
  ) {}

  /** How many are running. */
  get count(): number {
    return this.all.filter(({ pty }) => pty.alive).length;
  }

  /** `record` is called before a new shell starts, so that none runs unrecorded. */
  async open(opening: Opening, record: (started: boolean) => void): Promise<Result<"terminal.open">> {
    const [spawn, { Terminal }] = await Promise.all([loadPty(this.reaper), import("./terminal.ts")]);
    const { id, person, chat, name, directory, size } = opening;
    const own = this.of(person);
    if (own.some((terminal) => terminal.opening.id === id)) return { terminal: id, started: true };
    const running = this.ofChat(chat).find((other) => own.includes(other) && other.opening.name === name);
    if (!running) this.makeRoom(own);
    record(!running);
    if (running) return { terminal: running.opening.id, started: false };

    const { program, args, env } = loginShell(this.environment(), this.paths.shellIntegration);
    const pty = spawn(program, args, { ...size, cwd: directory, env });
    this.all.push(new Terminal(pty, this.pacer, opening));
    return { terminal: id, started: true };
  }

  find(id: string, person: string): Terminal {
    const terminal = this.of(person).find(({ opening }) => opening.id === id);
    if (terminal) return terminal;
    throw new FarhandError("not_found", "That shell is gone. A shell ends when its machine's daemon stops.");
  }

  /** The terminals that are running for a chat, whoever opened them. */
  ofChat(chat: string): Terminal[] {
    return this.all.filter(({ opening, pty }) => opening.chat === chat && pty.alive);
  }

  async close(): Promise<void> {
    clearInterval(this.sweeper);
    await Promise.all(this.all.map((terminal) => this.remove(terminal)));
  }

  private of(person: string): Terminal[] {
    return this.all.filter(({ opening }) => opening.person === person);
  }

  private makeRoom(own: Terminal[]): void {
    if (own.length < PER_PERSON && this.all.length < LIMITS.shells) return;
    const spare = (own.length < PER_PERSON ? this.all : own)
      .toSorted((one, other) => one.lastUsed - other.lastUsed)
      .find((terminal) => !terminal.pty.alive || terminal.isAbandoned(UNWATCHED_MS));
    if (spare) return void this.remove(spare);
    throw new FarhandError(
      "too_large",
      `Too many terminals are in use here (${PER_PERSON} a person, ${LIMITS.shells} in all). End one.`,
    );
  }

  private sweep(): void {
    for (const terminal of this.all)
      if (terminal.isAbandoned(terminal.pty.alive ? KEEP_IDLE_MS : KEEP_EXITED_MS))
        void this.remove(terminal);
  }

  private remove(terminal: Terminal): Promise<void> {
    this.all = this.all.filter((other) => other !== terminal);
    return terminal.pty.end();
  }
}
