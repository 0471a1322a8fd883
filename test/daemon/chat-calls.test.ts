import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { stopAll } from "../../src/client/hand-back.ts";
import { lendModel, openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

test("Stop holds back everyone's queued messages and one that is arriving, and gives each person only their own", async () => {
  const { hub, machine, model } = await startFleet();
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);
  model.holdAfter("half");
  const turn = await chat.send("go");
  await chat.sees("half");
  await expect.poll(() => chat.call("chats.share", { access: "drive" })).toBeDefined();
  const guest = await openChat(
    await hub.connect(await hub.addUser("dev", "--allow", "run")),
    machine,
    chat.session,
  );
  await guest.send("!touch theirs");
  await chat.send("!touch mine");
  await expect.poll(() => chat.transcript().queue).toHaveLength(2);

  machine.write({ "note.txt": "text" });
  const late = { id: "late", text: "read @note.txt" };
  const sending = chat.send(late.text, { id: late.id, typed: true }).catch(() => undefined);
  const back = await stopAll(connection, chat.session, turn, [...chat.transcript().queue, late]);
  await sending;
  expect(back.map(({ text }) => text)).toEqual(["!touch mine", late.text]);
  await chat.send("!true");
  await chat.has(2, "done");
  expect(chat.items("tool").map(({ input }) => input.command)).toEqual(["true"]);
  expect(["mine", "theirs"].filter((name) => existsSync(join(machine.work, name)))).toEqual([]);
  expect(chat.items("message")[1].withdrawn.message).toBe("ops stopped the turn before it.");
});

test("a first direct chat is shared by one person's windows, unless it has been deleted", async () => {
  const { hub, machine } = await startFleet();
  const [ops, dev] = [await hub.connect(), await hub.connect(await hub.addUser("dev", "--allow", "run"))];
  async function open(connection) {
    const session = mintSessionId(machine.id);
    return (
      (await connection.call("session.create", { session, kind: "direct", first: true })).instead ?? session
    );
  }
  const session = await open(ops);
  expect(await open(ops)).toBe(session);
  expect(await open(dev)).not.toBe(session);
  await ops.call("session.delete", { session });
  expect(await open(ops)).not.toBe(session);
});

test("a chat's credits are the ledger's, with a call that was stopped and one that broke off", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model, { args: ["--agent", "--prices", "2/0.5/10"] });
  const connection = await hub.connect();
  const chat = await openChat(connection, await startMachine(hub, "alpha"));
  const reply = model.holdAfter("half of a long reply");
  const turn = await chat.send("go");
  await chat.sees("half of a long reply");
  await chat.call("session.cancel", { turn });
  await reply.hungUp();
  const broken = model.holdAfter("another half");
  model.reply("Whole.");
  await chat.send("again");
  await broken.breakOff();
  const turns = await chat.has(2, "done");

  const costs = async () =>
    (await hub.query("SELECT cost FROM ledger ORDER BY id")).map(({ cost }) => Number(cost));
  await expect.poll(async () => (await costs())[0]).toBe(turns[0].usage.cost);
  const [stopped, failed, whole] = await costs();
  expect(Math.min(stopped, failed)).toBeGreaterThan(0);
  expect(chat.transcript().usage.cost).toBe(stopped + failed + whole);
});
