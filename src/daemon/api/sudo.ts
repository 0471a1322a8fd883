import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { isRunning, parentSudo } from "../../platform/processes/sudo.ts";
import { type CardEnd, SUDO_VERDICT_MS, type SudoCard, showsIfWrong } from "../../protocol/cards.ts";
import type { Params } from "../../protocol/methods.ts";
import { EMPTY_TRANSCRIPT, fold, type ToolItem } from "../../protocol/transcript.ts";
import type { ThisMachine } from "../machine/machine.ts";
import type { ActiveSession } from "../sessions/active-sessions.ts";

const POLL_MS = 100;
const MAX_PROMPT_LENGTH = 200;

/** What all the sudo cards of one command have in common. */
type CommandFacts = Pick<SudoCard, "call" | "command" | "caller" | "for_approver" | "timeout">;

/** Answers the prompts of the commands' sudo, through cards. A password is kept in memory, until its turn ends. */
export class SudoPrompts {
  private readonly commands = new Map<string, CommandPrompts>();

  constructor(private readonly machine: ThisMachine) {}

  /** Gives the password, or throws why there is none. The card is withdrawn when the helper has `left`. */
  async answer(
    session: ActiveSession,
    { call, pid, prompt }: Omit<Params<"sudo.ask">, "session">,
    left: Promise<unknown>,
  ): Promise<string> {
    const sudo = parentSudo(pid);
    if (sudo === undefined)
      throw new FarhandError(
        "denied",
        "The password is given only to sudo, and something else asked for it.",
      );
    const helper = new AbortController();
    void left.then(() => helper.abort());
    const signal = AbortSignal.any([helper.signal, session.cards.turnEnded]);
    return this.promptsOf(session, call).answer(sudo, prompt.trim().slice(0, MAX_PROMPT_LENGTH), signal);
  }

  private promptsOf(session: ActiveSession, call: string): CommandPrompts {
    const key = `${session.row.id} ${call}`;
    let prompts = this.commands.get(key);
    if (!prompts) {
      const timeout = this.machine.config().remote.approval_timeout;
      prompts = new CommandPrompts(session, { ...findCommand(session, call), timeout });
      this.commands.set(key, prompts);
      session.cards.turnEnded.addEventListener("abort", () => this.commands.delete(key));
    }
    return prompts;
  }
}

/** Finds a command of the running turn. One from an earlier turn has nobody waiting on it who could be asked. */
function findCommand({ log }: ActiveSession, call: string): Omit<CommandFacts, "timeout"> {
  const history = log.history();
  const { turn, items } = fold(EMPTY_TRANSCRIPT, history);
  const message = history.findLast((event) => event.type === "message" && event.id === turn?.id);
  const tool = items.findLast((item): item is ToolItem => item.type === "tool" && item.id === call);
  if (!turn || message?.type !== "message" || !tool || tool.seq < turn.seq) {
    const why =
      "sudo needs a password, and the turn that started this command is over, so nobody can be asked.";
    throw new FarhandError("denied", `${why} Run it again, and wait for it.`);
  }
  const for_approver = !message.machineOnly?.terms?.approver || undefined;
  return { call, command: String(Object(tool.input).command), caller: message.author, for_approver };
}

/** The prompts of one command. It may run sudo many times, also at once, and the person is asked once. */
class CommandPrompts {
  /** The prompts that each sudo process has had answered. One that repeats a prompt has refused the answer. */
  private readonly answered = new Map<number, string[]>();
  /** The latest password, with the process that got it first, and when. */
  private latest?: { prompt: string; password: string; sudo: number; at: number };
  /** Why the command gets no password. It stands, so that a loop does not ask over and over. */
  private refusal?: FarhandError;
  private openCards = 0;

  constructor(
    private readonly session: ActiveSession,
    private readonly facts: CommandFacts,
  ) {}

  async answer(sudo: number, prompt: string, signal: AbortSignal): Promise<string> {
    const earlier = this.answered.get(sudo) ?? [];
    const wrong = earlier.filter((other) => other === prompt).length;
    if (wrong > 0) this.latest = undefined;
    // Another process gets a password only once it has proved right, since each wrong try counts towards a lockout.
    while (earlier.length === 0 && this.isUnsettled() && !signal.aborted) await pause(POLL_MS, signal);
    if (signal.aborted) throw withdrawn();
    if (this.refusal) throw this.refusal;
    const follow_up = prompt !== (earlier[0] ?? prompt) || undefined;
    const password =
      this.latest?.prompt === prompt
        ? this.latest.password
        : await this.ask(sudo, { prompt, wrong: wrong || undefined, follow_up }, signal);
    this.answered.set(sudo, [...earlier, prompt]);
    return password;
  }

  /** A card is open, or sudo may yet refuse the latest password. */
  private isUnsettled(): boolean {
    const { latest } = this;
    if (this.openCards > 0) return true;
    return !!latest && performance.now() - latest.at < SUDO_VERDICT_MS && isRunning(latest.sudo);
  }

  private async ask(
    sudo: number,
    asked: Pick<SudoCard, "prompt" | "wrong" | "follow_up">,
    signal: AbortSignal,
  ): Promise<string> {
    this.openCards++;
    try {
      const { password, ...end } = await this.session.cards.raise(
        { kind: "sudo", ...this.facts, ...asked },
        signal,
      );
      if (end.outcome === "cancelled") throw withdrawn();
      if (end.outcome !== "allowed" || password === undefined) {
        this.refusal = new FarhandError("denied", describeRefusal(end, this.facts.timeout));
        throw this.refusal;
      }
      if (showsIfWrong(asked)) this.latest = { prompt: asked.prompt, password, sudo, at: performance.now() };
      return password;
    } finally {
      this.openCards--;
    }
  }
}

/** `lost` makes the helper ask again. It then hears that the turn is over, or reaches the daemon that comes next. */
function withdrawn(): FarhandError {
  return new FarhandError("lost", "The request for sudo's password was withdrawn.");
}

function describeRefusal({ by }: CardEnd, timeout: number): string {
  return by
    ? `sudo needs a password, and ${by.name} declined to give it.`
    : `sudo needs a password, and no approver gave it within ${timeout} s.`;
}
