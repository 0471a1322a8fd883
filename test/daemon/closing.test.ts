import { join } from "node:path";
import { setTimeout as realPause } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { machineIdentity } from "../../src/config/credentials.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { dialDaemon } from "../../src/platform/network/dial.ts";
import { servers } from "../support/in-process.ts";
import { scratch } from "../support/scratch.ts";

const log = { debug() {}, info() {}, warn() {}, error: expect.unreachable };

test("a daemon that has worked leaves no timer once it is closed", async () => {
  const top = scratch({ "farhand/config.yaml": "sandbox: off\nmode: auto\n", "work/a": "" });
  const paths = farhandPaths({ FARHAND_HOME: join(top, "farhand") });
  vi.stubEnv("HOME", top);
  vi.useFakeTimers({
    toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date"],
    shouldAdvanceTime: true,
  });
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  // Files that have been still for a while let a snapshot be kept as a spare, which has a timer.
  vi.setSystemTime(Date.now() + 60_000);

  const daemon = await servers().startDaemon({ paths, log, reapCommand: ["true"] });
  const client = await Connection.open({ dial: (signal) => dialDaemon(paths.socket, signal) });
  const machine = machineIdentity(paths).id;
  const session = mintSessionId(machine);
  await client.call("session.create", { session, kind: "agent", directory: join(top, "work") });
  await client.call("files.search", { machine, session, query: "a" });
  await client.call("session.send", { session, id: "1", text: "!sh -c true" });
  const lastEvent = async () => (await client.call("session.subscribe", { session, after: 0 })).events.at(-1);
  await expect.poll(lastEvent).toMatchObject({ type: "done", status: "ok" });
  client.close();
  await daemon.close();

  // A socket's heartbeat stops when its close event comes.
  for (let tries = 0; tries < 100 && vi.getTimerCount() > 0; tries++) await realPause(10);
  expect(vi.getTimerCount()).toBe(0);
});
