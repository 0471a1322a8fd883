import { existsSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { DAY, HOUR, startClock } from "../support/clock.ts";
import { becomes, openChat, startFleet } from "../support/fleet.ts";
import { writeFiles } from "../support/scratch.ts";
import { execIn } from "../support/streams.ts";

/** A machine whose first sweep is over, so that the next comes in an hour. Each rule holds until the sweep after its end. */
async function startSweptMachine(config = {}) {
  const clock = startClock();
  const { hub, machine } = await startFleet({ config });
  const state = join(machine.farhandHome, "state");
  const ancient = join(state, "undone/ancient");
  await machine.daemon.kill("SIGTERM");
  writeFiles(state, { "undone/ancient": "" });
  utimesSync(ancient, 0, 0);
  await machine.restart();
  await expect.poll(() => existsSync(ancient)).toBe(false);
  const client = await hub.connect();
  await becomes(client, machine, true);
  return { clock, machine, client, state };
}

/** A chat that has run this command. */
async function run(client, machine, command) {
  const chat = await openChat(client, machine);
  await chat.send(`!${command}`);
  await chat.has(1, "done");
  return chat;
}

test("a command that is sent again gives its first result for seven days, and never runs twice", async () => {
  const { clock, machine, client } = await startSweptMachine();
  const session = mintSessionId(machine.id);
  const send = () => execIn(client, session, "echo ran | tee -a runs");
  const result = { stdout: "ran\n", exit_code: 0 };
  expect(await send()).toMatchObject(result);

  await clock.leap(7 * DAY);
  expect(await send()).toMatchObject(result);
  await clock.advance(HOUR);
  await expect(send()).rejects.toMatchObject({ kind: "not_found" });
  expect(readFileSync(join(machine.work, "runs"), "utf8")).toBe("ran\n");
});

test("a message that is sent again is known by its id for seven days", async () => {
  const { clock, machine, client } = await startSweptMachine();
  const chat = await openChat(client, machine);
  const send = () => chat.call("session.send", { id: "once", text: "!true" });
  const first = await send();
  await chat.has(1, "done");

  await clock.leap(7 * DAY);
  expect(await send()).toEqual(first);
  await clock.advance(HOUR);
  expect((await send()).seq).toBeGreaterThan(first.seq);
});

test("the whole output of a long command is kept for 30 days", async () => {
  const { clock, machine, client, state } = await startSweptMachine();
  const { session } = await run(client, machine, "seq 5000");
  const outputs = () => readdirSync(join(state, "files", session)).filter((name) => name.endsWith(".log"));

  await clock.leap(30 * DAY - HOUR);
  expect(outputs()).toHaveLength(1);
  await clock.advance(2 * HOUR);
  expect(outputs()).toEqual([]);
});

test("a change can be undone for 30 days", async () => {
  const { clock, machine, client } = await startSweptMachine();
  const [early, late] = [await run(client, machine, "touch early"), await run(client, machine, "touch late")];
  async function undo(chat) {
    await chat.send("/undo", { typed: true });
    await chat.has(2, "done");
  }

  await clock.leap(30 * DAY - HOUR);
  await undo(early);
  await clock.advance(2 * HOUR);
  await undo(late);
  expect(late.items("report")).toMatchObject([{ text: "There is nothing to undo." }]);
  expect(readdirSync(machine.work)).toEqual(["late"]);
});

test("retention.transcripts counts its days from a chat's last message", async () => {
  const { clock, machine, client } = await startSweptMachine({ retention: { transcripts: 2 } });
  const chat = await run(client, machine, "true");
  const read = () => chat.call("session.subscribe", { after: 0 });
  await clock.leap(DAY);
  await chat.send("!true");
  await chat.has(2, "done");

  await clock.leap(2 * DAY);
  await expect(read()).resolves.toBeDefined();
  await clock.advance(HOUR);
  await expect(read()).rejects.toMatchObject({ kind: "not_found" });
  await expect.poll(() => client.call("chats.list", {})).toEqual([]);
});
