import { printMemory, withCpu } from "./support/hub-usage.ts";
import { enrolMachines, inBatches, printing, simulateMachine } from "./support/simulated-machine.ts";
import { onStage, run } from "./support/stage.ts";
import { describeHost } from "./support/timing.ts";

/* One real hub on SQLite, and the real CLI. The machines are sockets of this process. Linux only. */

const MACHINES = Number(process.env.MACHINES ?? 10_000);
const ROUNDS = 3;

await onStage(async ({ host }) => {
  const [hub, laptop] = [host("hub"), host("laptop")];
  await hub.run("hub", "user", "add", "ops", "--allow", "run");
  await hub.run("hub", "set", "agents", "on");
  const key = await hub.run("hub", "key", "create", "ops");
  // One key enrols the whole fleet, faster than the usual rate allows.
  const { 1: url, pid } = await hub.start(
    ["hub", "--port", "0", "--max-rate", "10000"],
    /Listening on (\S+)\n/,
  );
  await laptop.run("login", url, "--key", key, "--no-enrol");
  const connections = await inBatches(await enrolMachines(url, key, MACHINES), async ({ id, credential }) => {
    const { connection, linked } = simulateMachine(url, credential, printing(`${id} is up\n`));
    await linked;
    return connection;
  });
  console.log(`One command to ${MACHINES} machines, no two of which print the same, on ${describeHost()}`);
  printMemory("with all linked", pid);

  const [program, ...args] = [...laptop.program, "connect", "exec", "*", "-n", "--json", "--", "uptime"];
  for (let round = 0; round < ROUNDS; round++)
    await withCpu(pid, async () => {
      const { results } = JSON.parse(
        (await run(program, args, { ...laptop.options, maxBuffer: Infinity })).stdout,
      );
      const answers = results.filter(({ id, stdout }) => stdout === `${id} is up\n`).length;
      if (answers !== MACHINES) throw new Error(`${answers} machines of ${MACHINES} answered.`);
    });
  printMemory(`after ${ROUNDS} runs`, pid);
  for (const connection of connections) connection.close();
});
