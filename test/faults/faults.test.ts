import { beforeEach, test } from "vitest";
import { startServices } from "../support/cluster.ts";
import { startHub } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startProxy } from "../support/proxy.ts";
import { startMovingBytes } from "./bytes.ts";
import { checkAcknowledged, checkCommands, checkMirror, checkWindows, readTruth } from "./checks.ts";
import { expectAlive, hubFaults, machineFaults, serviceFaults, windowFaults } from "./faults.ts";
import { inflict } from "./inflict.ts";
import { checkRuns } from "./runs.ts";
import { QUICK_HEARTBEAT, setStage } from "./stage.ts";
import { startWork } from "./work.ts";

// Any server may be killed or frozen.
beforeEach(() => useProcesses());

const seed = Number(process.env.FAULT_SEED ?? 1);
const count = Number(process.env.FAULT_COUNT ?? 18);
const patience = { timeout: 240_000 + count * 5_000 };

async function endure(hub, furtherFaults = []) {
  await hub.api("users.update", { user: "ops", permissions: ["run", "terminal"] });
  const stage = await setStage(hub);
  const { machines, windows } = stage;
  const hubs = hub.hubs ?? [hub];
  const faults = [
    ...hubs.flatMap(hubFaults),
    ...machines.flatMap(machineFaults),
    ...windows.flatMap(windowFaults),
    ...furtherFaults,
  ];
  const bytes = await startMovingBytes(stage);
  const work = startWork(stage, seed);
  const inflicted = await Promise.race([
    inflict(faults, work.progress, { seed, count }),
    work.all,
    bytes.all,
  ]);
  const [told, moved] = await Promise.all([work.finish(), bytes.finish()]);
  const truth = await readTruth(machines);
  const commands = [...truth.marks.values()].flat().length;
  const runs = { runs: told.runs.map(({ status }) => status).join(), killedCallers: told.killedCallers };
  console.info(`Seed ${seed}`, inflicted, {
    ...work.tally(),
    ...runs,
    ...moved,
    commands,
    sessions: truth.logs.size,
  });

  checkCommands(truth);
  checkRuns(told, truth);
  checkAcknowledged(told, truth);
  checkWindows(told, truth);
  await checkMirror(windows[0].connection, truth);
  for (const { running } of hubs) expectAlive(running);
  for (const { daemon } of machines) expectAlive(daemon);
}

/** Puts a proxy before a service, and gives the URL that leads through it. */
async function throughProxy(service) {
  service.proxy = await startProxy(service);
  return Object.assign(new URL(service.url), { port: new URL(service.proxy.url).port }).href;
}

test(`nothing is lost or repeated in ${count} faults around one hub`, patience, async () => {
  await endure(await startHub({ env: QUICK_HEARTBEAT }));
});

test(`nothing is lost or repeated in ${count} faults around a cluster`, patience, async (context) => {
  const { postgres, nats } = await startServices(context);
  const services = { postgres: await throughProxy(postgres), nats: await throughProxy(nats) };
  const hub = await startHub({ env: QUICK_HEARTBEAT, services });
  await endure(hub, [...serviceFaults("PostgreSQL", postgres), ...serviceFaults("NATS", nats)]);
});
