import fc from "fast-check";
import { expect, test } from "vitest";
import { TASK_EFFECTS } from "../protocol/fleet.ts";
import { executeRun } from "./executor.ts";
import { accountOf, advance, newTarget, resultOf, stagesOf } from "./run.ts";

const RUN = "0123abcd";
const error = (kind) => ({ kind, message: kind });

/** What can become of a step that is sent: whether it runs, what its machine records, and what the run hears. */
const ok = { status: "ok", effect: "done", exit_code: 0 };
const lost = { status: "unknown", effect: "maybe", error: error("lost") };
const FATES = {
  ok: { runs: true, recorded: ok },
  fails: { runs: true, recorded: { status: "failed", effect: "done", exit_code: 1 } },
  "times out": { runs: true, recorded: { status: "timeout", effect: "maybe", error: error("timeout") } },
  "is stopped": { runs: true, recorded: { status: "stopped", effect: "maybe", error: error("conflict") } },
  "is refused": { recorded: { status: "denied", effect: "none", refused: true, error: error("denied") } },
  "is offline": { heard: { status: "offline", effect: "none", error: error("offline") } },
  "is lost on the way": { heard: lost },
  "loses its answer": { runs: true, recorded: ok, heard: lost },
};

const positions = fc.uniqueArray(fc.nat(4), { maxLength: 2 });
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const Story = fc.record({
  machines: fc.integer({ min: 1, max: 5 }),
  plan: fc.record({
    parallel: fc.integer({ min: 1, max: 3 }),
    canary: optional(fc.constant(1)),
    batch: optional(fc.integer({ min: 1, max: 2 })),
    check: optional(fc.constant("check")),
    rollback: optional(fc.constant("undo")),
  }),
  fates: fc.array(fc.constantFrom("ok", "ok", "ok", "ok", ...Object.keys(FATES)), {
    minLength: 40,
    maxLength: 40,
  }),
  rounds: fc.array(
    fc.record({
      /** How many writes each host makes before it dies, and another takes over. */
      crashes: fc.array(fc.nat(8), { maxLength: 2 }),
      stopsAfter: fc.option(fc.nat(8), { nil: undefined, freq: 2 }),
      restored: positions,
      again: fc.boolean(),
      rerun: positions,
      skip: positions,
    }),
    { minLength: 1, maxLength: 4 },
  ),
});

/** Machines that do each session once, around a store that a host writes to until it dies. */
class World {
  /** Each time that a step really ran. */
  ran = [];
  records = new Map();

  constructor({ machines, plan, fates = [] }) {
    const targets = Array.from({ length: machines }, (_, n) =>
      newTarget(RUN, { id: `00000000-0000-4000-8000-00000000000${n}`, hostname: `${n}` }),
    );
    this.stored = {
      id: RUN,
      plan: { task: { command: "do" }, timeout: 1, ...plan },
      targets,
      rollingBack: false,
    };
    this.fates = [...fates];
  }

  runsOf = (name, { hostname }) => this.ran.filter((run) => run.name === name && run.hostname === hostname);
  results = () => this.stored.targets.map((target) => resultOf(this.stored.plan, target, false));

  /** Gives the run's status, or nothing if the host died. */
  async drive({ diesAfter = Infinity, stopsAfter = Infinity, verdict = () => ({ reached: true }) } = {}) {
    const stopping = new AbortController();
    let writes = 0;
    const record = async ({ targets, rollingBack }) => {
      if (++writes > stopsAfter) stopping.abort();
      if (writes > diesAfter) throw new Error("died");
      this.store({ rollingBack, targets: this.stored.targets.map((old, at) => targets.get(at) ?? old) });
    };
    const perform = async (assignment) => this.perform(assignment);
    const host = { stopping: stopping.signal, record, perform, judge: async (target) => verdict(target) };
    const ended = await executeRun(this.stored, host).catch(
      (error) => void expect(error.message).toBe("died"),
    );
    // Other workers of a dead host may have been on their way to a machine.
    await new Promise(setImmediate);
    return ended?.status;
  }

  perform({ target: { hostname }, name, session, sentAt }) {
    const known = this.records.get(session);
    if (known) return known.outcome;
    // A machine starts nothing that may have come before, unless it would remember that.
    if (sentAt === 0) return lost;
    const { runs, recorded, heard } = FATES[this.fates.shift() ?? "ok"];
    if (recorded) this.records.set(session, { hostname, outcome: recorded });
    if (runs) this.ran.push({ hostname, name, outcome: recorded });
    return sentAt !== undefined && !recorded ? lost : (heard ?? recorded);
  }

  store(change) {
    const before = this.results();
    this.stored = { ...this.stored, ...change };
    const rank = ({ effect }) => TASK_EFFECTS.indexOf(effect);
    for (const [at, result] of this.results().entries()) {
      // Only a first attempt that is under way can still turn out never to have started.
      if (before[at].status !== "unknown") expect(rank(result)).toBeGreaterThanOrEqual(rank(before[at]));
    }
  }

  retry({ again = false, rerun = [], skip = [] }) {
    const choices = (at) => ({ type: "retry", again, rerun: rerun.includes(at), skip: skip.includes(at) });
    this.store({
      targets: this.stored.targets.map((target, at) => advance(this.stored, target, choices(at))),
    });
  }

  restoreFromBackup(position) {
    for (const [session, { hostname }] of this.records)
      if (hostname === `${position}`) this.records.delete(session);
  }
}

function expectTruth(world) {
  const results = world.results();
  const { untouched, changed, rolled_back } = accountOf(results);
  for (const result of results) {
    const ran = world.runsOf("task", result).length > 0;
    expect(ran && untouched.includes(result.hostname), "a changed machine is called untouched").toBe(false);
    expect(!ran && changed.includes(result.hostname), "an untouched machine is called changed").toBe(false);
    if (rolled_back.includes(result.hostname)) expect(world.runsOf("rollback", result)).not.toEqual([]);
  }
}

test("through crashes, stops, restores and retries, nothing runs twice unasked and every account is true", async () => {
  const endings = new Set();
  const property = fc.asyncProperty(Story, async (story) => {
    const world = new World(story);
    const chosen = new Set();
    for (const [index, round] of story.rounds.entries()) {
      const { again, rerun } = index > 0 ? round : { again: false, rerun: [] };
      const before = world.ran.length;
      for (const position of round.restored) world.restoreFromBackup(position);
      if (index > 0) world.retry(round);
      for (const position of rerun) chosen.add(`${position}`);
      let status;
      for (const diesAfter of [...round.crashes, Infinity]) {
        status ??= await world.drive({ diesAfter, stopsAfter: round.stopsAfter });
        expectTruth(world);
      }
      endings.add(status);

      for (const [at, run] of [...world.ran.entries()].slice(before)) {
        const previous = world.ran.findLastIndex(
          ({ name, hostname }, other) => other < at && name === run.name && hostname === run.hostname,
        );
        if (run.name === "rollback" && !chosen.has(run.hostname))
          expect(world.runsOf("task", run)).not.toEqual([]);
        if (previous === -1 || run.name === "check") continue;
        const wasAsked =
          rerun.includes(Number(run.hostname)) || (again && world.ran[previous].outcome.exit_code === 1);
        expect(previous < before && wasAsked, `the ${run.name} ran twice on ${run.hostname}`).toBe(true);
      }
      if (status === "ok") return;
    }
  });
  await fc.assert(property, { seed: 17, numRuns: 500 });
  expect([...endings].sort()).toEqual(["failed", "ok", "rolled_back", "stopped"]);
});

test("stages hold every machine once, in order", () => {
  const sizes = optional(fc.integer({ min: 1, max: 12 }));
  const property = fc.property(sizes, sizes, fc.integer({ min: 1, max: 30 }), (canary, batch, count) => {
    expect(stagesOf({ canary, batch }, count).flat()).toEqual([...Array(count).keys()]);
  });
  fc.assert(property, { seed: 17 });
});

test("a failed stage is followed by rollbacks, newest first, and later stages are untouched", async () => {
  const plan = { parallel: 1, canary: 1, batch: 2, check: "check", rollback: "undo" };
  const world = new World({ machines: 5, plan, fates: [...Array(5).fill("ok"), "fails"] });
  expect(await world.drive()).toBe("rolled_back");
  expect(world.ran.filter(({ name }) => name === "rollback").map(({ hostname }) => hostname)).toEqual([
    "2",
    "1",
    "0",
  ]);
  expect(accountOf(world.results())).toMatchObject({
    checked: ["0", "1"],
    failed: ["2"],
    untouched: ["3", "4"],
  });
});

test("one machine's refusal of a rollout keeps it from every machine", async () => {
  const world = new World({ machines: 3, plan: { parallel: 3, canary: 1 } });
  const verdict = ({ hostname }) => ({
    reached: true,
    refusal: hostname === "2" ? error("denied") : undefined,
  });
  expect(await world.drive({ verdict })).toBe("failed");
  expect(world.results().map(({ status }) => status)).toEqual(["skipped", "skipped", "denied"]);
  expect(world.ran).toEqual([]);

  world.retry({ skip: [2] });
  expect(await world.drive({ verdict })).toBe("ok");
  expect(world.ran.map(({ hostname }) => hostname)).toEqual(["0", "1"]);
});

test("a rollout waits at a machine where it may have run, until a person chooses", async () => {
  const world = new World({ machines: 2, plan: { parallel: 1, canary: 1 }, fates: ["times out"] });
  await world.drive();
  world.retry({ again: true });
  expect(await world.drive()).toBe("failed");
  expect(world.ran).toHaveLength(1);
  world.retry({ rerun: [0] });
  expect(await world.drive()).toBe("ok");
  expect(world.ran.map(({ hostname }) => hostname)).toEqual(["0", "0", "1"]);
});

test("a retry after a stop rolls nothing back, and a skipped rollback is not called done", async () => {
  const plan = { parallel: 1, batch: 1, rollback: "undo" };
  const stopped = new World({ machines: 3, plan, fates: ["ok", "is stopped"] });
  await stopped.drive({ stopsAfter: 3 });
  stopped.retry({});
  await stopped.drive();
  expect(stopped.ran.map(({ name }) => name)).toEqual(["task", "task"]);

  const stuck = new World({ machines: 1, plan, fates: ["fails", "fails"] });
  await stuck.drive();
  stuck.retry({ skip: [0] });
  expect(await stuck.drive()).toBe("failed");
});

test("where the only machine may have been changed, `rerun` runs its rollback and not its command", async () => {
  const world = new World({
    machines: 2,
    plan: { parallel: 1, canary: 1, rollback: "undo" },
    fates: ["times out"],
  });
  expect(await world.drive()).toBe("failed");
  world.retry({ rerun: [0] });
  expect([await world.drive(), world.ran.map(({ name }) => name)]).toEqual([
    "rolled_back",
    ["task", "rollback"],
  ]);
});
