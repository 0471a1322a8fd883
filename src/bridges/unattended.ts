import { answerCard, type PlacedCard, placeCard } from "../client/cards.ts";
import type { Connection } from "../client/connection.ts";
import type { PasswordUnlocker } from "../client/passwords.ts";
import type { PromptHandler } from "../fleet/run-on-machine.ts";
import type { CardEnd } from "../protocol/cards.ts";

/**
 * Handles prompts for a program, which may not answer cards: each waits for the person in another client.
 * `onCard` hears of it, and may give a function to call when the card has ended.
 */
export function unattended(
  hub: Connection,
  unlocker: PasswordUnlocker,
  onCard: (waiting: PlacedCard) => ((end: CardEnd) => void) | undefined,
): PromptHandler {
  return {
    unlock: (machine) => unlocker.unlock(machine),
    show(machine, session, card) {
      const placed = placeCard(machine, session, card);
      if (placed.card.kind !== "password") return onCard(placed) ?? (() => undefined);
      unlocker
        .answerFor(placed.card.machine)
        .then((answer) => answerCard(hub, placed, answer))
        .catch(() => onCard(placed));
      return () => undefined;
    },
  };
}
