import { expect, test } from "vitest";
import { startCluster } from "./support/cluster.ts";
import { becomes, openChat, startMachine } from "./support/fleet.ts";
import { startScriptedModel } from "./support/scripted-model.ts";

/** A machine on the first hub and a window on the second. */
async function acrossHubs(context, options = {}) {
  const [cluster, model] = await Promise.all([startCluster(context, options), startScriptedModel()]);
  const [near, far] = cluster.hubs;
  const machine = await startMachine(cluster, "alpha", { model, url: near.url });
  return { cluster, near, far, model, machine, window: await cluster.connect(cluster.key, far.url) };
}

test("a window on one hub chats with a machine on another, in values over NATS's payload limit", async (context) => {
  const { machine, model, window } = await acrossHubs(context);
  const chat = await openChat(window, machine);
  // Each of these takes six bytes in JSON.
  const long = `${"\u0001".repeat(400_000)} é`;
  model.reply("heard");
  await chat.send(long);
  await chat.has(1, "done");
  expect(chat.items("message")[0].text === long).toBe(true);
  expect(chat.items("text")).toMatchObject([{ text: "heard" }]);

  await machine.crash();
  await becomes(window, machine, false);
  await expect(chat.send("anyone?")).rejects.toMatchObject({ kind: "offline", message: "alpha is offline." });
});
