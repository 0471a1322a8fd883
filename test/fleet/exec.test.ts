import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { becomes, startMachines } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";

const read = ({ work }, name) => (existsSync(join(work, name)) ? readFileSync(join(work, name), "utf8") : "");
const statuses = ({ results }) => results.map(({ hostname, status }) => `${hostname} ${status}`);

async function json(from, command, ...args) {
  const { code, stdout } = await from.run(...command.split(" "), "--json", ...args);
  return { code, ...JSON.parse(stdout) };
}

test("web-1 is not taken for web-10, alone or in a list", async () => {
  const { laptop, machines } = await startMachines(["web-10"]);
  for (const list of ["web-1", "web-10,web-1"])
    expect((await laptop.run("connect", "exec", list, "--", "touch ran")).stderr).toContain(
      'No machine is called "web-1"',
    );
  expect(existsSync(join(machines[0].work, "ran"))).toBe(false);
});

test("on one machine, exec passes on stdout, stderr and the exit code, and its own failures are 255", async () => {
  const { laptop, machines } = await startMachines(["alpha"]);
  const exec = (...words) => laptop.run("connect", "exec", "alp", "--", ...words);
  expect(await exec("printf", "'a  b'", ";", "echo oops > /dev/stderr; exit 7")).toEqual({
    code: 7,
    stdout: "a  b",
    stderr: '"alp" is taken to mean alpha.\noops\n',
  });
  expect(await exec("cat ~/.ssh/id")).toMatchObject({
    code: 255,
    stderr: expect.stringContaining("error (denied)"),
  });
  expect((await laptop.run("connect", "exec", "beta", "--", "true")).code).toBe(255);
  expect(
    (await laptop.run("connect", "exec", "alpha", "--timeout", "0.5", "--", "sleep 600")).stderr,
  ).toContain("error (timeout)");

  const bytes = Buffer.from(Array.from({ length: 3_000_000 }, (_, n) => (n * 7) % 256));
  machines[0].write({ blob: bytes });
  const running = laptop.start(["connect", "exec", "alpha", "--", "cat blob"]);
  const hash = createHash("sha256");
  running.child.stdout.setEncoding("latin1").on("data", (text) => hash.update(text, "latin1"));
  await running.exited;
  expect(hash.digest("hex")).toBe(createHash("sha256").update(bytes).digest("hex"));
});

test("results are grouped, largest first, and an outlier comes with its difference", async () => {
  useProcesses("daemon");
  const { hub, laptop, machines } = await startMachines(["odd", "web-1", "web-2", "down"]);
  for (const machine of machines)
    machine.write({ version: `nginx\n${machine.hostname === "odd" ? "1.18" : "1.24"}\n` });
  await machines[3].crash();
  await becomes(await hub.connect(), machines[3], false);

  const report = await json(laptop, "connect exec odd,web-*,down,web-1", "--", "cat version");
  expect(statuses(report)).toEqual(["odd ok", "web-1 ok", "web-2 ok", "down offline"]);
  expect(report).toMatchObject({
    code: 1,
    groups: [
      { hostnames: ["web-1", "web-2"], stdout: "nginx\n1.24\n", exit_code: 0 },
      { hostnames: ["odd"], difference: "- 1.24\n+ 1.18" },
      { status: "offline" },
    ],
  });
  expect((await laptop.run("connect", "exec", "*", "--", "cat version")).stdout).toMatch(
    /^2 the same, 1 differs, 1 offline\n/,
  );

  for (const { model } of machines.slice(1, 3)) model.reply("All well.");
  expect(await json(laptop, "ask web-?", "well?")).toMatchObject({
    code: 0,
    groups: [{ hostnames: ["web-1", "web-2"], text: "All well." }],
  });
});

test("a name that is ambiguous or unknown stops the whole command before it runs anywhere", async () => {
  const { laptop, machines } = await startMachines(["web-1", "web-2"]);
  for (const [list, kind] of [
    ["web-1,web", "ambiguous"],
    ["web-1,db", "not_found"],
    ["web-1,env=prod", "not_found"],
  ]) {
    expect(await json(laptop, `connect exec ${list}`, "--", "echo ran > ran")).toMatchObject({
      code: 1,
      kind,
    });
  }
  expect(machines.map((machine) => read(machine, "ran"))).toEqual(["", ""]);
});

test("a retry runs where nothing ran, and repeats a failure only when told to", async () => {
  useProcesses("daemon");
  const { hub, laptop, machines } = await startMachines(["fails", "offline", "refuses"]);
  const [fails, offline, refuses] = machines;
  fails.write({ broken: "" });
  refuses.setRules({ self: "enforce", mode: "strict" });
  await offline.crash();
  await becomes(await hub.connect(), offline, false);
  const first = await json(laptop, "connect exec *", "--", "echo ran >> count; test ! -e broken");
  expect(statuses(first)).toEqual(["fails failed", "offline offline", "refuses denied"]);

  await offline.restart();
  refuses.setRules({});
  expect(statuses(await json(laptop, "connect retry", first.run))).toEqual([
    "fails failed",
    "offline ok",
    "refuses ok",
  ]);
  expect(machines.map((machine) => read(machine, "count"))).toEqual(["ran\n", "ran\n", "ran\n"]);
  await json(laptop, "connect retry --again");
  expect(machines.map((machine) => read(machine, "count"))).toEqual(["ran\nran\n", "ran\n", "ran\n"]);

  await hub.query("UPDATE runs SET started = started - 8 * 86400000");
  expect((await laptop.run("connect", "retry")).stderr).toContain("over seven days old");
});

test("a staged change stops at the first batch that fails its check", async () => {
  const { laptop, machines } = await startMachines(["a", "b", "c", "d"]);
  machines[2].write({ broken: "" });
  const report = await json(
    laptop,
    "connect exec * --canary 1 --batch 2 --max-parallel 1",
    "--check",
    "test ! -e broken",
    "--",
    "echo new > conf",
  );
  expect(report).toMatchObject({ code: 1, changed: ["a", "b", "c"], failed: ["c"], untouched: ["d"] });
  expect(machines.map((machine) => read(machine, "conf"))).toEqual(["new\n", "new\n", "new\n", ""]);
});

test("names and labels are set by an owner or an admin, and a removed machine loses its link", async () => {
  const { hub, laptop, machines } = await startMachines(["a", "b"]);
  await laptop.succeed("connect", "rename", "a", "Shop front");
  await laptop.succeed("connect", "label", "*", "env=Prod", "tier=1");
  await laptop.succeed("connect", "label", "b", "env-");
  expect(statuses(await json(laptop, "connect exec env=prod", "--", "true"))).toEqual(["a ok"]);
  expect(await laptop.succeed("connect", "exec", "shop", "--", "pwd")).toBe(machines[0].work);
  expect((await laptop.run("connect", "rename", "b", "A")).stderr).toContain("already names a");
  expect((await laptop.run("connect", "remove", "b", "--key", await hub.addUser("dev"))).stderr).toContain(
    "error (denied)",
  );

  await laptop.succeed("connect", "remove", "b");
  await machines[1].daemon.prints("No longer dialling");
  expect(JSON.parse(await laptop.succeed("connect", "list", "--json"))).toMatchObject([
    { name: "Shop front", labels: { env: "prod", tier: "1" } },
  ]);
});

test("a machine in another workspace is not found, with a hint only for a member", async () => {
  const { hub, laptop } = await startMachines(["alpha"]);
  await laptop.succeed(
    "login",
    hub.url,
    "--no-enrol",
    "--key",
    await hub.addUser("ops", "--workspace", "lab"),
  );
  const complaint = async (...args) =>
    (await laptop.run("connect", "exec", "alpha", ...args, "--", "true")).stderr;
  expect(await laptop.succeed("connect", "list", "--json")).toBe("[]");
  expect(await complaint()).toMatch(/not_found.*workspace use default/);
  expect(await complaint("--key", await hub.addUser("far", "--workspace", "lab"))).not.toContain("default");
  await laptop.succeed("connect", "workspace", "use", "Default");
  expect(await laptop.succeed("connect", "workspace", "list")).toBe("default\tactive\nlab\tsigned in");
  expect(await complaint()).toBe("");
});

test("a password guards every call, is remembered, and can't be guessed at speed", async () => {
  useProcesses("daemon");
  const { hub, laptop, machines } = await startMachines(["alpha"]);
  const [machine] = machines;
  const given = (password) => ({ env: { FARHAND_MACHINE_PASSWORD: password } });
  const exec = (options, ...args) =>
    laptop.start(["connect", "exec", "alpha", ...args, "--", "echo in"], options).exited;
  await machine.start(["connect", "password", "set"], given("hunter2 é")).exited;
  expect(await exec()).toMatchObject({ code: 255, stderr: expect.stringContaining("password_required") });
  expect((await laptop.run("ask", "alpha", "hi")).stderr).toContain("password_required");
  expect((await exec(given("wrong"))).stderr).toContain("not the password");
  expect((await exec(given("hunter2 é"))).stdout).toBe("in\n");
  await machine.crash();
  await machine.restart();
  expect((await exec()).stdout).toBe("in\n");

  const guesser = await hub.connect(await hub.addUser("dev", "--allow", "run"));
  const guesses = Array.from({ length: 8 }, (_, n) =>
    guesser.call("machine.unlock", { machine: machine.id, password: `${n}` }).catch(({ kind }) => kind),
  );
  expect(await Promise.all(guesses)).toEqual([
    ...Array(5).fill("password_required"),
    ...Array(3).fill("denied"),
  ]);
  await machine.start(["connect", "password", "set"], given("another")).exited;
  expect((await exec()).code).toBe(255);
  await machine.succeed("connect", "password", "clear");
  expect((await exec()).code).toBe(0);
});

test("machines with one hostname are told apart by their friendly names", async () => {
  const { hub, laptop, machines } = await startMachines(["vm", "vm"]);
  await hub.api("machines.update", { machine: machines[0].id, name: "mail" });
  machines[0].write({ role: "" });
  expect(await laptop.succeed("connect", "exec", "*", "--", "ls")).toMatch(/^mail +ok\n\s*role/m);
  const { groups } = await json(laptop, "connect exec *", "--", "ls");
  expect(groups).toContainEqual(
    expect.objectContaining({
      ids: [machines[1].id],
      names: [`vm~${machines[1].id.slice(0, 6)}`],
      stdout: "",
    }),
  );
});
