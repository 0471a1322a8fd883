import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Connection } from "../../src/client/connection.ts";
import { dialDaemon } from "../../src/platform/network/dial.ts";
import { PROTOCOL } from "../../src/protocol/frames.ts";

export const dialLocally = (machine, signal) =>
  dialDaemon(join(machine.farhandHome, "state/daemon.sock"), signal);

/** A window on a machine's own socket, as the terminal chat has. */
export async function connectLocally(machine) {
  const connection = await Connection.open({ dial: (signal) => dialLocally(machine, signal) });
  onTestFinished(() => connection.close());
  return connection;
}

/** Says hello, sends these frames as they are, and gives the answer: a pong if they were borne, or how the socket ended. */
export async function sendBare(dial, frames) {
  const { socket } = await dial(new AbortController().signal);
  const answered = new Promise((resolve) =>
    socket.on("message", (data, isBinary) => {
      if (isBinary) return;
      const frame = JSON.parse(data);
      if (frame.type === "pong" || frame.type === "bye") resolve(frame);
    }),
  );
  const hello = JSON.stringify({ type: "hello", protocol: PROTOCOL.current, capabilities: [] });
  for (const frame of [hello, ...frames, JSON.stringify({ type: "ping" })]) socket.send(frame);
  const closed = new Promise((resolve) => socket.once("close", (code) => resolve({ type: "close", code })));
  return Promise.race([answered, closed]).finally(() => socket.terminate());
}
