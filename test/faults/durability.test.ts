import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deliver } from "../../src/client/connection.ts";
import {
  becomes,
  lendModel,
  openChat,
  startAsk,
  startFleet,
  startHub,
  startMachine,
  UNRESTRICTED,
} from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { needSandbox } from "../support/programs.ts";
import { startProxy } from "../support/proxy.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const texts = (items) => items.map(({ text }) => text);
const read = (machine, name) => readFileSync(join(machine.work, name), "utf8");

async function fleetBehindProxy(env = {}) {
  const [hub, model] = await Promise.all([startHub({ env }), startScriptedModel()]);
  const proxy = await startProxy(hub);
  return { hub, model, proxy, machine: await startMachine(hub, "alpha", { model, env, url: proxy.url }) };
}

test.for(["before", "after"])("a reply that ends %s a killed hub is back arrives once", async (when) => {
  useProcesses("hub");
  const { hub, machine, model } = await startFleet();
  const reply = model.holdAfter("first, ");
  const turn = startAsk(machine, "alpha", "go");
  await turn.sees("first, ");
  await hub.crash();
  await reply.say("second, ");
  if (when === "before") await reply.finish("third");
  await hub.restart();
  await turn.sees("second, ");
  if (when === "after") await reply.finish("third");

  expect(await turn.done()).toMatchObject({ status: "ok", text: "first, second, third" });
  expect(turn.tokens()).toBe("first, second, third");
  expect(model.requests).toHaveLength(1);
});

test("when the killed hub carried the model, the call is made again and no tool runs twice", async () => {
  useProcesses("hub");
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model);
  const machine = await startMachine(hub, "alpha");
  model.call("execute_command", { command: "echo ran >> count" });
  model.holdAfter("lost half");
  model.reply("whole reply");
  const turn = startAsk(machine, "alpha", "go");
  await turn.sees("lost half");
  await hub.crash();
  await hub.restart();

  expect(await turn.done()).toMatchObject({ status: "ok", text: "whole reply" });
  const { item } = await turn.event("reset");
  expect(texts(turn.events().filter((event) => event.type === "token" && event.item !== item)).join("")).toBe(
    "whole reply",
  );
  expect(read(machine, "count")).toBe("ran\n");
});

test("every window shows the same transcript, also from a restarted hub while the machine is offline", async () => {
  useProcesses();
  const { hub, machine, model } = await startFleet();
  const connection = await hub.connect();
  const first = await openChat(connection, machine);
  model.step({ thinking: "hm", text: "Looking.", calls: [["execute_command", { command: "echo found" }]] });
  model.reply("Done.");
  await first.send("go");
  await first.has(1, "done");
  const second = await openChat(await hub.connect(), machine, first.session);
  await expect.poll(second.transcript).toEqual(first.transcript());

  await machine.crash();
  await becomes(connection, machine, false);
  await hub.crash();
  await hub.restart();
  const third = await openChat(await hub.connect(), machine, first.session);
  await expect.poll(third.view).toMatchObject({ state: "offline", transcript: first.transcript() });
  expect(texts(third.items("text"))).toEqual(["Looking.", "Done."]);
});

test("after kill -9 of the daemon, what was shown stays, a command goes on, and the next message learns how it ended", async () => {
  useProcesses("daemon");
  const { hub, machine, model } = await startFleet({ config: UNRESTRICTED });
  const connection = await hub.connect();
  const [working, talking] = [await openChat(connection, machine), await openChat(connection, machine)];
  const command = `echo ran >> count; echo under way; until [ -e go ]; do sleep 0.05; done; echo done; exit 7`;
  model.step({ text: "Starting.", calls: [["execute_command", { command }]] });
  await working.send("work");
  await working.sees("under way");
  model.holdAfter("half a sen");
  await talking.send("talk");
  await talking.sees("half a sen");

  await machine.crash();
  await machine.restart();
  await working.has(1, "report");
  machine.write({ go: "" });

  for (const chat of [working, talking])
    expect(await chat.has(1, "done")).toMatchObject([{ status: "interrupted" }]);
  expect(texts(talking.items("text"))).toEqual(["half a sen"]);
  expect(working.items("tool")).toMatchObject([
    { status: "error", output: "under way\ndone\n[exit code 7]" },
  ]);

  model.reply("Back.");
  await working.send("again");
  expect((await working.has(2, "done"))[1].status).toBe("ok");
  const { messages } = model.requests.at(-1).body;
  expect(messages.map(({ role }) => role)).toEqual([
    "system",
    "user",
    "assistant",
    "tool",
    "assistant",
    "user",
  ]);
  expect(messages[3]).toMatchObject({
    tool_call_id: messages[2].tool_calls[0].id,
    content: expect.stringContaining("exit code 7"),
  });
  expect(read(machine, "count")).toBe("ran\n");
});

test("Ctrl-C while the hub is down stops the turn once it is back", async () => {
  useProcesses("hub");
  const { hub, machine, model } = await startFleet();
  const reply = model.holdAfter("so far");
  const turn = startAsk(machine, "alpha", "go");
  await turn.sees("so far");
  await hub.crash();
  turn.child.kill("SIGINT");
  await hub.restart();
  await reply.hungUp();
  expect(await turn.done()).toMatchObject({ status: "cancelled" });
});

test("a daemon that is asked to stop tells its windows, and exits cleanly", async () => {
  useProcesses("daemon");
  const { machine, model } = await startFleet();
  model.holdAfter("so far");
  const turn = startAsk(machine, "alpha", "go");
  await turn.sees("so far");
  expect((await machine.daemon.kill("SIGTERM")).code).toBe(0);
  expect(await turn.done()).toMatchObject({ status: "interrupted", text: "so far" });
});

test("a message whose acknowledgement is lost runs once, also across a daemon crash", async () => {
  useProcesses("daemon");
  const { hub, machine, proxy } = await fleetBehindProxy();
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);
  const message = { session: chat.session, id: "only-once", text: "!echo ran >> count" };
  proxy.swallow("to hub");
  const delivery = deliver(connection, "session.send", message);
  await expect.poll(() => existsSync(join(machine.work, "count")) && read(machine, "count")).toBe("ran\n");
  await machine.crash();
  proxy.cut();
  proxy.restore();
  await machine.restart();

  expect(await delivery).toEqual(await connection.call("session.send", message));
  await chat.has(1, "done");
  expect(chat.items("message")).toHaveLength(1);
  expect(read(machine, "count")).toBe("ran\n");
});

test("a reply that ends while the machine's link is cut reaches the window and the mirror", async () => {
  const { hub, machine, model, proxy } = await fleetBehindProxy();
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);
  const reply = model.holdAfter("before, ");
  await chat.send("go");
  await chat.sees("before, ");
  proxy.cut();
  await reply.finish("after");
  await expect.poll(() => machine.succeed("sessions", "show", chat.session, "--json")).toContain('"done"');
  proxy.restore();

  expect(texts(await chat.has(1, "text"))).toEqual(["before, after"]);
  const mirrored = async () => (await chat.call("chats.read", { after: 0 })).events;
  await expect.poll(mirrored).toEqual((await chat.call("session.subscribe", { after: 0 })).events);
});

test("a machine whose traffic is silently dropped goes offline, and comes back by itself", async () => {
  const { hub, machine, proxy } = await fleetBehindProxy({ FARHAND_HEARTBEAT: "0.5" });
  const connection = await hub.connect();
  proxy.swallow("to hub", "from hub");
  await becomes(connection, machine, false);
  await machine.daemon.prints("stopped answering");
  proxy.restore();
  await becomes(connection, machine, true);
  await expect.poll(async () => (await machine.run("ask", "alpha", "!echo back")).stdout).toBe("back\n");
});

test("a queued message joins the running turn or outlives a crash, and Stop ends only the turn that it names", async (context) => {
  useProcesses("daemon");
  await needSandbox(context);
  const { hub, machine, model } = await startFleet();
  const chat = await openChat(await hub.connect(), machine);
  model.call("execute_command", { command: "echo waiting; until [ -e go ]; do sleep 0.02; done" });
  model.holdAfter("both seen");
  const first = await chat.send("first");
  await chat.sees("waiting");
  await chat.send("also this", { join: true });
  const second = await chat.send("second");
  machine.write({ go: "" });
  await chat.sees("both seen");
  expect(model.requests[1].body.messages.at(-1).content).toBe("also this");
  expect(texts(chat.transcript().queue)).toEqual(["second"]);

  const reply = model.holdAfter("second turn");
  await machine.crash();
  await machine.restart();
  await chat.sees("second turn");
  await chat.call("session.cancel", { turn: first });
  await reply.finish(" ends");
  expect(await chat.has(2, "done")).toMatchObject([
    { turn: first, status: "interrupted" },
    { turn: second, status: "ok" },
  ]);
});

test("a long chat is read in pages of bounded size", async () => {
  const { hub, machine } = await startFleet();
  const chat = await openChat(await hub.connect(), machine);
  for (let turn = 0; turn < 12; turn++) await chat.send("!head -c 45000 /dev/zero | tr '\\0' x");
  await chat.has(12, "done");
  for (const method of ["session.subscribe", "chats.read"]) {
    const page = () => chat.call(method, { after: 0 });
    await expect.poll(page).toHaveProperty("more", true);
    expect(JSON.stringify(await page()).length).toBeLessThan(256 * 1024);
  }
  const late = await openChat(await hub.connect(), machine, chat.session);
  await expect.poll(late.transcript).toEqual(chat.transcript());
});

test("a mirror that is ahead of a restored machine is reported and never merged", async () => {
  const { hub, machine } = await startFleet();
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);
  const [state, backup] = [join(machine.farhandHome, "state"), join(machine.home, "backup")];
  await machine.daemon.kill("SIGTERM");
  cpSync(state, backup, { recursive: true });
  await machine.restart();
  await chat.send("!echo before the restore");
  await chat.has(1, "done");
  // A client can see a turn end before the hub has copied it.
  const copied = async () => (await chat.call("chats.read", { after: 0 })).events;
  await expect.poll(copied).toContainEqual(expect.objectContaining({ type: "done" }));
  await machine.daemon.kill("SIGTERM");
  rmSync(state, { recursive: true });
  cpSync(backup, state, { recursive: true });
  await machine.restart();

  await expect.poll(() => connection.call("chats.list", {})).toMatchObject([{ diverged: true }]);
  for (const _twice of [1, 2])
    await machine.succeed("ask", "alpha", "!echo after it", "--session", chat.session);
  const mirrored = JSON.stringify(await chat.call("chats.read", { after: 0 }));
  expect(mirrored).toContain("before the restore");
  expect(mirrored).not.toContain("after it");
});

test("a second daemon in one home is refused, and so is a clone, while the first stays linked", async () => {
  const { hub, machine } = await startFleet();
  expect(await machine.run("daemon")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already running"),
  });

  const clone = join(machine.home, "clone");
  for (const name of ["credentials.json", "state/machine.json"])
    cpSync(join(machine.farhandHome, name), join(clone, name));
  await machine
    .start(["daemon"], { env: { FARHAND_HOME: clone } })
    .prints(/Another daemon has linked.*No longer dialling/);
  await hub.running.prints("A second daemon claims to be alpha");
  expect(await machine.succeed("ask", "alpha", "!pwd")).toBe(machine.work);
  expect(machine.daemon.seen.stderr.match(/Linked to/g)).toHaveLength(1);
});
