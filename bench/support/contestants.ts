import { once } from "node:events";
import { resolve } from "node:path";
import { WebSocket } from "ws";
import { deferred } from "../../src/base/async.ts";
import { startFarhand } from "./farhand.ts";

/*
 * A contestant's `newChat()` gives a function that takes one turn, and tells `onToken` of each piece of the reply.
 * `shell(command)` names its tool for a command, `work` is where that runs, and `pid` is the process that runs the agent.
 */

export async function farhandContestant(stage, model) {
  const farhand = await startFarhand(stage, model);
  return {
    name: "Farhand",
    pid: farhand.machine.pid,
    work: farhand.machine.work,
    shell: (command) => ["execute_command", { command }],
    newChat: async () => (await farhand.follow(await farhand.newChat())).takeTurn,
    oneShot: () => farhand.machine.run("ask", "alpha", "ping"),
    close: farhand.close,
  };
}

export async function relayContestant({ start }, model) {
  const program = [process.execPath, resolve("bench/support/relay.js")];
  const [url] = await start(program, { env: {} }, /ws:\S+/);
  await start([...program, url, model.url], { env: {} }, /ready/);
  const socket = new WebSocket(url);
  await once(socket, "open");
  return {
    name: "bare relay",
    newChat: () => (onToken) => {
      const done = deferred();
      socket.removeAllListeners("message").on("message", (frame) => {
        const token = JSON.parse(frame);
        if (token === null) done.resolve();
        else if (token) onToken(token);
      });
      socket.send("ping");
      return done.promise;
    },
    close: () => socket.close(),
  };
}
