import {
  appendFileSync,
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { auditedPaths, largeContent, partialsIn, startValve, treeOf } from "../support/copying.ts";
import { startMachine, startMachines } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";

const HELD_AT = 12_000_000;
const DIRECTIONS = ["to", "from"];

/** A copy of a tree, held in the middle of its large file. */
async function halfWay(direction, { person = undefined } = {}) {
  const { hub, laptop } = await startMachines([]);
  const valve = await startValve(hub, HELD_AT);
  const machine = await startMachine(hub, "alpha", { url: valve.url });
  machine.setRules({ allow: ["read_file(**)", "file_write(**)"] });
  const [from, to] = direction === "to" ? [laptop, machine] : [machine, laptop];
  const large = largeContent();
  from.write({ "tree/a": "a", "tree/in/large": large, "tree/in/more": "more", "tree/z": "z" });
  const key = person ? ["--key", await hub.addUser(person, "--allow", "run")] : [];
  const paths = direction === "to" ? ["tree", "alpha:copy"] : ["alpha:tree", "copy"];
  const copying = laptop.start(["connect", "cp", "-r", ...paths, ...key]);
  await expect.poll(() => partialsIn(to.work)[0]).toBeGreaterThan(HELD_AT - 1_000_000);
  const copied = () => Object.keys(treeOf(join(to.work, "copy")));
  return { hub, laptop, machine, valve, from, to, large, copying, copied };
}

function overwrite(path) {
  const file = openSync(path, "r+");
  writeSync(file, "other bytes", 5);
  closeSync(file);
}

function partialIn({ work }) {
  const folder = join(work, "copy/in");
  return join(folder, readdirSync(folder)[0]);
}

const FAULTS = {
  "a cut link": ({ valve }) => valve.cut(),
  "a killed hub": ({ hub, valve }) => hub.crash().then(valve.open).then(hub.restart),
  "a killed daemon": ({ machine, valve }) =>
    machine.crash().then(valve.cut).then(valve.open).then(machine.restart),
};

test.for(Object.keys(FAULTS).flatMap((fault) => DIRECTIONS.map((direction) => [direction, fault])))(
  "a copy %s a machine goes on after %s, with nothing audited twice",
  async ([direction, fault]) => {
    useProcesses();
    const stage = await halfWay(direction);
    const { hub, machine, valve, from, to, large, copying } = stage;
    await FAULTS[fault](stage);
    valve.open();
    expect(await copying.exited).toEqual({
      code: 0,
      stdout: "✓ alpha  4 files copied (24.1 MB)\n",
      stderr: "",
    });
    expect(treeOf(join(to.work, "copy"))).toEqual(treeOf(join(from.work, "tree")));
    expect(valve.passed).toBeLessThan(large.length + 2 * LIMITS.streamWindowBytes);
    expect(auditedPaths(machine)).toHaveLength(6);
    expect(JSON.stringify(await hub.api("audit.list")).match(/copy\.\w+/g)).toHaveLength(1);
    expect(partialsIn(to.farhandHome)).toEqual([]);
  },
);

test.for([
  ["to", "changes", false],
  ["from", "changes", false],
  ["to", "changes", true],
  ["from", "changes", true],
  ["to", "goes", true],
  ["from", "goes", true],
])(
  "a copy %s a machine leaves out a source that %s meanwhile (link cut: %s)",
  async ([direction, how, cut]) => {
    const { valve, from, copying, copied } = await halfWay(direction);
    (how === "goes" ? rmSync : overwrite)(join(from.work, "tree/in/large"));
    if (cut) valve.cut();
    valve.open();
    const why = how === "goes" ? "large: no such file" : "large: it changed while it was being copied";
    expect(await copying.exited).toMatchObject({ code: 1, stderr: expect.stringContaining(why) });
    expect(copied()).toEqual(["a", "in", "in/more", "z"]);
  },
);

test.for([
  ["is copied as it was", false],
  ["and is also overwritten is left out", true],
])("a source that grows meanwhile %s", async ([, overwritten]) => {
  const { valve, from, to, large, copying } = await halfWay("from");
  const [source, copy] = [join(from.work, "tree/in/large"), join(to.work, "copy/in/large")];
  appendFileSync(source, "a later line\n");
  if (overwritten) overwrite(source);
  valve.open();
  expect((await copying.exited).code).toBe(overwritten ? 1 : 0);
  expect(existsSync(copy) && readFileSync(copy).equals(large)).toBe(!overwritten);
});

test("a partial file that was damaged while the daemon was down fails the checksum", async () => {
  const { machine, valve, copying, copied } = await halfWay("to");
  await machine.daemon.kill("SIGTERM");
  overwrite(partialIn(machine));
  valve.cut();
  valve.open();
  await machine.restart();
  expect(await copying.exited).toMatchObject({ code: 1, stderr: expect.stringContaining("checksum") });
  expect(copied()).toEqual(["a", "in", "in/more", "z"]);
});

test.for(DIRECTIONS)("Ctrl-C in a copy %s a machine leaves no partial file", async (direction) => {
  const { valve, copying, copied } = await halfWay(direction);
  expect(await copying.kill("SIGINT")).toMatchObject({
    code: 130,
    stderr: expect.stringContaining("The copy was stopped"),
  });
  valve.open();
  await expect.poll(copied).toEqual(["a", "in"]);
});

test.for(DIRECTIONS)("a machine ends a copy %s it when the copy's lease ends", async (direction) => {
  const { hub, valve, copying, copied } = await halfWay(direction);
  // Only the lease goes, so the hub keeps the socket open. Disabling anyone then has it review all leases.
  await hub.query("DELETE FROM leases");
  await hub.addUser("other");
  await hub.api("users.update", { user: "other", disabled: true });
  valve.open();
  expect(await copying.exited).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("access that this was begun with"),
  });
  await expect.poll(copied).toEqual(["a", "in"]);
});

test("a copy ends when its person is disabled, and says why", async () => {
  const { hub, valve, copying, copied } = await halfWay("from", { person: "sam" });
  await hub.api("users.update", { user: "sam", disabled: true });
  valve.open();
  expect(await copying.exited).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("error (auth)"),
  });
  await expect.poll(copied).toEqual(["a", "in"]);
});

test.for(DIRECTIONS)("what a killed copy %s a machine left is removed once it is old", async (direction) => {
  const { laptop, machine, valve, to, copying, copied } = await halfWay(direction);
  await copying.kill("SIGKILL");
  await machine.daemon.kill("SIGTERM");
  valve.open();
  await machine.restart();
  laptop.write({ other: "" });
  const copyAnother = () =>
    laptop.succeed("connect", "cp", ...(direction === "to" ? ["other", "alpha:"] : ["alpha:tree/a", "."]));
  await copyAnother();
  expect(partialsIn(to.work)).toHaveLength(1);
  utimesSync(partialIn(to), 0, 0);
  await copyAnother();
  await expect.poll(copied).toEqual(["a", "in"]);
  expect(partialsIn(to.farhandHome)).toEqual([]);
});
