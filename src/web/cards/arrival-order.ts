import { useState } from "react";

/**
 * Sorts items by when each was first shown, so that a new one takes no other's place.
 * An item with several ids, such as a group of cards, keeps its place while any of them stays.
 */
export function useArrivalOrder<T>(items: readonly T[], idsOf: (item: T) => string[]): T[] {
  const [ranks, setRanks] = useState(new Map<string, number>());
  let last = [...ranks.values()].reduce((most, rank) => Math.max(most, rank), 0);
  const ranked = items.map((item) => {
    const ids = idsOf(item);
    const known = ids.flatMap((id) => ranks.get(id) ?? []);
    return { item, ids, rank: known.length > 0 ? Math.min(...known) : ++last };
  });
  const next = new Map(ranked.flatMap(({ ids, rank }) => ids.map((id) => [id, rank] as const)));
  if (next.size !== ranks.size || [...next.keys()].some((id) => !ranks.has(id))) setRanks(next);
  return ranked.sort((one, other) => one.rank - other.rank).map(({ item }) => item);
}
