import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { listChats } from "../../src/hub/chats/chats.ts";
import { hubMethods } from "../../src/hub/relay/hub-methods.ts";
import { playMachine, startLocalHub } from "./local-hub.ts";

async function stage() {
  const hub = await startLocalHub();
  const machine = await playMachine(hub);
  const { client } = hub.owner;
  const session = machine.chat;
  const size = { cols: 80, rows: 24 };
  return {
    hub,
    machine,
    client,
    session,
    send: (to = session) => client.forward("session.send", { session: to, id: "m", text: "hi" }),
    stop: (to = session) => client.call("session.cancel", { session: to, turn: "m" }),
    type: () =>
      client.call("terminal.resize", {
        machine: machine.id,
        session,
        terminal: "t",
        client: "w",
        size,
      }),
  };
}

/** Makes a hub method wait, as for a lock, until the function that this gives is called. */
function hold(method) {
  const { promise, resolve } = deferred();
  const handler = hubMethods[method];
  const spy = vi
    .spyOn(hubMethods, method)
    .mockImplementation((...given) => promise.then(() => handler(...given)));
  onTestFinished(() => spy.mockRestore());
  return resolve;
}

test("a slow read holds up no message, Stop or keystroke", async () => {
  const { client, send, stop, type } = await stage();
  const release = hold("chats.list");
  const listing = client.call("chats.list", { search: "needle" });
  await Promise.all([send(), stop(), type()]);
  release();
  expect(await listing).toEqual([]);
});

test("a slow change to a chat holds up no Stop or keystroke in it", async () => {
  const { client, session, stop, type } = await stage();
  const release = hold("chats.share");
  const sharing = client.call("chats.share", { session, access: "watch" });
  await Promise.all([stop(), type()]);
  release();
  await sharing;
});

test("a slow change to one chat holds up no message to another", async () => {
  const { client, machine, session, send } = await stage();
  const other = await machine.mirroredChat();
  const release = hold("chats.share");
  const sharing = client.call("chats.share", { session, access: "watch" });
  await send(other);
  release();
  await sharing;
});

test("a read sees the change that was sent before it", async () => {
  const { client, session, stop } = await stage();
  const release = hold("chats.share");
  const calls = [client.call("chats.share", { session, access: "watch" }), client.call("chats.list", {})];
  await stop();
  release();
  expect((await Promise.all(calls))[1]).toMatchObject([{ access: "watch" }]);
});

test("changes take effect in the order that they were sent", async () => {
  const { client, session, stop } = await stage();
  const release = hold("chats.rename");
  const calls = [
    client.call("chats.rename", { session, id: "r", title: "t" }),
    client.call("chats.delete", { session }),
  ];
  await stop();
  release();
  expect(await Promise.all(calls)).toEqual([{}, {}]);
});

test("a message is refused if its machine's removal was sent before it", async () => {
  const { hub, client, machine, send, stop } = await stage();
  const other = await playMachine(hub, "beta");
  const release = hold("machines.remove");
  const calls = Promise.allSettled([client.call("machines.remove", { machine: machine.id }), send()]);
  await stop(other.chat);
  release();
  expect(await calls).toMatchObject([{ value: {} }, { reason: { kind: "not_found" } }]);
});

test("Stop never overtakes a message that waits for a change, and other machines go on", async () => {
  const { hub, client, machine, session, send, stop } = await stage();
  const other = await playMachine(hub, "beta");
  const release = hold("chats.share");
  const calls = [client.call("chats.share", { session, access: "watch" }), send(), stop()];
  await stop(other.chat);
  expect(machine.heard()).toEqual([]);
  release();
  await Promise.all(calls);
  expect(machine.heard()).toEqual(["session.send", "session.cancel"]);
});

test("calls reach their machine in order, though some take longer to authorise", async () => {
  const { machine, send, stop, type } = await stage();
  await Promise.all([send(), stop(), type(), send(), stop()]);
  expect(machine.heard()).toEqual([
    "session.send",
    "session.cancel",
    "terminal.resize",
    "session.send",
    "session.cancel",
  ]);
});

test("a search of many chats lets other work run, and still finds the newest first", async () => {
  const { hub } = await stage();
  const chat = await hub.db.selectFrom("chats").selectAll().executeTakeFirstOrThrow();
  const copies = Array.from({ length: 500 }, (_, created) => ({
    ...chat,
    id: `${chat.id}${created}`,
    title: created % 200 ? "hay" : `needle ${created}`,
    created,
  }));
  await hub.db.insertInto("chats").values(copies).execute();
  const member = { user: hub.owner.person, workspace: { id: chat.workspace_id } };

  const searching = listChats(hub.db, member, { search: "Needle" });
  let turns = 0;
  while (!(await Promise.race([searching, setImmediate(undefined)]))) turns++;
  expect(turns).toBeGreaterThanOrEqual(5);
  expect((await searching).map(({ title }) => title)).toEqual(["needle 400", "needle 200", "needle 0"]);
});
