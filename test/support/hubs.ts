import { expect } from "vitest";
import { startBalancer } from "./balancer.ts";

/** One hub, which comes back on the same port. `launch` starts it on a port. */
export async function startOneHub(launch) {
  const hub = {
    running: undefined,
    url: undefined,
    crash: () => hub.running.kill("SIGKILL"),
    async restart() {
      hub.running = launch(hub.url ? new URL(hub.url).port : "0");
      [, hub.url] = await hub.running.prints(/Listening on (http[^\s"]+\/)["\n]/);
      return hub;
    },
  };
  return hub.restart();
}

/** Several that start together behind a balancer. What is done to the whole is done to each of `hubs`. */
export async function startSeveralHubs(launch, count) {
  const hubs = await Promise.all(Array.from({ length: count }, () => startOneHub(launch)));
  const each = (work) => Promise.all(hubs.map(work));
  const printed = (stream) => hubs.map(({ running }) => running.seen[stream]).join("");
  const running = {
    get seen() {
      return { stdout: printed("stdout"), stderr: printed("stderr") };
    },
    prints: (pattern) => expect.poll(() => printed("stdout") + printed("stderr")).toMatch(pattern),
    kill: (signal) => each((hub) => hub.running.kill(signal)).then(() => running.seen),
  };
  return {
    hubs,
    running,
    url: await startBalancer(hubs.map(({ url }) => url)),
    crash: () => each((hub) => hub.crash()),
    restart: () => each((hub) => hub.restart()),
  };
}
