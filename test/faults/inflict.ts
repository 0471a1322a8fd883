import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";

const AT_ONCE = 4;

/** Deals faults like cards, every kind once in each round, so that even a short run has them all. */
function deal(faults, { seed, count }) {
  const kinds = [...new Set(faults.map(({ name }) => name))];
  const sample = (arbitrary) => fc.sample(fc.noBias(arbitrary), { seed, numRuns: count });
  const order = sample(fc.shuffledSubarray(kinds, { minLength: kinds.length })).flat();
  return sample(fc.tuple(fc.nat(), fc.nat(100), fc.nat(600))).map(([pick, percent, calmMs], index) => {
    const alike = faults.filter(({ name }) => name === order[index]);
    const fault = alike[pick % alike.length];
    return {
      ...fault,
      calmMs,
      lastsMs: (fault.longestMs * percent) / 100,
      endsRound: (index + 1) % kinds.length === 0,
    };
  });
}

/**
 * Inflicts faults in the order that the seed gives, a few at once but one at a time on a target. Gives a tally.
 * Each round waits for `progress`, since a fleet that is always down has nothing to lose.
 */
export async function inflict(faults, progress, terms) {
  const underway = new Map();
  const tally = {};
  for (const { name, target, calmMs, lastsMs, endsRound, begin, end } of deal(faults, terms)) {
    while (underway.has(target) || underway.size >= AT_ONCE) await Promise.race(underway.values());
    await sleep(calmMs);
    const suffer = async () => {
      await begin();
      await sleep(lastsMs);
      await end();
      underway.delete(target);
    };
    underway.set(target, suffer());
    tally[name] = (tally[name] ?? 0) + 1;
    if (endsRound) await progress();
  }
  await Promise.all(underway.values());
  return tally;
}
