import { FarhandError, isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { type Placed, place } from "../client/cards.ts";
import type { Connection } from "../client/connection.ts";
import { deliver } from "../client/deliver.ts";
import type { PromptHandler } from "../fleet/run-on-machine.ts";
import type { CardEnd, PasswordCard } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";

/** Gives machines their password where there is nobody to prompt, and a password must stay out of the chat. */
export class Doorkeeper {
  /** Attempts under way, and those that were refused. Making either again could lock the person out. */
  private readonly attempts = new Map<string, Promise<true>>();

  constructor(
    private readonly hub: () => Promise<Connection>,
    private readonly password = process.env.FARHAND_MACHINE_PASSWORD,
  ) {}

  async unlock({ id, hostname }: Target): Promise<true> {
    const { password } = this;
    if (!password) {
      throw new FarhandError(
        "password_required",
        `${hostname} needs its machine password. Give it once in the web app or on the command line, or set FARHAND_MACHINE_PASSWORD.`,
      );
    }
    const attempt = this.attempts.get(id) ?? this.attempt(id, password);
    this.attempts.set(id, attempt);
    return attempt;
  }

  /** For a password card. Once it is dismissed, the agent's tool result says that the machine is locked. */
  async answerFor(machine: Target) {
    const unlocked = await this.unlock(machine).catch(() => false);
    return { answer: unlocked ? "allow" : "dismiss" } as const;
  }

  private async attempt(machine: string, password: string): Promise<true> {
    try {
      await this.hub().then((hub) => hub.call("machine.unlock", { machine, password }));
    } catch (error) {
      if (!isKind(error, "password_required")) this.attempts.delete(machine);
      throw error;
    }
    this.attempts.delete(machine);
    return true;
  }
}

/**
 * For a caller that may not answer cards: each waits for one of the person's windows.
 * `onCard` hears of it, and may give a function to call when it has ended.
 */
export function unattended(
  hub: () => Promise<Connection>,
  doorkeeper: Doorkeeper,
  onCard: (waiting: Placed) => ((end: CardEnd) => void) | undefined,
): PromptHandler {
  async function answerPassword(session: string, card: PasswordCard): Promise<void> {
    const answer = await doorkeeper.answerFor(card.machine);
    await deliver(await hub(), "card.answer", { session, id: randomId(), card: card.id, ...answer });
  }

  return {
    unlock: (machine) => doorkeeper.unlock(machine),
    show(machine, session, card) {
      const placed = place(machine, session, card);
      const onEnd = placed.card.kind === "password" ? undefined : onCard(placed);
      if (placed.card.kind === "password")
        answerPassword(placed.session, placed.card).catch(() => onCard(placed));
      return (end) => onEnd?.(end);
    },
  };
}
