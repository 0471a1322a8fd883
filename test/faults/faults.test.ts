import { test } from "vitest";
import { startCluster } from "../support/cluster.ts";
import { startHub } from "../support/fleet.ts";
import { checkAcknowledged, checkCommands, checkMirror, checkWindows, readTruth } from "./checks.ts";
import { inflict, killing, peerFaults } from "./faults.ts";
import { QUICK_HEARTBEAT, setStage } from "./stage.ts";
import { startWork } from "./work.ts";

const seed = Number(process.env.FAULT_SEED ?? 1);
const count = Number(process.env.FAULT_COUNT ?? 18);
const patience = { timeout: 240_000 + count * 5_000 };

async function endure(hub, serverFaults) {
  const stage = await setStage(hub);
  const work = startWork(stage, seed);
  const faults = await Promise.race([
    inflict([...serverFaults, ...peerFaults(stage)], work.progress, { seed, count }),
    work.all,
  ]);
  const told = await work.finish();
  const truth = await readTruth(stage.machines);
  const commands = [...truth.marks.values()].flat().length;
  console.info(`Seed ${seed}`, faults, { ...work.tally(), commands, sessions: truth.logs.size });

  checkCommands(told, truth);
  checkAcknowledged(told, truth);
  checkWindows(told, truth);
  await checkMirror(stage.windows[0].connection, truth);
}

test(`nothing is lost or repeated in ${count} faults around one hub`, patience, async () => {
  const hub = await startHub({ env: QUICK_HEARTBEAT });
  await endure(hub, [killing("a hub", hub)]);
});

test(`nothing is lost or repeated in ${count} faults around a cluster`, patience, async (context) => {
  const cluster = await startCluster(context, { env: QUICK_HEARTBEAT });
  await endure(cluster, [
    ...cluster.hubs.map((hub) => killing("a hub", hub)),
    killing("NATS", cluster.nats),
    killing("PostgreSQL", cluster.postgres),
  ]);
});
