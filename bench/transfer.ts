import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startModel } from "./support/model.ts";
import { startSlowLink } from "./support/slow-link.ts";
import { SSHD, startSsh } from "./support/ssh.ts";
import { onStage, run } from "./support/stage.ts";
import { describeHost, median, timeOf } from "./support/timing.ts";

const MEGABYTES = 200;
const ROUNDS = 5;
const ROUND_TRIP_MS = 150;
const SLOW_MEGABYTES = 50;

/** A hub, the machine `alpha` and a laptop. Each of those two has a slow link to the hub if it is given its settings. */
async function startFleet({ host }, name, model, links = {}) {
  const hub = host(`hub-${name}`);
  await hub.run("hub", "user", "add", "ops", "--allow", "run");
  await hub.run("hub", "set", "agents", "on");
  const key = await hub.run("hub", "key", "create", "ops");
  const listening = await hub.start(["hub", "--port", "0"], /Listening on (\S+)\n/);
  const urlFor = (link) => (link ? startSlowLink(listening[1], link) : listening[1]);
  const machine = host(`alpha-${name}`, (work) => ({
    ...model.config,
    remote: { enabled: true, roots: [work] },
  }));
  await machine.run("trust");
  await machine.run("login", await urlFor(links.machine), "--key", key, "--name", "alpha", "--machine-only");
  const daemon = await machine.start(["daemon"], /Linked to/);
  const laptop = host(`laptop-${name}`);
  await laptop.run("login", await urlFor(links.laptop), "--key", key, "--no-enrol");
  await laptop.run("connect", "exec", "alpha", "-n", "--", "true");
  return { machine, laptop, pids: { hub: listening.pid, daemon: daemon.pid } };
}

const mebibytes = (pid, field) =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

/** Runs a line of bash in which "$@" is a program. Gives its time, and the program's peak memory. */
async function measure(line, program, options) {
  const peak = join(options.cwd, "peak");
  const args = [
    "-c",
    `set -o pipefail; ${line}`,
    "bash",
    "/usr/bin/time",
    "-f",
    "%M",
    "-o",
    peak,
    ...program,
  ];
  const ms = await timeOf(() => run("bash", args, options));
  return { ms, mebibytes: Number(readFileSync(peak, "utf8")) / 1024 };
}

async function throughput(stage, model) {
  const { machine, laptop, pids } = await startFleet(stage, "near", model);
  const ssh = existsSync(SSHD) && (await startSsh(stage));
  const [there, here] = [machine, laptop].map(({ work }) => join(work, "data"));
  const cases = {
    "exec, output": [
      `"$@" 'cat ${there}' < /dev/null | cmp - data`,
      ["connect", "exec", "alpha", "--"],
      ["ssh", "alpha"],
    ],
    "exec, input": [`"$@" 'cmp - ${there}' < data`, ["connect", "exec", "alpha", "--"], ["ssh", "alpha"]],
    "cp, from the machine": [`"$@" alpha:${there} data.copy`, ["connect", "cp"], ["scp"]],
    "cp, to the machine": [`"$@" data alpha:${there}.copy`, ["connect", "cp"], ["scp"]],
  };
  const fill = (bytes) => [there, here].forEach((path) => void writeFileSync(path, bytes, { flush: true }));
  const removeCopies = () => [there, here].forEach((path) => void rmSync(`${path}.copy`, { force: true }));
  const farhand = ([line, args]) => measure(line, [...laptop.program, ...args], laptop.options);

  fill(randomBytes(1_000));
  const small = {};
  // The first run fills the code cache.
  for (const [name, one] of Object.entries(cases)) small[name] = await farhand(one).then(() => farhand(one));
  const before = Object.values(pids).map((pid) => mebibytes(pid, "VmRSS"));
  for (const pid of Object.values(pids)) writeFileSync(`/proc/${pid}/clear_refs`, "5");

  fill(randomBytes(MEGABYTES * 1e6));
  console.log(`${MEGABYTES} MB on loopback, in MB/s from start to exit; median of ${ROUNDS}`);
  console.log("                        Farhand  OpenSSH   share   CLI's growth (MiB)");
  for (const [name, one] of Object.entries(cases)) {
    const [line, , [program, ...args]] = one;
    const [ours, theirs] = [[], []];
    // They take turns, so that a slow moment of the host falls on both.
    for (let round = 0; round < ROUNDS; round++) {
      removeCopies();
      ours.push(await farhand(one));
      removeCopies();
      if (ssh)
        theirs.push(
          await measure(line, [program, "-F", ssh.config, ...args], { ...laptop.options, env: ssh.env }),
        );
    }
    const [own, other] = [ours, theirs].map((runs) => (1_000 * MEGABYTES) / median(runs.map(({ ms }) => ms)));
    const growth = Math.max(...ours.map((one) => one.mebibytes)) - small[name].mebibytes;
    const cells = [own.toFixed(0), other.toFixed(0), (own / other).toFixed(2), growth.toFixed(1)];
    console.log(name.padEnd(22) + cells.map((cell) => cell.padStart(9)).join(""));
  }
  for (const [index, [name, pid]] of Object.entries(pids).entries())
    console.log(
      `The ${name}'s peak was ${(mebibytes(pid, "VmHWM") - before[index]).toFixed(1)} MiB above its start.`,
    );
}

async function delay(stage, model) {
  const links = { laptop: {}, machine: {} };
  const { laptop } = await startFleet(stage, "far", model, links);
  const exec = (line, command) =>
    measure(line, [...laptop.program, "connect", "exec", "alpha", "--", command], laptop.options);
  async function oneShot() {
    const times = [];
    for (let round = 0; round < 2 * ROUNDS + 1; round++)
      times.push((await exec('"$@" < /dev/null', "echo pong")).ms);
    return median(times);
  }
  const near = await oneShot();
  for (const [name, link] of Object.entries(links)) {
    link.roundTripMs = ROUND_TRIP_MS;
    const trips = ((await oneShot()) - near) / ROUND_TRIP_MS;
    const zeros = `head -c ${SLOW_MEGABYTES}000000 /dev/zero`;
    const runs = [
      await exec('"$@" < /dev/null > /dev/null', zeros),
      await exec(`${zeros} | "$@"`, "cat > /dev/null"),
    ];
    const [down, up] = runs.map(({ ms }) => ((1_000 * SLOW_MEGABYTES) / ms).toFixed(1));
    console.log(
      `${ROUND_TRIP_MS} ms between the ${name} and the hub: a one-shot exec takes ${trips.toFixed(1)} round trips, ` +
        `and ${SLOW_MEGABYTES} MB go at ${down} MB/s from the machine and ${up} MB/s to it.`,
    );
    link.roundTripMs = 0;
  }
}

async function priority(stage, model) {
  const link = { roundTripMs: 20, bitsPerSecond: 1e6 };
  const { laptop } = await startFleet(stage, "slow", model, { machine: link });
  const [node, ...script] = laptop.program;
  const start = (args, stdio) => spawn(node, [...script, ...args], { ...laptop.options, stdio });
  const floods = Array.from({ length: 4 }, () =>
    start(["connect", "exec", "alpha", "--", "cat /dev/zero"], ["ignore", "pipe", "ignore"]),
  );
  let bytes = 0;
  for (const { stdout } of floods) stdout.on("data", (piece) => (bytes += piece.length));
  await setTimeout(5_000);
  const [bytesBefore, since, times] = [bytes, performance.now(), []];
  for (let round = 0; round < ROUNDS; round++) {
    const asking = start(["ask", "alpha", "hi", "--json"], ["ignore", "pipe", "inherit"]);
    const exited = once(asking, "exit");
    times.push(
      await timeOf(
        () =>
          new Promise((resolve) => asking.stdout.on("data", (line) => line.includes("pong") && resolve())),
      ),
    );
    await exited;
  }
  const share = (8_000 * (bytes - bytesBefore)) / (performance.now() - since) / link.bitsPerSecond;
  console.log(
    `Beside four floods on a link of 1 Mbit/s, which get ${(100 * share).toFixed(0)}% of it, ` +
      `ask shows its reply after ${median(times).toFixed(0)} ms, and at worst ${Math.max(...times).toFixed(0)} ms.`,
  );
  await Promise.all(floods.map((flood) => flood.kill() && once(flood, "exit")));
}

await onStage(async (stage) => {
  const model = await startModel();
  console.log(describeHost());
  if (!existsSync(SSHD)) console.log("Install openssh-server to compare with it.");
  const parts = { throughput, delay, priority };
  for (const [name, part] of Object.entries(parts))
    if ((process.env.PART ?? name) === name) await part(stage, model);
});
