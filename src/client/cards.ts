import type { Card, OwnCard } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";

/** A card, and where its answer must go. */
export interface Placed {
  machine: Target;
  session: string;
  card: OwnCard;
}

/** A relayed card is answered where it was raised, however many chats it has passed through. */
export function place(machine: Target, session: string, card: Card): Placed {
  return card.kind === "relayed"
    ? { machine: card.machine, session: card.from, card: card.card }
    : { machine, session, card };
}

/** The same for all cards that ask the same thing. */
function likenessOf({ id: _id, call: _call, ...asked }: OwnCard): string {
  return JSON.stringify(asked.kind === "approval" ? { ...asked, timeout: 0 } : asked);
}

/** Cards that ask the same thing on different machines, together. A group keeps its key while its cards come and go. */
export function groupCards<T extends Placed>(all: readonly T[]): [key: string, alike: [T, ...T[]]][] {
  const merged = new Map<string, [T, ...T[]]>();
  for (const placed of all) {
    const key = likenessOf(placed.card);
    const alike = merged.get(key);
    if (!alike) merged.set(key, [placed]);
    else if (alike.some(({ machine }) => machine.id === placed.machine.id))
      merged.set(placed.card.id, [placed]);
    else alike.push(placed);
  }
  return [...merged];
}

export function mergeCards<T extends Placed>(all: readonly T[]): [T, ...T[]][] {
  return groupCards(all).map(([, alike]) => alike);
}
