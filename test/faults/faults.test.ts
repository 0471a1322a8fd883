import { expect, test } from "vitest";
import { startHub } from "../support/fleet.ts";
import { checkAcknowledged, checkCommands, checkMirror, checkWindows, readTruth } from "./checks.ts";
import { inflict, killing, peerFaults } from "./faults.ts";
import { QUICK_HEARTBEAT, setStage } from "./stage.ts";
import { startWork } from "./work.ts";

const seed = Number(process.env.FAULT_SEED ?? 1);
const count = Number(process.env.FAULT_COUNT ?? 21);
const patience = { timeout: 240_000 + count * 5_000 };

async function endure(hub, serverFaults) {
  const stage = await setStage(hub);
  const work = startWork(stage, seed);
  const faults = await Promise.race([
    inflict([...serverFaults, ...peerFaults(stage)], { seed, count }),
    work.all,
  ]);
  const told = await work.finish();
  const truth = await readTruth(stage.machines);
  const done = {
    sessions: truth.logs.size,
    messages: told.messages.length,
    answers: told.answers.length,
    fanOutResults: told.results.filter(({ attempts }) => attempts.at(-1).status === "ok").length,
    commands: [...truth.marks.values()].flat().length,
  };
  console.info(`Seed ${seed}`, faults, done);
  expect(Object.values(done), "work that was done among the faults").not.toContain(0);

  checkCommands(told, truth);
  checkAcknowledged(told, truth);
  checkWindows(told, truth);
  await checkMirror(stage.windows[0].connection, truth);
}

test(`nothing is lost or repeated in ${count} faults around one hub`, patience, async () => {
  const hub = await startHub({ env: QUICK_HEARTBEAT });
  await endure(hub, [killing("a hub", hub)]);
});
