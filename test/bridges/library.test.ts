import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { startFleet, startMachines } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { isRunning, scratch } from "../support/scratch.ts";

const ROOT = join(import.meta.dirname, "../..");
const built = dirname(inject("farhand"));

/** The built client, in this process, seeing only that computer's files and variables. */
async function connectFrom(host, options) {
  const own = { FARHAND_API_KEY: undefined, FARHAND_MACHINE_PASSWORD: undefined, ...host.environment };
  for (const [name, value] of Object.entries(own)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  const fleet = await (await import(join(built, "index.mjs"))).connect(options);
  onTestFinished(() => fleet.close());
  return fleet;
}

test("the example runs as it is, and its process exits", async () => {
  const { laptop, machines } = await startMachines(["web-1", "web-2"]);
  const project = scratch({ "package.json": readFileSync(join(ROOT, "package.json")) });
  cpSync(join(ROOT, "examples"), join(project, "examples"), { recursive: true });
  symlinkSync(built, join(project, "dist"));
  for (const { model } of machines) model.reply("Old logs.");
  const { stdout } = await promisify(execFile)(process.execPath, ["examples/disk-report.js", "web-*", "0"], {
    cwd: project,
    env: laptop.environment,
  });
  expect(stdout).toMatch(/^web-1: \d+% used\nweb-2: \d+% used\n\nweb-1, web-2: Old logs\.\n$/);
});

test("it exports connect alone, and results have the promised shape", async () => {
  expect(Object.keys(await import(join(built, "index.mjs")))).toEqual(["connect"]);
  const { hub, machines } = await startMachines(["a", "b", "c"]);
  const fleet = await connectFrom(newHost(), { hub: hub.url, key: hub.key });
  await machines[2].daemon.kill("SIGTERM");
  const listed = machines.map(({ id, hostname }) => ({
    id,
    hostname,
    name: null,
    labels: {},
    online: hostname !== "c",
  }));
  await expect.poll(() => fleet.machines()).toEqual(listed);

  machines[0].model.reply("Hello.");
  expect(await fleet.ask("a", "Hi")).toStrictEqual({
    hostname: "a",
    status: "ok",
    effect: "done",
    text: "Hello.",
  });
  expect(await fleet.exec("b", "echo out; echo err >&2; exit 3")).toStrictEqual({
    hostname: "b",
    status: "failed",
    effect: "done",
    exit_code: 3,
    stdout: "out\n",
    stderr: "err\n",
    truncated: false,
  });

  const arrived = [];
  const { results, groups, summary } = await fleet.execMany(["c", "b", "a"], "echo same", {
    parallel: 1,
    onResult: (result) => arrived.push(result),
  });
  expect(arrived).toEqual(results);
  expect(summary).toBe("2 the same, 1 offline");
  expect(groups).toMatchObject([
    { hostnames: ["b", "a"], status: "ok", stdout: "same\n" },
    { hostnames: ["c"], status: "offline", exit_code: null, error: { kind: "offline" } },
  ]);
});

test("bad input is refused with its cause, and a saved login goes to no other hub", async () => {
  const { hub, machine } = await startFleet();
  const refusal = (kind, text) => ({ kind, message: expect.stringMatching(text) });
  const connections = [
    [newHost(), undefined, refusal("auth", /farhand login/)],
    [machine, { hub: "hub.example" }, refusal("invalid", /http:\/\//)],
    [machine, { hub: `${hub.url}other` }, refusal("auth", /Give a key/)],
    [machine, { key: "fh_wrong" }, { kind: "auth" }],
  ];
  for (const [host, options, error] of connections)
    await expect(connectFrom(host, options)).rejects.toMatchObject(error);

  const fleet = await connectFrom(machine, { hub: hub.url });
  await expect(fleet.ask("nowhere", "Hi")).rejects.toMatchObject(refusal("not_found", /nowhere/));
  await expect(fleet.ask("alpha", "!ls")).rejects.toMatchObject(refusal("invalid", /use exec/));
  await expect(fleet.exec("alpha")).rejects.toMatchObject(refusal("invalid", /The command/));
  await expect(fleet.execMany([], "ls")).rejects.toMatchObject(refusal("invalid", /list of machines.*empty/));
  await expect(fleet.execMany("*", "ls", { parallel: 0 })).rejects.toMatchObject(
    refusal("invalid", /parallel/),
  );
});

test("a card waits for a person, a password is given, and closing stops what runs", async () => {
  const { machine, model } = await startFleet();
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "right" } }).exited;
  const fleet = await connectFrom(machine, { machinePassword: "right" });
  const atOnce = await Promise.all(Array.from({ length: 8 }, () => fleet.exec("alpha", "true")));
  expect(atOnce.filter(({ status }) => status !== "ok")).toEqual([]);
  model.call("execute_command", { command: "touch made" });
  model.reply("Done.");
  const cards = [];
  const asked = fleet.ask("alpha", "Make it", { mode: "manual", onCard: (card) => cards.push(card) });
  await expect
    .poll(() => cards)
    .toMatchObject([{ hostname: "alpha", kind: "approval", subject: "touch made" }]);
  await machine.succeed("approvals", "allow", cards[0].id);
  expect(await asked).toMatchObject({ status: "ok", text: "Done." });

  const sleeping = fleet.exec("alpha", "echo $$ > pid.new; mv pid.new pid; exec sleep 600");
  await expect.poll(() => existsSync(join(machine.work, "pid"))).toBe(true);
  await fleet.close();
  expect(await sleeping).toMatchObject({ status: "stopped", effect: "maybe", exit_code: null });
  expect(isRunning(readFileSync(join(machine.work, "pid"), "utf8"))).toBe(false);
});
