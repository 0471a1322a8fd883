import type { PlacedCard } from "../../client/cards.ts";
import type { Target } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { useLists } from "../data/queries.ts";

/** Calls machines by their given names. A card has only a hostname, which two machines can share. */
export function useMachineNames() {
  const machines = useLists().lists?.machines;
  const name = (target: Target) => nameOf(machines?.find(({ id }) => id === target.id) ?? target);
  const names = (cards: readonly PlacedCard[]) => cards.map(({ machine }) => name(machine)).join(", ");
  return { name, names };
}
