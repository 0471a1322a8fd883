import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ByteLog } from "../../src/base/byte-log.ts";
import { mintSessionId } from "../../src/base/ids.ts";
import { sha256 } from "../../src/platform/hashes.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { startMachines, UNRESTRICTED } from "../support/fleet.ts";
import { needSandbox } from "../support/programs.ts";
import { execIn } from "../support/streams.ts";
import { KEYS, openTerminal } from "../support/terminal.ts";

const read = (host, name) => readFileSync(join(host.work, name), "utf8");
/** Runs `farhand` as "$@" in a line of bash. */
const inShell = (line) => ({ under: ["bash", "-c", `set -o pipefail; ${line}`, "bash"] });
/** Its input stays open until the test ends. */
const SILENT = inShell('exec "$@" < <(exec sleep 60 2>&-)');

async function start(hostnames = ["alpha"]) {
  const fleet = await startMachines(hostnames, { config: UNRESTRICTED });
  const exec = (args, options) => fleet.laptop.start(["connect", "exec", ...args], options).exited;
  return { ...fleet, exec };
}

test("a command reads the caller's input to its end, byte for byte, unless -n is given", async () => {
  const { exec, machines } = await start();
  expect(await exec(["alpha", "--", "cat > app.conf"], { input: "port 80\r\n" })).toMatchObject({ code: 0 });
  expect(read(machines[0], "app.conf")).toBe("port 80\r\n");
  expect(await exec(["alpha", "--", "bash -s"], { input: "echo ran; exit 3" })).toMatchObject({
    code: 3,
    stdout: "ran\n",
  });

  const input = randomBytes(3 * LIMITS.replayedInputBytes);
  expect((await exec(["alpha", "--", "sha256sum /dev/stdin"], { input })).stdout).toContain(sha256(input));
  expect((await exec(["alpha", "-n", "--", "wc -c"], { input })).stdout.trim()).toBe("0");
  expect(await exec(["alpha", "--", "head -c 2"], inShell('"$@" < <(yes)'))).toMatchObject({
    code: 0,
    stdout: "y\n",
  });
  expect(await exec(["alpha", "--", "cat"], inShell('"$@" < /'))).toMatchObject({
    code: 255,
    stderr: expect.stringContaining("is a directory"),
  });
});

test("tar carries a tree there and back", async () => {
  const { exec, laptop } = await start();
  laptop.write({ "tree/a b/ü.bin": randomBytes(5_000_000), "tree/empty": "", "back/.keep": "" });
  symlinkSync("a b/ü.bin", join(laptop.work, "tree/link"));
  expect(await exec(["alpha", "--", "tar x"], inShell('tar c tree | "$@"'))).toMatchObject({ code: 0 });
  expect(await exec(["alpha", "--", "tar c tree"], inShell('"$@" | tar x -C back'))).toMatchObject({
    code: 0,
  });
  expect(
    execFileSync("diff", ["-r", "--no-dereference", "tree", "back/tree"], { cwd: laptop.work }),
  ).toHaveLength(0);
});

test("input that stays open and silent holds up neither one machine nor several", async () => {
  const { exec } = await start(["alpha", "beta"]);
  expect(await exec(["alpha", "--", "echo up"], SILENT)).toMatchObject({ code: 0, stdout: "up\n" });
  expect(await exec(["alpha,beta", "--", "echo up"], SILENT)).toMatchObject({ code: 0 });
});

test("a command on a terminal reads what is typed, up to Ctrl-D", async () => {
  const { laptop, machines } = await start();
  const terminal = openTerminal(laptop, ["connect", "exec", "alpha", "--", "echo ready; cat > typed"]);
  await terminal.shows("ready");
  terminal.say("a line");
  terminal.type(KEYS.ctrlD);
  expect(await terminal.exited).toBe(0);
  expect(read(machines[0], "typed")).toBe("a line\n");
});

test("each machine of a fan-out gets the whole input, also when it comes late, and the check gets none", async () => {
  const { exec, machines } = await start(["alpha", "beta"]);
  const late = `until [ -e ${machines[0].work}/got ]; do sleep 0.05; done; seq 200000`;
  const args = ["alpha,beta", "--batch", "1", "--check", "! read line", "--", "cat > got"];
  expect(await exec(args, inShell(`{ ${late}; } | "$@"`))).toMatchObject({ code: 0 });
  const whole = execFileSync("seq", ["200000"], { maxBuffer: 1e7 });
  expect(machines.map((machine) => sha256(read(machine, "got")))).toEqual([sha256(whole), sha256(whole)]);
});

test("a fan-out's input past the limit is refused before anything runs, or stops what was reading it", async () => {
  const { exec, laptop, machines } = await start(["alpha", "beta"]);
  laptop.write({ huge: "" });
  truncateSync(join(laptop.work, "huge"), LIMITS.fleetInputBytes + 1);
  const args = ["alpha,beta", "--", "touch started; cat > /dev/null && touch whole"];
  const has = (name) => machines.map(({ work }) => existsSync(join(work, name)));
  expect(await exec(args, inShell('"$@" < huge'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("100 MB"),
  });
  expect(has("started")).toEqual([false, false]);

  const late = `until [ -e ${machines[0].work}/started ]; do sleep 0.05; done; cat huge`;
  const { code, stderr } = await exec(args, inShell(`"$@" < <(${late})`));
  expect([code, has("whole")]).toEqual([1, [false, false]]);
  expect(stderr).toContain("100 MB");
});

test("a retry of a run with input needs the same input", async () => {
  const { exec, laptop, machines } = await start(["alpha", "beta"]);
  await machines[1].daemon.kill("SIGTERM");
  await expect.poll(() => laptop.succeed("connect", "list")).toContain("offline");
  expect(await exec(["alpha,beta", "--", "cat >> conf"], { input: "new" })).toMatchObject({ code: 1 });
  await machines[1].restart();

  const retry = (input) => laptop.start(["connect", "retry"], { input }).exited;
  for (const input of ["", "other"]) expect((await retry(input)).stderr).toContain("the same input again");
  expect(await retry("new")).toMatchObject({ code: 0 });
  expect(machines.map((machine) => read(machine, "conf"))).toEqual(["new", "new"]);
});

test("a command that its sandbox stops has a card that tells of its input, and then reads that from the start", async (context) => {
  await needSandbox(context);
  const { hub, laptop, machines } = await startMachines(["alpha"]);
  const [[machine], owner] = [machines, await hub.connect()];
  const looking = laptop.start(["connect", "exec", "alpha", "--mode", "plan", "--json", "--", "wc -l"], {
    input: "a\nb\n",
  });
  expect((await looking.exited).stdout).toMatch(/"confinement":"read-only".*"stdout":"2\\n"/);

  machine.write({ "save.sh": 'read first; { echo "$first"; cat; } > saved' });
  const input = new ByteLog();
  const text = `first\n${"x".repeat(500_000)}`;
  input.append(Buffer.from(text));
  input.finish();
  const saving = execIn(owner, mintSessionId(machine.id), "sh save.sh", { typed: false, input });
  const cards = () => owner.call("cards.list", { machine: machine.id });
  await expect
    .poll(cards)
    .toMatchObject([{ card: { has_input: true, tried: expect.stringContaining("saved") } }]);
  const [{ session, card }] = await cards();
  await owner.call("card.answer", { session, card: card.id, id: "yes", answer: "allow" });
  expect(await saving).toMatchObject({ exit_code: 0 });
  expect(sha256(read(machine, "saved"))).toBe(sha256(text));
});
