import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import type { Reaper } from "../../platform/processes/tree.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/methods.ts";
import type { TerminalSize } from "../../protocol/terminal.ts";
import { loginShell } from "./login-shell.ts";
import { Pacer } from "./pacer.ts";
import { loadPty } from "./pty.ts";
import type { Terminal } from "./terminal.ts";

const PER_PERSON = 16;
const MINUTE_MS = 60_000;
/** A client that is attached calls far more often than this. */
const UNWATCHED_MS = MINUTE_MS;
/** Long enough for a client that was cut off to learn the exit code. */
const KEEP_EXITED_MS = 10 * MINUTE_MS;
const KEEP_IDLE_MS = 24 * 60 * MINUTE_MS;

interface Opening {
  /** The id of the attachment that asks. A new terminal takes it as its own id. */
  attachmentId: string;
  person: string;
  /** The chat's id or, for a direct chat, its directory. A person has one running terminal for each chat and name. */
  chat: string;
  name?: string;
  directory: string;
  size: TerminalSize;
}

type Entry = Opening & { terminal: Terminal };

/** The terminals on this machine. Each belongs to the person who opened it. */
export class Terminals {
  private readonly entries = new Set<Entry>();
  private readonly pacer = new Pacer();
  private readonly sweeper = setInterval(() => this.sweep(), MINUTE_MS).unref();

  constructor(
    private readonly paths: Paths,
    private readonly environment: () => NodeJS.ProcessEnv,
    private readonly reaper: Reaper,
  ) {}

  /** How many are running. */
  get count(): number {
    return [...this.entries].filter(({ terminal }) => terminal.pty.alive).length;
  }

  /** `record` is called before a new shell starts, so that none runs unrecorded. */
  async open(opening: Opening, record: (started: boolean) => void): Promise<Result<"terminal.open">> {
    const [spawn, { Terminal }] = await Promise.all([loadPty(this.reaper), import("./terminal.ts")]);
    const { attachmentId, person, chat, name, directory, size } = opening;
    const own = this.of(person);
    if (own.some((entry) => entry.attachmentId === attachmentId))
      return { terminal: attachmentId, started: true };
    const running = own.find(
      (entry) => entry.chat === chat && entry.name === name && entry.terminal.pty.alive,
    );
    if (!running) this.makeRoom(own);
    record(!running);
    if (running) return { terminal: running.attachmentId, started: false };

    const { program, args, env } = loginShell(this.environment(), this.paths.shellIntegration);
    const pty = spawn(program, args, { ...size, cwd: directory, env });
    this.entries.add({ ...opening, terminal: new Terminal(pty, this.pacer, opening) });
    return { terminal: attachmentId, started: true };
  }

  find(id: string, person: string): Terminal {
    const entry = this.of(person).find(({ attachmentId }) => attachmentId === id);
    if (entry) return entry.terminal;
    throw new FarhandError("not_found", "That shell is gone. A shell ends when its machine's daemon stops.");
  }

  /** The terminals that are running for a chat, whoever opened them. */
  ofChat(chat: string): Entry[] {
    return [...this.entries].filter((entry) => entry.chat === chat && entry.terminal.pty.alive);
  }

  async close(): Promise<void> {
    clearInterval(this.sweeper);
    await Promise.all([...this.entries].map((entry) => this.remove(entry)));
  }

  private of(person: string): Entry[] {
    return [...this.entries].filter((entry) => entry.person === person);
  }

  private makeRoom(own: Entry[]): void {
    if (own.length < PER_PERSON && this.entries.size < LIMITS.shells) return;
    const spare = (own.length < PER_PERSON ? [...this.entries] : own)
      .sort((one, other) => one.terminal.lastUsed - other.terminal.lastUsed)
      .find(({ terminal }) => !terminal.pty.alive || (unusedFor(terminal, UNWATCHED_MS) && terminal.isIdle));
    if (spare) return void this.remove(spare);
    throw new FarhandError(
      "too_large",
      `Too many terminals are in use here (${PER_PERSON} a person, ${LIMITS.shells} in all). End one.`,
    );
  }

  private sweep(): void {
    for (const entry of this.entries) {
      const { terminal } = entry;
      const stale = terminal.pty.alive
        ? unusedFor(terminal, KEEP_IDLE_MS) && terminal.isIdle
        : unusedFor(terminal, KEEP_EXITED_MS);
      if (stale) void this.remove(entry);
    }
  }

  private remove(entry: Entry): Promise<void> {
    this.entries.delete(entry);
    return entry.terminal.pty.end();
  }
}

function unusedFor({ lastUsed }: Terminal, ms: number): boolean {
  return performance.now() - lastUsed > ms;
}
