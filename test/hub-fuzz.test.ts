import { once } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import { dialHub } from "../src/platform/dial.ts";
import { HUB_METHODS, LINK_METHODS, MACHINE_METHODS, NOTICES } from "../src/protocol/api.ts";
import { ROUTES } from "../src/protocol/http.ts";
import { LOCAL_PERSON, mintSessionId } from "../src/protocol/ids.ts";
import { LIMITS } from "../src/protocol/limits.ts";
import { openChat, startHub, startMachine } from "./support/fleet.ts";

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const FRAMES = Number(process.env.FUZZ_FRAMES ?? 2_000);

const METHODS = { ...HUB_METHODS, ...MACHINE_METHODS, ...LINK_METHODS };
const HELLO = { type: "hello", protocol: 1, capabilities: ["deltas"] };
const OPEN = { type: "call", id: 0, method: "link.open", params: { os: "", arch: "", version: "" } };

const junk = fc.jsonValue({ maxDepth: 2, stringUnit: "binary" });
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom(
    "",
    "\0",
    "a\0b",
    "\ud800",
    "%_!",
    "__proto__",
    "constructor",
    "a b.*.>",
    "é".repeat(9_000),
  ),
);
const number = fc.oneof(
  { weight: 6, arbitrary: fc.nat(4) },
  fc.constantFrom(-1, 0.5, 2 ** 31, 2 ** 53 - 1, 1e308),
);
const mostly = (arbitrary) => fc.oneof({ weight: 24, arbitrary }, junk);
const shaped = (fields) =>
  fc.record(Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, mostly(value)])));
const few = (arbitrary) => fc.array(arbitrary, { maxLength: 3 });

/** Frames that are mostly right, and name real things, so that they get past the parser and reach the database. */
function framesFor(machine, user) {
  const session = fc.nat(30).map((digits) => mintSessionId(machine, String(digits)));
  const author = fc.record({ id: fc.constantFrom(user, LOCAL_PERSON, "\0"), name: text });
  const start = fc.record({
    type: fc.constant("session"),
    seq: fc.constant(1),
    at: number,
    kind: fc.constantFrom("direct", "agent"),
    directory: text,
    mode: fc.constant("auto"),
    author,
  });
  const type = fc.constantFrom("title", "text", "message", "turn", "done", "delta", "novel");
  const event = shaped({
    type,
    seq: fc.integer({ min: 1, max: 4 }),
    at: number,
    title: text,
    text,
    item: text,
    id: text,
  });
  const events = fc.tuple(start, few(event)).map(([first, rest]) => [first, ...rest]);
  const span = { session, after: fc.oneof(fc.constant(0), number), through: number, events };
  const audience = fc.record({ approvers: fc.boolean(), sharer: text });
  const known = {
    ...span,
    machine: fc.constant(machine),
    seq: number,
    access: fc.constantFrom("watch", "drive", null),
    kind: fc.constant("direct"),
    labels: fc.dictionary(text, text, { maxKeys: 2 }),
    digests: few(fc.constant("0".repeat(64))),
  };
  const paramsOf = (name, { shape }) =>
    shaped({
      ...Object.fromEntries(Object.keys(shape).map((field) => [field, known[field] ?? text])),
      ...(name === "audit.extend" && { after: shaped({ entries: number, hash: text }) }),
    });
  const frame = (type, fields) => fc.record({ type: fc.constant(type), ...fields }).map(JSON.stringify);
  const callsTo = (table) =>
    fc.oneof(
      ...Object.entries(table)
        // It would end the credential that the rest are sent with.
        .filter(([name]) => name !== "machines.remove")
        .map(([name, { params }]) =>
          frame("call", { id: fc.nat(), method: fc.constant(name), params: paramsOf(name, params) }),
        ),
    );
  const noticeOf = (name) =>
    frame("notice", { name: fc.constant(name), params: paramsOf(name, NOTICES[name]) });
  const nested = `${"[".repeat(20_000)}${"]".repeat(20_000)}`;
  const malformed = fc.oneof(
    text,
    junk.map(JSON.stringify),
    fc.uint8Array(),
    callsTo(METHODS).map((whole) => whole.slice(0, whole.length / 2)),
    frame("call", { id: junk, method: text, params: junk, caller: junk }),
    frame("part", { text, last: fc.boolean() }),
    frame("hello", { protocol: number, capabilities: junk }),
    frame("result", { id: number, value: junk }),
    frame("bye", { error: junk }),
    fc
      .oneof(callsTo(METHODS), noticeOf("session.events"))
      .map((whole) => whole.replace(/"(at|machine)":/, `"deep":${nested},$&`)),
    fc.constant("x".repeat(LIMITS.frameBytes + 1)),
  );
  const answer = fc.oneof(
    junk,
    fc.constant([]),
    shaped({ ...span, more: fc.boolean() }),
    few(shaped({ session, seq: number, deleted: fc.boolean(), audience })),
    few(shaped({ session, card: text, kind: text, person: fc.constant(user), approvers: fc.boolean() })),
  );
  const sent = (from, weight, arbitrary) => ({
    weight,
    arbitrary: fc.record({ from: fc.constant(from), frame: arbitrary }),
  });
  return {
    answers: fc.sample(answer, { seed: SEED, numRuns: 1_000 }),
    frames: fc.sample(
      fc.oneof(
        sent("window", 6, callsTo(HUB_METHODS)),
        sent("window", 6, callsTo(MACHINE_METHODS)),
        sent("window", 2, malformed),
        sent("machine", 6, noticeOf("session.events")),
        sent("machine", 2, fc.oneof(...Object.keys(NOTICES).map(noticeOf), callsTo(LINK_METHODS))),
        sent("machine", 1, malformed),
      ),
      { seed: SEED, numRuns: FRAMES },
    ),
  };
}

/** A raw socket that answers each call with the next of `answers`, and dials again when the hub hangs up on it. */
function rawPeer(url, key, opening, answers) {
  const heard = { result: 0, failure: 0, bye: 0, call: 0 };
  let socket;
  let settle;
  async function dial() {
    const fresh = await dialHub(url, key, new AbortController().signal);
    fresh.on("message", (data) => {
      const { type, id } = JSON.parse(data);
      heard[type]++;
      if (type === "pong") settle();
      if (type === "call")
        fresh.send(JSON.stringify({ type: "result", id, value: answers[heard.call % answers.length] }));
    });
    fresh.on("close", () => settle());
    for (const frame of opening) fresh.send(JSON.stringify(frame));
    return fresh;
  }
  return {
    heard,
    /** Resolves once the hub has read the frame. */
    async send(frame) {
      if (socket?.readyState === socket?.CLOSING) await (socket && once(socket, "close"));
      if (!socket || socket.readyState !== socket.OPEN) socket = await dial();
      await new Promise((resolve) => {
        settle = resolve;
        for (const data of [frame, '{"type":"ping"}']) socket.send(data);
      });
    },
  };
}

test(`random frames from a window and a machine harm neither the hub nor anyone else (seed ${SEED})`, async () => {
  const hub = await startHub();
  const bystander = await openChat(await hub.connect(), await startMachine(hub, "alpha"));
  const key = await hub.addUser("dev", "--allow", "run,terminal");
  const [{ id, credential }, { user }] = [await hub.enrol(key), await hub.api("session.get", {}, key)];
  const { frames, answers } = framesFor(id, user.id);
  const peers = {
    window: rawPeer(new URL(ROUTES.windowSocket, hub.url), key, [HELLO], answers),
    machine: rawPeer(new URL(ROUTES.machineLink, hub.url), credential, [HELLO, OPEN], answers),
  };
  for (const { from, frame } of frames) await peers[from].send(frame);

  await bystander.send("!echo still-here");
  await bystander.has(1, "done");
  expect(bystander.items("done")).toMatchObject([{ status: "ok" }]);
  expect(await hub.api("chats.list", {}, key)).not.toEqual([]);
  expect(
    Math.min(
      peers.window.heard.result,
      peers.window.heard.failure,
      peers.machine.heard.call,
      peers.machine.heard.bye,
    ),
  ).toBeGreaterThan(20);
  // A hub that had died could not say that it stopped.
  const { stderr } = await hub.running.kill("SIGTERM");
  expect(stderr.match(/Stopped\.$/gm)).toHaveLength(hub.hubs?.length ?? 1);
  expect(stderr.split("\n").filter((line) => line.includes(" error hub: "))).toEqual([]);
});
