import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { randomId } from "../../src/base/ids.ts";
import { retryRun, startRun } from "../../src/fleet/attend.ts";
import { accountOf } from "../../src/fleet/run.ts";
import { resultsOf, watchRun } from "../../src/fleet/watch.ts";
import { marking, persistently, running } from "./orders.ts";

const RETRIES = 2;
const undoing = (mark) => `undo-${mark}`;

/** The last two fail on some machine, and so are rolled back. */
export const PLANS = [
  (mark) => ({ task: { prompt: running(mark) } }),
  (mark) => ({ task: { command: marking(mark) } }),
  (mark) => ({ task: { command: marking(mark) }, canary: 1, batch: 2, check: "true" }),
  (mark) => ({
    task: { command: marking(mark) },
    batch: 2,
    check: "false",
    rollback: marking(undoing(mark)),
  }),
  (mark) => ({ task: { command: `${marking(mark)}; false` }, canary: 1, rollback: marking(undoing(mark)) }),
];

/** Starts a run, from a window or from a CLI that is then killed, and retries it. Notes each account that it is given. */
export async function carryOutRun({ windows, machines, told }, planFor, { seed, round }) {
  const mark = randomId();
  const plan = { ...planFor(mark), timeout: 60 };
  const [delays] = fc.sample(fc.noBias(fc.array(fc.nat(300), { minLength: 2, maxLength: 2 })), {
    seed,
    numRuns: 1,
  });
  const { connection } = windows[round % 2];
  const [caller] = machines;
  const byCli = plan.task.command && round % 2 === 1;
  const run = randomId();

  async function startByCli() {
    const options = Object.entries(plan).flatMap(([name, value]) =>
      name === "task" ? [] : [`--${name}`, `${value}`],
    );
    const cli = caller.start(["connect", "exec", "*", "-n", ...options, "--", plan.task.command]);
    const latest = () => persistently(() => connection.call("runs.list", { limit: 10 }));
    const isOver = () => cli.child.exitCode !== null;
    // It may have found the hub down, and started nothing.
    for (let over = false; !over; await sleep(100)) {
      over = isOver();
      const found = (await latest()).find(({ title }) => title.includes(mark));
      if (found) return kill(cli, delays[0]).then(() => found.id);
    }
  }

  async function kill(cli, afterMs) {
    await sleep(afterMs);
    if ((await cli.kill("SIGKILL")).code === null) told.killedCallers++;
  }

  const id = await (byCli ? startByCli() : persistently(() => startRun(connection, plan, machines, { run })));
  for (let retries = 0; id; retries++) {
    const view = await persistently(() => watchRun(connection, id));
    told.runs.push({ mark, status: view.summary.status, results: resultsOf(view) });
    if (retries === RETRIES || ["ok", "rolled_back"].includes(view.summary.status)) break;
    if (byCli && retries === 0) await kill(caller.start(["connect", "retry", id]), 300 + delays[1]);
    // Both windows press Retry at once.
    else
      await Promise.all(windows.map((window) => persistently(() => retryRun(window.connection, view, {}))));
  }
  await sleep(2_000);
}

/** The last account of each run is true of every machine. */
export function checkRuns({ runs }, { marks }) {
  const left = (hostname, mark) => marks.get(hostname).includes(mark);
  for (const [mark, { results, status }] of new Map(runs.map((run) => [run.mark, run]))) {
    const { changed, untouched, rolled_back } = accountOf(results);
    for (const { hostname, text } of results) {
      const what = `${mark} on ${hostname}, in a run that is ${status}: ${JSON.stringify(results)}`;
      if (untouched.includes(hostname)) expect(left(hostname, mark), what).toBe(false);
      // An agent can reply although its command was cut off.
      if (changed.includes(hostname) && text === undefined) expect(left(hostname, mark), what).toBe(true);
      if (rolled_back.includes(hostname)) expect(left(hostname, undoing(mark)), what).toBe(true);
      if (status === "rolled_back") expect(left(hostname, undoing(mark)), what).toBe(left(hostname, mark));
    }
  }
}
