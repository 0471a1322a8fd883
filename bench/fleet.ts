import { existsSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { SSHD, startSsh } from "./support/ssh.ts";
import { onStage, run } from "./support/stage.ts";
import { describeHost, printHeading, printTimes, timeOf } from "./support/timing.ts";

const MACHINES = 50;
const WARM_UPS = 3;
const ROUNDS = 21;
/** Long enough for what one contestant does afterwards, such as reporting audit entries, not to slow the next. */
const SETTLE_MS = 1_000;
const COMMAND = "echo pong";

const names = Array.from({ length: MACHINES }, (_, n) => `m${n}`);

async function farhand({ host }) {
  const hub = host("hub");
  await hub.run("hub", "user", "add", "ops", "--allow", "run");
  await hub.run("hub", "set", "agents", "on");
  const key = await hub.run("hub", "key", "create", "ops");
  const [, url] = await hub.start(["hub", "--port", "0"], /Listening on (\S+)\n/);
  for (const name of names) {
    const machine = host(name, (work) => ({ remote: { enabled: true, roots: [work] } }));
    await machine.run("trust");
    await machine.run("login", url, "--key", key, "--name", name, "--machine-only");
    await machine.start(["daemon"], /Linked to/);
  }
  const laptop = host("laptop");
  await laptop.run("login", url, "--key", key, "--no-enrol");
  return async () => {
    const { results } = JSON.parse(await laptop.run("connect", "exec", "m*", "-n", "--json", "--", COMMAND));
    return results.map(({ stdout }) => stdout).join("");
  };
}

async function parallelSsh(stage) {
  const { start } = stage;
  const { env, file } = await startSsh(stage);
  writeFileSync(file("hosts"), names.join("\n"));
  for (const name of names) {
    const announce = ["-o", "PermitLocalCommand=yes", "-o", "LocalCommand=echo ready"];
    await start(["ssh", "-F", file("config"), "-MN", ...announce, name], { env }, /ready/);
  }
  const args = ["-h", file("hosts"), "-p", "64", "-x", `-F ${file("config")}`, "-i", COMMAND];
  return async () => (await run("parallel-ssh", args, { env })).stdout;
}

const bareShells = async () =>
  (await run("sh", ["-c", `for n in ${names.join(" ")}; do bash -c '${COMMAND}' & done; wait`])).stdout;

await onStage(async (stage) => {
  const contestants = { "farhand connect exec": await farhand(stage), "bare shells": bareShells };
  if ([SSHD, "/usr/bin/parallel-ssh"].every(existsSync))
    contestants["parallel-ssh"] = await parallelSsh(stage);
  else console.log("Install pssh and openssh-server to compare with parallel-ssh.");

  const times = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
  // They take turns, so that a slow moment of the host falls on all of them.
  for (let round = 0; round < WARM_UPS + ROUNDS; round++) {
    for (const [name, contestant] of Object.entries(contestants)) {
      await setTimeout(SETTLE_MS);
      const ms = await timeOf(async () => {
        const answers = (await contestant()).match(/^pong$/gm)?.length;
        if (answers !== MACHINES) throw new Error(`${name} got ${answers} answers of ${MACHINES}.`);
      });
      if (round >= WARM_UPS) times[name].push(ms);
    }
  }
  console.log(`${describeHost()}, "${COMMAND}" on ${MACHINES} machines, ${ROUNDS} rounds`);
  printHeading();
  for (const [name, all] of Object.entries(times)) printTimes(name, all);
});
