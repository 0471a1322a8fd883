import { expect } from "vitest";
import { eventually } from "./stage.ts";

/** How long each way of breaking a link may last. The longest outlast three heartbeats. */
const LINK_FAULTS = [
  { name: "cut", longestMs: 300, begin: (proxy) => proxy.cut() },
  { name: "stall", longestMs: 2_000, begin: (proxy) => proxy.stall() },
  { name: "black hole", longestMs: 2_000, begin: (proxy) => proxy.swallow("to hub", "from hub") },
  { name: "loss one way", longestMs: 1_000, begin: (proxy) => proxy.swallow("to hub") },
  { name: "loss the other way", longestMs: 1_000, begin: (proxy) => proxy.swallow("from hub") },
];

function killing(name, target, { crash, restart }) {
  return { name: `kill ${name}`, target, longestMs: 300, begin: crash, end: restart };
}

/** A fault lasts until `recovered` says so, or else the next might hit a link that is down anyway. */
function breaking(target, recovered = () => undefined) {
  return LINK_FAULTS.map(({ name, longestMs, begin }) => ({
    name,
    target,
    longestMs,
    begin: () => begin(target.proxy),
    async end() {
      target.proxy.restore();
      await eventually(recovered);
    },
  }));
}

/** Killing a process and starting another would hide that it had died by itself. */
export function expectAlive({ child, seen }) {
  expect(child.exitCode ?? child.signalCode, seen.stderr).toBeNull();
}

export function windowFaults(window) {
  return breaking(window, () => expect(window.connection.status.state).toBe("open"));
}

export function machineFaults(machine) {
  const isLinked = () => {
    const { stderr } = machine.daemon.seen;
    expect(stderr.match(/.*(Linked to|[dD]ialling).*/g)?.at(-1), stderr).toContain("Linked to");
  };
  const daemon = {
    crash() {
      expectAlive(machine.daemon);
      return machine.crash();
    },
    restart() {
      machine.daemon = machine.start(["daemon"]);
      return eventually(isLinked);
    },
  };
  return [killing("a daemon", machine, daemon), ...breaking(machine, isLinked)];
}

export function hubFaults(hub) {
  /** A hub that can't reach a service as it starts says so and exits. This does what a service manager would. */
  async function restart() {
    const ended = await Promise.race([hub.restart().then(() => undefined), hub.running.exited]);
    if (!ended) return;
    expect(ended.stderr).toMatch(/Could not connect to|can't reach its database/);
    await restart();
  }
  function crash() {
    expectAlive(hub.running);
    return hub.crash();
  }
  return [killing("a hub", hub, { crash, restart })];
}

/** `service.proxy` stands between it and the hubs. */
export function serviceFaults(name, service) {
  return [killing(name, service, service), ...breaking(service)];
}
