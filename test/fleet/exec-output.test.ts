import { existsSync, readdirSync, readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { ByteLog } from "../../src/base/byte-log.ts";
import { mintSessionId } from "../../src/base/ids.ts";
import { KeptOutput } from "../../src/daemon/processes/kept-output.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { startClock } from "../support/clock.ts";
import { startFleet, UNRESTRICTED } from "../support/fleet.ts";
import { needSandbox } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { execIn } from "../support/streams.ts";

const SIZE = 40_000_000;

async function start(config = UNRESTRICTED) {
  const { hub, machine } = await startFleet({ config });
  const session = mintSessionId(machine.id);
  const folder = join(machine.farhandHome, "state/files", session);
  return {
    hub,
    machine,
    session,
    has: (name) => existsSync(join(machine.work, name)),
    kept: () =>
      existsSync(folder) ? readdirSync(folder).map((name) => statSync(join(folder, name)).size) : [],
  };
}

test.for(["unconfined", "sandboxed"])(
  "a stalled reader holds back a command that is %s, and nothing goes to disk",
  async (how, context) => {
    if (how === "sandboxed") await needSandbox(context);
    const { hub, machine, session, kept } = await start({});
    const [connection, mode] = [await hub.connect(), how === "sandboxed" ? "plan" : undefined];
    const [stall, got] = [deferred(), { stdout: 0, stderr: "" }];
    async function onOutput(output, bytes) {
      if (output === "stderr") got.stderr += Buffer.from(bytes);
      else got.stdout += await stall.promise.then(() => bytes.length);
    }
    const command = `for n in $(seq 40); do head -c 1000000 /dev/zero; echo $n >&2; done`;
    const running = execIn(connection, session, command, { mode, onOutput });
    await expect.poll(() => got.stderr).toContain("2\n");
    // Another command has the time to print as much, so the first is not merely slow.
    await execIn(connection, mintSessionId(machine.id), command, { onOutput: () => undefined });
    expect(got.stderr.split("\n").length).toBeLessThan(10);

    stall.resolve();
    expect(await running).toMatchObject({
      exit_code: 0,
      truncated: undefined,
      confinement: how === "sandboxed" ? "read-only" : "none",
    });
    expect([got.stdout, kept()]).toEqual([SIZE, []]);
  },
);

test("a fan-out keeps only as much of a flood as it gives", async () => {
  const { hub, session, kept } = await start();
  const result = await execIn(await hub.connect(), session, `head -c ${SIZE} /dev/zero`);
  expect([result.exit_code, result.truncated, result.stdout.length]).toEqual([
    0,
    true,
    LIMITS.fleetOutputBytes,
  ]);
  expect(kept()).toEqual([LIMITS.fleetOutputBytes]);
});

test("a command whose caller has gone goes on, and the caller gets every byte on coming back", async () => {
  const clock = startClock();
  const { hub, machine, session, has } = await start();
  const command = `touch started; until [ -e go ]; do sleep 0.05; done; head -c ${SIZE} /dev/zero; touch ended; exit 5`;
  const first = await hub.connect();
  const leaving = execIn(first, session, command, { onOutput: () => undefined }).catch(() => undefined);
  await expect.poll(() => has("started")).toBe(true);
  first.close();
  await leaving;
  machine.write({ go: "" });
  await expect.poll(() => clock.advance(LIMITS.absentCallerMs).then(() => has("ended"))).toBe(true);

  let bytes = 0;
  const result = await execIn(await hub.connect(), session, command, {
    onOutput: (_, more) => (bytes += more.length),
  });
  expect([result.exit_code, result.truncated, bytes]).toEqual([5, undefined, SIZE]);
});

test("a command whose caller goes in the middle of its input is stopped, and never sees an end of input", async () => {
  const clock = startClock();
  const { hub, machine, session, has } = await start();
  const [command, input, first] = ["cat > new && mv new conf", new ByteLog(), await hub.connect()];
  input.append(Buffer.from("half"));
  execIn(first, session, command, { input }).catch(() => undefined);
  await expect.poll(() => has("new") && readFileSync(join(machine.work, "new"), "utf8")).toBe("half");
  first.close();

  const second = await hub.connect();
  const jobs = () =>
    clock.advance(LIMITS.absentCallerMs).then(() => second.call("jobs.list", { machine: machine.id }));
  await expect.poll(jobs).toEqual([]);
  expect((await execIn(second, session, command)).error.message).toContain("before the end of its input");
  expect(has("conf")).toBe(false);
});

test("kept output has a total bound, past which the oldest goes, an earlier daemon's too", async () => {
  const folder = scratch({
    "one/stdout": "x".repeat(40),
    "two/a.log": "x".repeat(40),
    "two/uploads/b.log": "x".repeat(90),
  });
  utimesSync(join(folder, "two/a.log"), 1_000, 1_000);
  const kept = new KeptOutput(folder, folder, 100);
  const left = () =>
    ["one/stdout", "two/a.log", "two/uploads/b.log"].filter((name) => existsSync(join(folder, name)));
  await kept.sweep(0, new AbortController().signal);
  const path = join(folder, "three/stdout");

  kept.append(path, 0, Buffer.alloc(30));
  expect(left()).toEqual(["one/stdout", "two/uploads/b.log"]);
  kept.append(path, 20, Buffer.alloc(20));
  expect(statSync(path).size).toBe(40);
  expect(() => kept.append(path, 40, Buffer.alloc(70))).toThrow("may take");
  expect(() => kept.append(join(folder, "two/a.log"), 40, Buffer.alloc(1))).toThrow("make room");
});

test("what a command's helper prints just after its exit is not lost, and one that stays is told of", async () => {
  const { hub, machine } = await start();
  const run = async (command) => execIn(await hub.connect(), mintSessionId(machine.id), command);
  const logged = await run("exec > >(sleep 0.1; tee log) 2>&1; echo a; echo b");
  expect([logged.stdout, logged.note]).toEqual(["a\nb\n", undefined]);
  expect(await run("sleep 600 & exit 3")).toMatchObject({
    exit_code: 3,
    note: expect.stringContaining("not shown"),
  });
});

test("a command takes no more input once the machine has stopped taking remote work", async () => {
  const { hub, machine, session, has } = await start();
  const input = new ByteLog();
  const running = execIn(await hub.connect(), session, "bash", { input });
  input.append(Buffer.from("touch first\n"));
  await expect.poll(() => has("first")).toBe(true);
  machine.configure({ remote: { enabled: false } });
  input.append(Buffer.from("touch second\n"));
  await expect(running).rejects.toThrow("remote");
  expect(has("second")).toBe(false);
});
