import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ByteLog } from "../../src/base/byte-log.ts";
import { mintSessionId } from "../../src/base/ids.ts";
import { attendRun, retryRun, startRun } from "../../src/fleet/attend.ts";
import { readRun, resultsOf, watchRun } from "../../src/fleet/watch.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { startClock } from "../support/clock.ts";
import { becomes, startMachines } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { writeFiles } from "../support/scratch.ts";
import { execIn } from "../support/streams.ts";

const COUNT = "echo ran >> count";
const WAIT = "until [ -e go ]; do sleep 0.02; done";

const read = ({ work }, name) => (existsSync(join(work, name)) ? readFileSync(join(work, name), "utf8") : "");
const counts = (machines) => machines.map((machine) => read(machine, "count").length / 4);
const states = ({ results }) => results.map(({ status, effect }) => `${status} ${effect}`);
const started = (machine) => expect.poll(() => read(machine, "count")).not.toBe("");

async function json(from, command, ...args) {
  const { code, stdout, stderr } = await from.run(...command.split(" "), "--json", ...args);
  expect(stdout, stderr).not.toBe("");
  return { code, ...JSON.parse(stdout) };
}

test("a rollout outlives its caller, its hub and a daemon, and any client follows it to its end", async () => {
  useProcesses();
  const { hub, laptop, machines } = await startMachines(["a", "b"]);
  const [a, b] = machines;
  const caller = laptop.start([
    "connect",
    "exec",
    "*",
    "--canary",
    "1",
    "--",
    `${COUNT}; ${WAIT}; echo over`,
  ]);
  await started(a);
  await caller.kill("SIGKILL");
  await Promise.all([hub.crash(), a.crash()]);
  await hub.restart();
  await a.restart();

  const [listed] = JSON.parse(await b.succeed("runs", "list", "--json"));
  expect(listed).toMatchObject({ status: "running", counts: { running: 1, pending: 1 } });
  for (const machine of machines) machine.write({ go: "" });
  expect(await json(b, "runs show --follow", listed.id)).toMatchObject({
    code: 0,
    changed: ["a", "b"],
    results: [{ stdout: "over\n" }, { stdout: "over\n" }],
  });
  expect(counts(machines)).toEqual([1, 1]);
});

test("Ctrl-C and `runs stop` stop a run, and only a choice for that machine runs it there again", async () => {
  const { laptop, machines } = await startMachines(["a", "b", "c"]);
  const caller = laptop.start(["connect", "exec", "*", "--batch", "1", "--json", "--", `${COUNT}; ${WAIT}`]);
  await started(machines[0]);
  const stopped = JSON.parse((await caller.kill("SIGINT")).stdout);
  expect(states(stopped)).toEqual(["stopped maybe", "skipped none", "skipped none"]);
  expect(stopped).toMatchObject({ status: "stopped", uncertain: ["a"], failed: [], untouched: ["b", "c"] });

  expect((await laptop.run("connect", "retry", "--again")).stderr).toContain("--rerun a");
  expect(counts(machines)).toEqual([1, 0, 0]);
  const retry = laptop.start(["connect", "retry", "--skip", "a"]);
  await started(machines[1]);
  expect(await machines[2].succeed("runs", "stop", stopped.run)).toContain("is stopped");
  await retry.exited;

  for (const machine of machines) machine.write({ go: "" });
  const finished = await json(laptop, "connect retry --rerun b");
  expect([finished.code, states(finished)]).toEqual([0, ["stopped maybe", "ok done", "ok done"]]);
  expect(counts(machines)).toEqual([1, 2, 1]);
});

test("a rollout is judged everywhere first, and a failed check takes it back, newest first", async () => {
  const { laptop, machines } = await startMachines(["a", "b", "c"]);
  const log = join(machines[0].work, "log");
  const rollout = [
    ...["--batch", "1", "--check", "cat health; test ! -e broken"],
    ...["--rollback", 'rm count; cat name >> "$(cat log-path)"', "--", COUNT],
  ];
  for (const machine of machines)
    machine.write({ health: "fine\n", name: machine.hostname, "log-path": log });
  machines[1].write({ broken: "", health: "no database\n" });
  machines[2].setRules({ self: "enforce", deny: ["execute_command(rm *)"] });

  const refused = await json(laptop, "connect exec *", ...rollout);
  expect(states(refused)).toEqual(["skipped none", "skipped none", "denied none"]);
  expect(refused.results[2].error.message).toMatch(/"rm count.*" would be refused/);
  expect(counts(machines)).toEqual([0, 0, 0]);

  machines[2].setRules({});
  const { code, stdout } = await laptop.run("connect", "retry");
  expect(stdout).toContain("no database");
  expect(stdout).toContain("changed: a, b\nchecked: a\nfailed: b\nrolled back: a, b\nuntouched: c\n");
  expect([code, counts(machines), readFileSync(log, "utf8")]).toEqual([1, [0, 0, 0], "ba"]);
});

test("a changed machine stays changed through a retry that is refused, and two retries at once are one", async () => {
  const { hub, machines } = await startMachines(["a"]);
  const connection = await hub.connect();
  const run = await startRun(connection, { task: { command: `${COUNT}; false` } }, machines);
  async function retry() {
    const view = await readRun(connection, run);
    await Promise.all([1, 2].map(() => retryRun(connection, view, { again: true })));
    const after = await watchRun(connection, run);
    // A repeat that comes late finds the run changed too.
    await retryRun(connection, view, { again: true });
    expect((await readRun(connection, run)).version).toBe(after.version);
    return states({ results: resultsOf(after) });
  }
  await watchRun(connection, run);
  expect([await retry(), counts(machines)]).toEqual([["failed done"], [2]]);
  machines[0].setRules({ self: "enforce", mode: "strict" });
  expect([await retry(), counts(machines)]).toEqual([["denied done"], [2]]);
  const audited = (await hub.api("audit.list", { kind: "dispatch" })).map(({ action }) => action);
  expect(audited.reverse().join(" ")).toBe("runs.start exec.run runs.retry exec.run runs.retry exec.run");
});

test("a paused daemon is not called a timeout, and a retry fetches its success", async () => {
  useProcesses("daemon");
  const { laptop, machines } = await startMachines(["a"]);
  const [{ daemon, write }] = machines;
  onTestFinished(() => daemon.child.kill("SIGCONT"));
  // The command pauses its daemon, and succeeds well before its deadline.
  write({ "pause.sh": `kill -STOP ${daemon.child.pid}` });
  const first = await json(laptop, "connect exec a, --timeout 2", "--", `${COUNT}; sh pause.sh`);
  expect(states(first)).toEqual(["unknown maybe"]);
  daemon.child.kill("SIGCONT");
  expect([states(await json(laptop, "connect retry --again")), counts(machines)]).toEqual([["ok done"], [1]]);
});

test("a machine that is restored from a backup is not sent the command again", async () => {
  useProcesses("daemon");
  const { laptop, machines } = await startMachines(["a"]);
  const [machine] = machines;
  const database = join(machine.farhandHome, "state/sessions.db");
  await machine.daemon.kill("SIGTERM");
  cpSync(database, `${database}.backup`);
  await machine.restart();

  const run = await laptop.succeed("connect", "exec", "a", "--detach", "--", `${COUNT}; ${WAIT}`);
  await started(machine);
  await machine.crash();
  machine.write({ go: "" });
  for (const journal of ["-wal", "-shm"]) rmSync(database + journal);
  cpSync(`${database}.backup`, database);
  await machine.restart();
  expect(states(await json(laptop, "runs show --follow", run))).toEqual(["unknown maybe"]);
  const { results } = await json(laptop, "connect retry --again");
  expect(results).toMatchObject([
    { effect: "maybe", error: { message: expect.stringContaining("no record") } },
  ]);
  expect(counts(machines)).toEqual([1]);
});

test("a command whose caller goes in the middle of its input is stopped, though the hub still follows it", async () => {
  const clock = startClock();
  const { hub, machines } = await startMachines(["a"]);
  const [caller, other] = [await hub.connect(), await hub.connect()];
  const input = new ByteLog();
  input.append(Buffer.from("ran\n"));
  const run = await startRun(
    caller,
    { task: { command: "cat > count" }, input: "given", timeout: 86_400 },
    machines,
  );
  const attending = attendRun(caller, run, { input }).catch(({ kind }) => kind);
  await started(machines[0]);
  caller.close();
  await expect
    .poll(() => clock.advance(LIMITS.absentCallerMs).then(async () => resultsOf(await readRun(other, run))))
    .toMatchObject([{ effect: "maybe", error: { message: expect.stringContaining("went away") } }]);
  await attending;
});

test("the hub keeps a masked excerpt, and whole output comes from the machine", async () => {
  const { hub, laptop, machines } = await startMachines(["a"]);
  const secret = `ghp_${"Ab3d".repeat(9)}`;
  const printed = `token ${secret}\n${"line\n".repeat(5_000)}the very end\n`;
  machines[0].write({ printed });
  const first = await json(laptop, "connect exec a,", "--", `cat printed # ${secret}`);
  expect(first.results[0].stdout).toBe(printed);
  expect(await json(laptop, "runs show", first.run)).toEqual(first);
  expect(await hub.everythingStored()).not.toMatch(new RegExp(`${secret}|the very end`));

  await machines[0].daemon.kill("SIGTERM");
  await becomes(await hub.connect(), machines[0], false);
  expect((await json(laptop, "runs show", first.run)).results).toMatchObject([
    { status: "ok", truncated: true, stdout: expect.stringMatching(/^token \[.*\nline\n/) },
  ]);
});

test("a run is its starter's alone, and ends with their access", async () => {
  const { hub, machines } = await startMachines(["a", "b"]);
  const [starter, other] = [
    await hub.connect(),
    await hub.connect(await hub.addUser("boss", "--admin", "--allow", "run")),
  ];
  const { key, id } = await hub.api("keys.create", { name: "script" });
  const plan = { task: { command: `${COUNT}; ${WAIT}` }, batch: 1 };
  const run = await startRun(await hub.connect(key), plan, machines);
  await started(machines[0]);
  expect(await other.call("runs.list", {})).toEqual([]);
  for (const method of ["runs.read", "runs.stop", "runs.retry"])
    await expect(other.call(method, { run, after: 0, version: 0 })).rejects.toMatchObject({
      kind: "not_found",
    });

  await hub.api("keys.revoke", { key: id });
  expect((await watchRun(starter, run)).summary.status).toBe("stopped");
  await expect.poll(() => starter.call("jobs.list", { machine: machines[0].id })).toEqual([]);
  expect(counts(machines)).toEqual([1, 0]);
});

test("a run that the CLI of release 0.1.0 stored is retried, and nothing of it runs twice", async () => {
  const { hub, laptop, machines } = await startMachines(["done", "unheard", "killed", "offline"]);
  const statuses = [
    { status: "ok", exit_code: 0 },
    { status: "unknown" },
    { status: "skipped" },
    { status: "offline" },
  ];
  const stored = machines.map(({ id, hostname }, at) => ({
    id,
    hostname,
    session: mintSessionId(id),
    ...statuses[at],
  }));
  const connection = await hub.connect();
  for (const { session } of stored.slice(0, 3)) await execIn(connection, session, COUNT);
  const record = { errand: { command: COUNT, typed: true }, timeout: 120, parallel: 64, machines: stored };
  const store = (id, started) =>
    writeFiles(laptop.farhandHome, { [`state/runs/${id}.json`]: JSON.stringify({ ...record, id, started }) });
  store("kold0000", 0);
  store("mrecent0", Date.now());

  expect((await laptop.run("connect", "retry", "kold0000")).stderr).toContain("over seven days old");
  expect((await laptop.run("runs", "show", "mrecent0")).stderr).toContain('"farhand connect retry mrecent0"');
  for (const command of ["connect retry", "connect retry mrecent0", "runs show mrecent0"])
    expect(states(await json(laptop, command))).toEqual(Array(4).fill("ok done"));
  expect(counts(machines)).toEqual([1, 1, 1, 1]);
});
