import { once } from "node:events";
import { beforeEach, expect, test } from "vitest";
import { dialHub } from "../../src/platform/network/dial.ts";
import { PROTOCOL } from "../../src/protocol/frames.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { openChat, startHub, startMachine } from "../support/fleet.ts";
import { framesFor } from "../support/hub-frames.ts";
import { useProcesses } from "../support/in-process.ts";

// It is the hub's process that must survive.
beforeEach(() => useProcesses("hub"));

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const FRAMES = Number(process.env.FUZZ_FRAMES ?? 2_000);

const HELLO = { type: "hello", protocol: PROTOCOL.current, capabilities: [] };
const OPEN = { type: "call", id: 0, method: "link.open", params: { os: "", arch: "", version: "" } };

/** A raw socket that answers each call with the next of `answers`, and dials again when the hub hangs up on it. */
function rawPeer(url, key, opening, answers) {
  const heard = { result: 0, failure: 0, bye: 0, call: 0 };
  let socket;
  let settle;
  async function dial() {
    const { socket: fresh } = await dialHub(url, key, new AbortController().signal);
    fresh.on("message", (data, isBinary) => {
      if (isBinary) return;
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
  const { frames, answers } = framesFor(id, user.id, { seed: SEED, count: FRAMES });
  const peers = {
    window: rawPeer(new URL(ROUTES.clientSocket, hub.url), key, [HELLO], answers),
    machine: rawPeer(new URL(ROUTES.machineLink, hub.url), credential, [HELLO, OPEN], answers),
  };
  for (const { from, frame } of frames) await peers[from].send(frame);

  await bystander.send("!echo still-here");
  await bystander.has(1, "done");
  expect(bystander.items("done")).toMatchObject([{ status: "ok" }]);
  // Which of its chats are left depends on how the answers fell, but deleted ones keep their rows.
  expect(await hub.query(`SELECT id FROM chats WHERE machine_id = '${id}'`)).not.toEqual([]);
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
