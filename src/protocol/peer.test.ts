import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "./limits.ts";
import { Peer } from "./peer.ts";

const HELLO = { type: "hello", protocol: 1, capabilities: [] };

/** An accepting peer, and the bare socket at its other end. */
async function accept(options = {}) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, maxPayload: LIMITS.frameBytes });
  await once(server, "listening");
  const socket = new WebSocket(`ws://127.0.0.1:${server.address().port}`, { maxPayload: LIMITS.frameBytes });
  const [[accepted]] = await Promise.all([once(server, "connection"), once(socket, "open")]);
  onTestFinished(() => {
    socket.terminate();
    server.close();
  });
  const frames = [];
  socket.on("message", (data) => frames.push(JSON.parse(data)));
  const peer = new Peer(accepted, { role: "acceptor", onCall: ({ params }) => params, ...options });
  return { peer, socket, frames, send: (frame) => socket.send(JSON.stringify(frame)) };
}

test("a value larger than a frame arrives whole", async () => {
  const { socket } = await accept();
  const value = '"\\\u0001€🌍'.repeat(150_000);
  expect(await new Peer(socket, { role: "dialler" }).forward("echo", value)).toBe(value);
});

test("a failure keeps its kind, and a call that is cut off is lost rather than offline", async () => {
  const { socket } = await accept({
    onCall({ method }, peer) {
      if (method === "refuse") throw new FarhandError("denied", "No.");
      peer.close();
    },
  });
  const dialler = new Peer(socket, { role: "dialler" });
  await expect(dialler.forward("refuse", {})).rejects.toMatchObject({ kind: "denied", message: "No." });
  await expect(dialler.forward("hang up", {})).rejects.toMatchObject({ kind: "lost" });
  await expect(dialler.forward("too late", {})).rejects.toMatchObject({ kind: "offline" });
});

test("a newer peer's fields, frames and capabilities are ignored", async () => {
  const { send, frames } = await accept();
  send({ ...HELLO, protocol: 7, oldest: 1, capabilities: ["telepathy"], mood: "new" });
  send({ type: "hologram" });
  send({ type: "call", id: 1, method: "echo", params: "hi", priority: 9 });
  await expect
    .poll(() => frames)
    .toMatchObject([
      { type: "hello", capabilities: ["deltas"] },
      { id: 1, value: "hi" },
    ]);
});

test.for([
  ["no protocol in common", JSON.stringify({ ...HELLO, protocol: 7, oldest: 6 }), "unsupported"],
  ["a call before the hello", JSON.stringify({ type: "call", id: 1, method: "echo", params: 1 }), "invalid"],
  ["text that is not JSON", "{", "invalid"],
])("%s ends the connection with the reason", async ([, text, kind]) => {
  const { socket, frames } = await accept();
  socket.send(text);
  await once(socket, "close");
  expect(frames).toMatchObject([{ type: "bye", error: { kind } }]);
});

test("a reader that has frozen is dropped", async () => {
  const { peer, socket, send } = await accept();
  send(HELLO);
  await peer.greeted;
  socket.pause();
  for (let sent = 0; sent < 1_000 && peer.isOpen; sent++)
    peer.notify("chats.changed", { session: "x".repeat(80_000) });
  expect(peer.isOpen).toBe(false);
  expect((await peer.closed).message).toMatch(/stopped reading/);
});

test("a burst of large answers waits for a slow reader, up to a limit", async () => {
  let answered = 0;
  const { peer, socket, send } = await accept({ onCall: () => `${answered++}`.padEnd(1_000_000) });
  send(HELLO);
  socket.pause();
  const ask = (count) => {
    for (let id = 0; id < count; id++) send({ type: "call", id, method: "read", params: {} });
  };
  ask(40);
  await expect.poll(() => answered).toBe(40);
  peer.notify("chats.changed", { session: "x" });
  expect(peer.isOpen).toBe(true);
  ask(60);
  expect((await peer.closed).message).toMatch(/stopped reading/);
});
