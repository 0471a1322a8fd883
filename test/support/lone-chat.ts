import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { connectLocally, dialLocally } from "./bare-socket.ts";
import { openChat } from "./fleet.ts";
import { newHost } from "./host.ts";
import { startScriptedModel } from "./scripted-model.ts";

/** A chat on a machine that has a model of its own and no hub. Given a `url`, that model is not the scripted one. */
export async function startLoneChat({
  type = "openai-compatible",
  id = "scripted",
  url = undefined,
  provider = {},
  env = {},
} = {}) {
  const [machine, model] = [newHost(env), await startScriptedModel()];
  const own = { type, base_url: url ?? model.url, ...provider };
  machine.configure({
    model: `own/${id}`,
    providers: { own },
    mode: "auto",
    sandbox: "off",
    remote: { roots: [machine.work], max_mode: "auto" },
  });
  async function start() {
    const daemon = machine.startDaemon();
    await expect
      .poll(() => dialLocally(machine, new AbortController().signal).then((socket) => socket.terminate()), {
        interval: 10,
      })
      .toBeUndefined();
    return daemon;
  }
  const daemon = await start();
  const identity = JSON.parse(readFileSync(join(machine.farhandHome, "state/machine.json"), "utf8"));
  const connection = await connectLocally(machine);
  const chat = await openChat(connection, identity);
  return {
    machine,
    model,
    chat,
    async restart() {
      await daemon.kill("SIGKILL").then(start);
      await expect.poll(() => connection.call("machine.status", { machine: identity.id })).toBeDefined();
    },
    /** One of the model's requests, in JSON. */
    sent: (at = -1) => JSON.stringify(model.requests.at(at).body),
    /** Gives the turn's status. */
    async say(text) {
      const turns = chat.items("done").length;
      await chat.send(text, { typed: true });
      return (await chat.has(turns + 1, "done")).at(-1).status;
    },
  };
}
