import { randomUUID } from "node:crypto";
import { chmodSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MINUTE, startClock, startShiftedClock } from "../support/clock.ts";
import { startServices } from "../support/cluster.ts";
import { becomes, startHub, startMachine, startMachines } from "../support/fleet.ts";
import { needSandbox } from "../support/programs.ts";
import { startWebhook } from "../support/webhook.ts";

const YEARLY = "0 0 1 1 *";

/** Waits until a schedule's history is this, oldest first. */
function hasHistory(hub, name, expected) {
  const read = async () => (await hub.api("schedules.history", { name })).reverse();
  const lines = async () =>
    (await read()).map(({ at, status, count }) => `${at.slice(5, 16)} ${status} ${count}`);
  return expect
    .poll(async () => (await lines()).slice(1), { timeout: 50_000 })
    .toEqual(expected)
    .then(read);
}

/** Runs a schedule by hand, and gives how that compared with the time before. */
async function runOnce(hub, name) {
  const latest = async () => (await hub.api("schedules.history", { name }))[0].status;
  await expect.poll(latest).not.toBe("running");
  await hub.api("schedules.run", { name });
  await expect.poll(latest).not.toBe("running");
  return latest();
}

test("a command's schedule speaks when output changes, when a machine goes missing and when it recovers", async () => {
  const [{ hub, laptop, machines }, webhook] = await Promise.all([startMachines(["a", "b"]), startWebhook()]);
  for (const machine of machines) machine.write({ state: "nginx up\ncron up\n" });
  const added = await laptop.run(
    "schedules",
    "add",
    "units",
    "*",
    "--cron",
    YEARLY,
    "--notify",
    webhook.url,
    "--",
    "cat state",
  );
  expect(added).toMatchObject({ code: 0, stdout: expect.stringContaining("2 the same") });
  expect(await runOnce(hub, "units")).toBe("same");

  const secret = `ghp_${"Ab3d".repeat(9)}`;
  machines[1].write({ state: `nginx down @channel ${secret}\ncron up\n` });
  webhook.answers.push(503);
  await laptop.succeed("schedules", "run", "units");
  const posted = await webhook.has(1);
  const [notice] = await hub.api("notices.list");
  expect(notice).toMatchObject({
    title: "units: changed on b",
    body: expect.stringMatching(/^b: .*\n {2}- nginx up\n {2}\+ nginx down/),
  });
  expect(posted).toContain(`${hub.url}fleet/${notice.run}`);
  expect(posted).not.toMatch(new RegExp(`${secret}|@channel`));
  expect(await hub.everythingStored()).not.toMatch(new RegExp(`${secret}|made-up-path`));

  await machines[0].daemon.kill("SIGTERM");
  await becomes(await hub.connect(), machines[0], false);
  expect([await runOnce(hub, "units"), await runOnce(hub, "units")]).toEqual(["changed", "same"]);
  expect(await webhook.has(2)).toContain("a: missing");
  await machines[0].restart();
  await runOnce(hub, "units");
  expect(await webhook.has(3)).toContain("a: recovered");

  expect(await laptop.succeed("runs", "list", "--json")).toBe("[]");
  expect(await laptop.succeed("notices", "--dismiss")).toMatch(/changed on b.*a: missing.*a: recovered/s);
  expect(await hub.api("notices.list")).toEqual([]);
});

test("a schedule says, in order, that a machine has left and come back, and that it can run again", async () => {
  const clock = startClock();
  const [{ hub, machines }, webhook] = await Promise.all([startMachines(["a", "b"]), startWebhook()]);
  const [a, b] = machines;
  const rename = (machine, name) => hub.api("machines.update", { machine: machine.id, name });
  await rename(a, "one");
  await rename(b, "two");
  const cron = `${new Date(Date.now() + 30 * MINUTE).getUTCMinutes()} * * * *`;
  await hub.api("schedules.add", {
    name: "up",
    machines: "one,two",
    cron,
    command: "echo",
    notify: webhook.url,
  });
  // A machine that enrols under another's name does not take its place, or join it.
  const namesake = randomUUID();
  await hub.api("machines.enrol", { id: namesake, proof: "q".repeat(32), hostname: "one" });
  await rename(b, "other");
  webhook.answers.push(503);
  expect(await runOnce(hub, "up")).toBe("changed");
  expect(await runOnce(hub, "up")).toBe("same");
  await rename(b, "two");
  expect(await runOnce(hub, "up")).toBe("changed");
  await expect
    .poll(async () => (await hub.api("notices.list")).some((one) => one.webhook.problem))
    .toBe(true);
  await clock.advance(MINUTE);
  await webhook.has(2);
  expect(webhook.texts).toEqual([
    expect.stringContaining("two: gone"),
    expect.stringContaining("two: recovered"),
  ]);

  await hub.api("machines.remove", { machine: namesake });
  await rename(a, "first");
  await rename(b, "second");
  await clock.advance(29 * MINUTE);
  expect(await webhook.has(3)).toContain("up: could not run");
  await rename(a, "one");
  await rename(b, "two");
  expect([await runOnce(hub, "up"), await runOnce(hub, "up")]).toEqual(["changed", "same"]);
  expect(await webhook.has(4)).toContain("up: runs again");
});

test("a question's schedule goes by the short answer, and its agent can only look", async () => {
  const { hub, machines } = await startMachines(["a"]);
  const [{ model, work }] = machines;
  model.step({
    calls: [
      ["file_write", { path: "fixed", content: "" }],
      ["web_fetch", { url: "http://127.0.0.1:1/" }],
    ],
  });
  model.answer("no", "All is well.");
  const schedule = { name: "disks", machines: "a", cron: YEARLY, prompt: "Full?", choices: ["yes", "no"] };
  const { run } = await hub.api("schedules.add", schedule);
  const trial = JSON.parse(await machines[0].succeed("runs", "show", run, "--follow", "--json"));
  expect(trial.results[0].note).toContain("permissions allow --unattended 'web_fetch(http://127.0.0.1:1/)'");
  expect(existsSync(join(work, "fixed"))).toBe(false);
  const offered = model.requests[0].body.tools.map((tool) => tool.function.name);
  expect(offered.filter((name) => /^ask_|^connect|plan/.test(name))).toEqual([]);

  model.answer("no", "Nothing is near full, in other words.");
  expect(await runOnce(hub, "disks")).toBe("same");
  model.answer("yes", "/var is at 97%.");
  expect(await runOnce(hub, "disks")).toBe("changed");
  expect(await hub.api("notices.list")).toMatchObject([{ body: "a: yes (was: no)", webhook: null }]);

  machines[0].write({ "app.yml": "password: made-up-Pw-1\n" });
  model.call("read_file", { path: "app.yml" });
  model.answer("yes", "Still.");
  await runOnce(hub, "disks");
  const [mask] = /\[secret#\w{12}\]/.exec(JSON.stringify(model.requests.at(-1).body.messages.slice(1)));
  model.call("execute_command", { command: `grep '${mask}' app.yml` });
  model.answer("yes", "Still.");
  expect(await runOnce(hub, "disks")).toBe("same");
  expect(JSON.stringify(model.requests.at(-1).body)).toMatch(/a secret in a new place.*nobody to give it/);
});

test("even its owner's command is never typed, and needs a rule for unattended work to do more than look", async (context) => {
  await needSandbox(context);
  const { hub, laptop, machines } = await startMachines(["a"]);
  const [machine] = machines;
  const health = `curl -fs ${hub.url}readyz`;
  machine.write({ ".env": "A=1\n" });
  const allow = [`execute_command(${health})`, "execute_command(touch *)", `read_file(${machine.work}/.env)`];
  machine.setRules({ self: "bypass", allow });
  const tried = async (name, command) => {
    const { run } = await hub.api("schedules.add", { name, machines: "a", cron: YEARLY, command });
    return JSON.parse((await laptop.run("runs", "show", run, "--follow", "--json")).stdout).results[0];
  };
  const refusals = await Promise.all(
    [health, "touch ran", "cat .env"].map((command, at) => tried(`s${at}`, command)),
  );
  expect(refusals).toMatchObject(
    Array(3).fill({ status: "denied", error: { message: expect.stringContaining("--unattended") } }),
  );

  expect((await tried("search", "grep -r A= .")).stdout).not.toContain("A=1");

  await machine.succeed("permissions", "allow", "--unattended", `execute_command(${health})`);
  expect(JSON.parse(await machine.succeed("permissions", "list", "--json")).allow).toEqual(allow);
  expect(await Promise.all([tried("health", health), tried("more", `${health}; touch ran`)])).toMatchObject([
    { status: "ok", stdout: '{"status":"ready"}' },
    { status: "denied" },
  ]);
  expect(existsSync(join(machine.work, "ran"))).toBe(false);

  const given = { env: { FARHAND_MACHINE_PASSWORD: "made up" } };
  await machine.start(["connect", "password", "set"], given).exited;
  await hub.api("machines.unlock", { machine: "a", password: "made up" });
  expect((await tried("locked", "uptime")).error.message).toContain("takes no unattended work");
});

test("a webhook needs an admin or an allowed host, and a schedule stops, saying so, with its author's access", async () => {
  const [{ hub }, webhook] = await Promise.all([startMachines(["a"]), startWebhook()]);
  const lasting = await hub.addUser("dev", "--allow", "run");
  const { key, id } = await hub.api("keys.create", { name: "script" }, lasting);
  const schedule = { name: "up", machines: "a", cron: YEARLY, command: "uptime", notify: webhook.url };
  await expect(hub.api("schedules.add", schedule, key)).rejects.toThrow(`set webhook-hosts ${webhook.host}`);
  await hub.api("webhooks.allow", { hosts: [webhook.host] });
  await hub.api("schedules.add", schedule, key);
  await expect(hub.api("schedules.remove", { name: "up" })).rejects.toMatchObject({ kind: "not_found" });

  await hub.api("keys.revoke", { key: id });
  expect(await webhook.has(1)).toContain("up: has stopped");
  expect(await hub.api("schedules.list", {}, lasting)).toMatchObject([
    { state: "ended", next: null, notify: webhook.host },
  ]);
  await hub.api("schedules.update", { name: "up", paused: false }, lasting);
  expect(await hub.api("schedules.list", {}, lasting)).toMatchObject([{ state: "active" }]);

  const user = (await hub.api("users.list")).find(({ name }) => name === "dev").id;
  await hub.api("users.update", { user, disabled: true });
  expect(await webhook.has(2)).toContain("up: has stopped");
});

test("each time runs once over a change to winter time, a clock that is put back, an outage and an overlap", async () => {
  const clock = startShiftedClock();
  clock.set("2037-10-24T12:00Z");
  const hub = await startHub({ env: clock.env });
  const machine = await startMachine(hub, "a");
  const schedule = {
    name: "night",
    machines: "a",
    cron: "30 2 * * *",
    time_zone: "Europe/Berlin",
    command: "cat state",
  };
  machine.write({ state: "" });
  expect((await hub.api("schedules.add", schedule)).next).toBe("2037-10-25T00:30:00.000Z");
  await expect
    .poll(() => hub.api("schedules.history", { name: "night" }))
    .toMatchObject([{ status: "done" }]);
  const isPlanned = (time) =>
    expect.poll(async () => (await hub.api("schedules.list"))[0].next).toContain(time);
  const history = ["10-25T00:30 same 1"];

  clock.set("2037-10-25T00:30Z");
  await hasHistory(hub, "night", history);
  clock.set("2037-10-24T23:00Z");
  await isPlanned("10-25T00:30");
  clock.set("2037-10-25T00:30Z");
  await isPlanned("10-26T01:30");
  // It is half past two again in Berlin.
  clock.set("2037-10-25T01:30Z");
  await hub.crash();
  await hub.restart();
  await hasHistory(hub, "night", history);

  // The machine links only after its run has begun, and is not called missing.
  await machine.daemon.kill("SIGTERM");
  clock.set("2037-10-29T01:31Z");
  await hasHistory(hub, "night", [...history, "10-26T01:30 missed 3", "10-29T01:30 running 1"]);
  await machine.restart();
  await hasHistory(hub, "night", [...history, "10-26T01:30 missed 3", "10-29T01:30 same 1"]);

  await hub.api("schedules.add", { ...schedule, name: "slow", cron: "* * * * *", command: "tail -f state" });
  clock.set("2037-10-29T01:32Z");
  await hasHistory(hub, "slow", ["10-29T01:32 skipped 1"]);
  expect(await hub.api("notices.list")).toEqual([]);
});

test("two hubs run each time once, and one finishes what the other was killed in", {
  timeout: 120_000,
}, async (context) => {
  const [{ postgres, nats }, webhook] = await Promise.all([startServices(context), startWebhook()]);
  const clock = startShiftedClock();
  clock.set("2037-01-01T00:00Z");
  const hub = await startHub({
    env: { ...clock.env, FARHAND_HEARTBEAT: "1" },
    services: { postgres: postgres.url, nats: nats.url },
  });
  const machine = await startMachine(hub, "a", { env: { FARHAND_HEARTBEAT: "1" } });
  machine.setRules({ unattended: ["execute_command(./probe.sh)"] });
  machine.write({
    "probe.sh": "#!/bin/sh\necho >> runs; while [ -e hold ]; do sleep 0.05; done; wc -l < runs",
  });
  chmodSync(join(machine.work, "probe.sh"), 0o755);
  await hub.api("schedules.add", {
    name: "count",
    machines: "a",
    cron: "0 * * * *",
    command: "./probe.sh",
    notify: webhook.url,
  });
  await expect
    .poll(() => hub.api("schedules.history", { name: "count" }))
    .toMatchObject([{ status: "done" }]);
  clock.set("2037-01-01T01:00Z");
  expect(await webhook.has(1)).toMatch(/- 1\n.*\+ 2\n/);

  machine.write({ hold: "" });
  clock.set("2037-01-01T02:00Z");
  await hasHistory(hub, "count", ["01-01T01:00 changed 1", "01-01T02:00 running 1"]);
  await expect.poll(() => machine.succeed("connect", "jobs", "a")).toContain("probe.sh");
  // Either may be driving the run, so each is killed in turn.
  const [survivor, other] = hub.hubs;
  await survivor.crash();
  await survivor.restart();
  await other.crash();
  rmSync(join(machine.work, "hold"));
  await hasHistory(survivor, "count", ["01-01T01:00 changed 1", "01-01T02:00 changed 1"]);
  expect(await webhook.has(2)).toMatch(/- 2\n.*\+ 3\n/);
});
