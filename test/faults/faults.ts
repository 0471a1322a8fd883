import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { eventually } from "./stage.ts";

const AT_ONCE = 4;

/** How long each way of breaking a link may last. The longest outlast three heartbeats. */
const LINK_FAULTS = [
  { name: "cut", longestMs: 300, begin: (proxy) => proxy.cut() },
  { name: "stall", longestMs: 2_000, begin: (proxy) => proxy.stall() },
  { name: "black hole", longestMs: 2_000, begin: (proxy) => proxy.swallow("to hub", "from hub") },
  { name: "loss to the hub", longestMs: 1_000, begin: (proxy) => proxy.swallow("to hub") },
  { name: "loss from the hub", longestMs: 1_000, begin: (proxy) => proxy.swallow("from hub") },
];

/** `server` has `crash` and `restart`. */
export function killing(name, server, target = server) {
  return {
    name: `kill ${name}`,
    target,
    longestMs: 300,
    begin: () => server.crash(),
    end: () => server.restart(),
  };
}

/** Every fault that the stage's machines and windows can have. */
export function peerFaults({ machines, windows }) {
  const onLink = (target, isUp) =>
    LINK_FAULTS.map(({ name, longestMs, begin }) => ({
      name,
      target,
      longestMs,
      begin: () => begin(target.proxy),
      async end() {
        target.proxy.restore();
        await eventually(isUp);
      },
    }));
  return [
    ...windows.flatMap((window) => onLink(window, () => expect(window.connection.status.state).toBe("open"))),
    ...machines.flatMap((machine) => {
      const isLinked = () => {
        const said = machine.daemon.seen.stderr.match(/.*(Linked to|[dD]ialling).*/g);
        expect(said?.at(-1), `${machine.hostname}:\n${machine.daemon.seen.stderr}`).toContain("Linked to");
      };
      const daemon = {
        crash: machine.crash,
        restart() {
          machine.daemon = machine.start(["daemon"]);
          return eventually(isLinked);
        },
      };
      return [killing("a daemon", daemon, machine), ...onLink(machine, isLinked)];
    }),
  ];
}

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
