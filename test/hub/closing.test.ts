import { expect, onTestFinished, test, vi } from "vitest";
import { playMachine, startLocalHub } from "./local-hub.ts";

/** Gives a function that says where in src/ each timer that is still set was made. */
function watchTimers() {
  const made = new Map();
  for (const name of ["setTimeout", "setInterval"]) {
    const start = globalThis[name];
    const spy = vi.spyOn(globalThis, name).mockImplementation((...given) => {
      const timer = start(...given);
      const caller = new Error().stack
        .split("\n")
        .slice(2)
        .find((line) => !line.includes("vitest"));
      if (/\/src\//.test(caller)) made.set(timer, caller);
      return timer;
    });
    onTestFinished(() => spy.mockRestore());
  }
  return () => [...made].filter(([timer]) => !timer._destroyed).map(([, caller]) => caller);
}

test("a hub that has closed leaves no timer", async () => {
  const running = watchTimers();
  const hub = await startLocalHub();
  const machine = await playMachine(hub);
  expect(running()).not.toEqual([]);
  await hub.close();
  await Promise.all([machine.peer.closed, hub.owner.client.closed]);
  expect(running()).toEqual([]);
});

test("a request that still waits on a machine ends with its hub", async () => {
  const running = watchTimers();
  const hub = await startLocalHub();
  const machine = await playMachine(hub);
  machine.answers["exec.run"] = () => new Promise(() => undefined);
  const request = hub.owner.api("exec", { machines: "alpha", command: "true", id: "once" });
  const cutOff = expect(request).rejects.toThrow();
  await expect.poll(machine.heard).toContain("exec.run");
  await hub.close();
  await cutOff;
  await expect.poll(running).toEqual([]);
});
