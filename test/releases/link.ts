import { once } from "node:events";
import { expect, onTestFinished, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";

/* A recording is a list of frames, each with `from`: "hub" or "machine". Nothing here uses today's protocol code. */

const LINK = "api/v1/link";

async function listen(onLink) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, path: `/${LINK}` }).on(
    "connection",
    onLink,
  );
  await once(server, "listening");
  onTestFinished(() => server.close());
  return `http://127.0.0.1:${server.address().port}/`;
}

async function dial(hub, authorization) {
  const socket = new WebSocket(new URL(LINK, hub.url), { headers: { authorization } });
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  return socket;
}

/** Stands in for a hub, passes a link on to it, and records that. */
export async function tapLink(hub) {
  const frames = [];
  const pass = (from, source, sink) =>
    source.on("message", (data) => {
      frames.push({ from, ...JSON.parse(data) });
      sink.send(String(data));
    });
  const url = await listen(async (machine, { headers }) => {
    machine.pause();
    const onward = await dial(hub, headers.authorization);
    pass("machine", machine, onward);
    pass("hub", onward, machine);
    machine.resume();
  });
  const isAnswered = (call) => answerTo(call, sentBy(call.from === "hub" ? "machine" : "hub", frames));
  /** Waits until this method has been called, and no call is open. */
  const hasAnswered = (method) =>
    vi.waitUntil(() => {
      const calls = frames.filter(({ type }) => type === "call");
      return calls.some((call) => call.method === method) && calls.every(isAnswered);
    }, 20_000);
  return { url, frames, hasAnswered };
}

const sentBy = (side, recording) => recording.flatMap(({ from, ...frame }) => (from === side ? [frame] : []));
const answerTo = (call, frames) => frames.find(({ id, method }) => id === call.id && !method);

/** The kinds of a value's parts. Today's side may add to them, and must keep those that the other has known. */
function shapeOf(value) {
  if (Array.isArray(value)) return expect.arrayContaining(value.map((one) => containing(one)));
  if (value === null || typeof value !== "object")
    return value === null ? null : expect.any(value.constructor);
  return containing(value);
}

function containing(value) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return shapeOf(value);
  const fields = Object.entries(value).map(([key, part]) => [key, key === "type" ? part : shapeOf(part)]);
  return expect.objectContaining(Object.fromEntries(fields));
}

/** Plays one side: it answers each call as that side did, and as it would a method that it never had. */
function play(side, recording, socket, onAnswered = () => undefined) {
  const [own, others] = [sentBy(side, recording), sentBy(side === "hub" ? "machine" : "hub", recording)];
  const [hello] = own;
  const heard = [];
  const send = (frame) => socket.send(JSON.stringify(frame));
  socket.on("message", (data) => {
    const frame = JSON.parse(data);
    heard.push(frame);
    if (frame.type === "hello" && side === "hub") send(hello);
    if (frame.type === "ping") send({ type: "pong" });
    if (frame.type !== "call") return;
    const alike = others.filter(({ method }) => method === frame.method);
    const call =
      alike.find(({ params }) => JSON.stringify(params) === JSON.stringify(frame.params)) ?? alike[0];
    const unsupported = { type: "failure", error: { kind: "unsupported", message: "No such method." } };
    send({ ...((call && answerTo(call, own)) ?? unsupported), id: frame.id });
    onAnswered(frame);
  });
  if (side === "machine") send(hello);
  return {
    send,
    calls: own.filter(({ type }) => type === "call"),
    notices: own.filter(({ type }) => type === "notice"),

    /** Makes a recorded call, and checks that the answer has all that the recorded one had. */
    async call(call) {
      send(call);
      await expect.poll(() => answerTo(call, heard), { interval: 10 }).toBeDefined();
      expect(answerTo(call, heard), call.method).toEqual(shapeOf(answerTo(call, others)));
    },

    /** Checks that today's side has greeted, called and told of events as the recorded one did. */
    async heardAll() {
      const events = (frames) =>
        frames.flatMap(({ name, params }) => (name === "session.events" ? params.events : []));
      await expect.poll(() => events(heard)).toEqual(shapeOf(events(others)));
      const { oldest, protocol } = heard.find(({ type }) => type === "hello");
      expect(oldest ?? protocol).toBeLessThanOrEqual(hello.protocol);
      for (const { type, method, params, caller } of others.filter(({ type }) => type === "call")) {
        const made = () => heard.filter((frame) => frame.method === method);
        await expect.poll(made).toContainEqual(shapeOf({ type, params, ...(caller && { caller }) }));
      }
    },
  };
}

/** A released daemon, linked to today's hub. It tells of each thing that it did once it has been asked for it. */
export async function playMachine(recording, hub, credential) {
  const socket = await dial(hub, `Bearer ${credential}`);
  const asked = recording.findIndex(({ method }) => method === "session.send");
  const noticesIn = (frames) => sentBy("machine", frames).filter(({ type }) => type === "notice");
  const player = play("machine", recording, socket, ({ method }) => {
    if (method === "session.create") noticesIn(recording.slice(0, asked)).forEach(player.send);
    if (method === "session.send") noticesIn(recording.slice(asked)).forEach(player.send);
  });
  for (const call of player.calls) await player.call(call);
  return player;
}

/** What today's hub first says to the greeting of a released daemon. */
export async function greetAsMachine(recording, hub, credential) {
  const socket = await dial(hub, `Bearer ${credential}`);
  socket.send(JSON.stringify(sentBy("machine", recording)[0]));
  return JSON.parse((await once(socket, "message"))[0]);
}

/** A released hub. `player` is there once today's daemon has dialled it. */
export async function playHub(recording) {
  const hub = { player: undefined };
  hub.url = await listen((socket) => {
    hub.player = play("hub", recording, socket);
  });
  return hub;
}
