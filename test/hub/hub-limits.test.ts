import { expect, test } from "vitest";
import { ROUTES } from "../../src/protocol/http.ts";
import { linkBareMachine } from "../support/bare-machine.ts";
import { startHub } from "../support/fleet.ts";
import { handshake } from "../support/handshake.ts";

const refusal = (words) =>
  expect.objectContaining({ kind: "rate_limited", message: expect.stringContaining(words) });
const times = (count, work) => Array.from({ length: count }, work);
const failuresOf = async (calls) => (await Promise.allSettled(calls)).flatMap(({ reason }) => reason ?? []);

test("one person's sockets are limited, and so are the hub's, until one closes", async () => {
  const hub = await startHub({ args: ["--max-sockets", "258"] });
  const [other, machine] = [await hub.addUser("dev"), await hub.enrol()];
  const windows = await Promise.all(times(256, () => hub.connect()));
  const { key } = await hub.api("keys.create", { kind: "api" });
  await expect(hub.connect(key)).rejects.toEqual(refusal("You have 256 connections"));

  await Promise.all(times(2, () => hub.connect(other)));
  await expect(linkBareMachine(hub, machine)).rejects.toEqual(refusal("--max-sockets"));
  expect(await handshake(hub, ROUTES.clientSocket, { authorization: `Bearer ${other}` })).toBe(429);
  windows[0].close();
  await expect.poll(async () => (await linkBareMachine(hub, machine)).peer.isOpen).toBe(true);
});

test("requests and calls past the rate are refused, for that caller only and for a moment only", async () => {
  const hub = await startHub({ args: ["--max-rate", "1", "--trust-proxy", "127.0.0.0/8"] });
  const other = await hub.addUser("dev");
  const window = await hub.connect();
  expect(await failuresOf(times(60, () => hub.api("machines.list")))).toContainEqual(
    refusal("1 requests a second"),
  );
  const refused = await failuresOf(times(1_000, () => window.call("machines.list", {})));
  expect(refused).toContainEqual(refusal("10 calls a second"));
  expect(refused.length).toBeLessThanOrEqual(900);
  expect(await hub.api("machines.list", {}, other)).toEqual([]);
  await expect.poll(() => window.call("machines.list", {})).toEqual([]);

  const statusFrom = async (address, route = "api/v1/sign-in") =>
    (await hub.request(route, { as: null, headers: { "x-forwarded-for": address } })).status;
  expect(await Promise.all(times(60, () => statusFrom("192.0.2.1")))).toContain(429);
  expect([await statusFrom("192.0.2.2"), await statusFrom("192.0.2.1", "readyz")]).toEqual([200, 200]);
});

test("the calls that wait on one socket are limited in number and in size", async () => {
  const hub = await startHub();
  const machine = await linkBareMachine(hub);
  const [many, large] = [await hub.connect(), await hub.connect()];
  const ask = (window, more) =>
    window.call("machine.status", { machine: machine.id, ...more }).catch((error) => error);
  const waiting = times(4_096, () => ask(many));
  expect(await ask(many)).toEqual(refusal("4096 calls waiting"));

  const padding = "x".repeat(4_000_000);
  for (let sent = 1; sent <= 16; sent++) {
    void ask(large, { padding });
    await expect.poll(() => machine.unanswered.length, { interval: 10 }).toBe(4_096 + sent);
  }
  expect(await ask(large, { padding })).toEqual(refusal("64 MiB of calls"));

  machine.peer.close();
  expect(await waiting[0]).toMatchObject({ kind: "lost" });
  await expect.poll(() => ask(many)).toMatchObject({ kind: "offline" });
});
