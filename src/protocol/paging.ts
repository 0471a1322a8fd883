import { LIMITS } from "./limits.ts";

/** How many events to measure for one page. */
export const PAGE_CANDIDATES = 2_000;

/** Where a page ends, given the sizes of the next events and the log's head. */
export function pageEnd(candidates: readonly { seq: number; bytes: number }[], head: number) {
  let total = 0;
  let taken = 0;
  for (const { bytes } of candidates) {
    total += bytes;
    if (total > LIMITS.pageBytes && taken > 0) break;
    taken++;
  }
  const whole = taken === candidates.length && taken < PAGE_CANDIDATES;
  const through = whole ? head : Math.min(head, candidates[taken - 1]?.seq ?? head);
  return { through, more: through < head };
}
