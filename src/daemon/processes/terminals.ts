import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Principal } from "../auth/principal.ts";
import type { CommandHost } from "./commands.ts";
import { loginShell } from "./login-shell.ts";
import { Pacer } from "./pacer.ts";
import type { KeptProcess } from "./process.ts";
import type { Opening, Terminal, TerminalNote } from "./terminal.ts";

/** The next daemon draws the screen again from the history. */
const HOLDING = { ahead: 64 * 1024, history: 512 * 1024 };
const PER_PERSON = 16;
const MINUTE_MS = 60_000;
/** A client that lost its link is back sooner than this. */
const UNWATCHED_MS = MINUTE_MS;
/** Long enough for a client that was cut off to learn the exit code. */
const KEEP_EXITED_MS = 10 * MINUTE_MS;
const KEEP_IDLE_MS = 24 * 60 * MINUTE_MS;

/** The terminals on this machine. Each belongs to the person who opened it. */
export class Terminals {
  private all: Terminal[] = [];
  private readonly pacer = new Pacer();
  private readonly sweeper = setInterval(() => this.sweep(), MINUTE_MS).unref();

  /** Terminals are opened one at a time, so that two clients of one chat get the same. */
  private lastOpening: Promise<unknown> = Promise.resolve();

  constructor(private readonly deps: CommandHost & { paths: Paths }) {}

  /** Takes over the terminals of earlier daemons. */
  async adopt(): Promise<void> {
    for (const process of this.deps.processes.all<TerminalNote>("terminal")) await this.add(process);
  }

  /** `record` is called before a new shell starts, so that none runs unrecorded. */
  open(
    opening: Opening,
    principal: Principal,
    record: (started: boolean) => void,
  ): Promise<Result<"terminal.open">> {
    const opened = this.lastOpening.then(async () => {
      const result = await this.findOrStart(opening, principal, record);
      this.deps.processes.tie(this.find(result.terminal, principal.person.id).process, principal.lease);
      return result;
    });
    this.lastOpening = opened.catch(() => undefined);
    return opened;
  }

  find(id: string, person: string): Terminal {
    const terminal = this.of(person).find(({ opening }) => opening.id === id);
    if (terminal) return terminal;
    throw new FarhandError("not_found", "That shell is gone. It was ended, or its machine has restarted.");
  }

  /** The terminals that are running for a chat, whoever opened them. */
  ofChat(chat: string): Terminal[] {
    return this.all.filter(({ opening, process }) => opening.chat === chat && process.running);
  }

  /** Stops watching for abandoned terminals, since the next daemon does that. */
  leave(): void {
    clearInterval(this.sweeper);
  }

  private async findOrStart(
    opening: Opening,
    { person, lease }: Principal,
    record: (started: boolean) => void,
  ) {
    const { processes, environment, paths } = this.deps;
    const { id, chat, name, directory, size } = opening;
    const own = this.of(person.id);
    if (own.some((terminal) => terminal.opening.id === id)) return { terminal: id, started: true };
    const running = this.ofChat(chat).find((other) => own.includes(other) && other.opening.name === name);
    if (!running) this.makeRoom(own);
    record(!running);
    if (running) return { terminal: running.opening.id, started: false };

    const { program, args, env } = loginShell(environment(), paths.shellIntegration);
    const title = name === undefined ? program : `${program} (${name})`;
    await this.add(
      await processes.start<TerminalNote>(
        { type: "terminal", program, args, size, directory, environment: env },
        HOLDING,
        { kind: "terminal", title, person, leases: lease ? [lease] : [], opening },
      ),
    );
    return { terminal: id, started: true };
  }

  /** The emulator is large, so it is loaded with the first terminal. */
  private async add(process: KeptProcess<TerminalNote>): Promise<void> {
    const terminal = new (await import("./terminal.ts")).Terminal(process, this.pacer);
    this.all.push(terminal);
    void terminal.ended.then(() => this.deps.processes.forget(process));
  }

  private of(person: string): Terminal[] {
    return this.all.filter(({ process }) => process.note.person.id === person);
  }

  private makeRoom(own: Terminal[]): void {
    if (own.length < PER_PERSON && this.all.length < LIMITS.shells) return;
    const spare = (own.length < PER_PERSON ? this.all : own)
      .toSorted((one, other) => one.lastUsed - other.lastUsed)
      .find((terminal) => !terminal.process.running || terminal.isAbandoned(UNWATCHED_MS));
    if (spare) return void this.remove(spare);
    throw new FarhandError(
      "too_large",
      `Too many terminals are in use here (${PER_PERSON} a person, ${LIMITS.shells} in all). End one.`,
    );
  }

  private sweep(): void {
    for (const terminal of this.all)
      if (terminal.isAbandoned(terminal.process.running ? KEEP_IDLE_MS : KEEP_EXITED_MS))
        void this.remove(terminal);
  }

  private remove(terminal: Terminal): Promise<void> {
    this.all = this.all.filter((other) => other !== terminal);
    return terminal.process.end();
  }
}
