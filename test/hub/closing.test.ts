import { expect, onTestFinished, test, vi } from "vitest";
import { playMachine, startLocalHub } from "./local-hub.ts";

test("a hub that has closed leaves no timer, even with a request still waiting on a machine", async () => {
  vi.useFakeTimers({
    shouldAdvanceTime: true,
    toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"],
  });
  onTestFinished(() => vi.useRealTimers());
  const hub = await startLocalHub();
  const machine = await playMachine(hub);
  machine.answers["exec.run"] = () => new Promise(() => undefined);
  const request = hub.owner
    .api("exec", { machines: "alpha", command: "true", id: "once" })
    .catch(() => undefined);
  await expect.poll(machine.heard).toContain("exec.run");

  await hub.close();
  await Promise.all([request, machine.peer.closed, hub.owner.client.closed]);
  expect(vi.getTimerCount()).toBe(0);
});
