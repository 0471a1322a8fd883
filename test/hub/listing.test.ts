import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { deleteChat, renameChat } from "../../src/client/session.ts";
import { dialDaemon } from "../../src/platform/network/dial.ts";
import { becomes, openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";
import { querySqlite } from "../support/hub-store.ts";
import { useProcesses } from "../support/in-process.ts";
import { startProxy } from "../support/proxy.ts";
import { scratch } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

async function openTerminal(machine, directory = machine.work) {
  const socket = join(machine.farhandHome, "state/daemon.sock");
  const daemon = new Connection({ dial: (signal) => dialDaemon(socket, signal) });
  onTestFinished(() => daemon.close());
  await expect.poll(() => daemon.status.state).toBe("open");
  const session = mintSessionId(machine.id);
  await daemon.call("session.create", { session, kind: "agent", directory });
  return { ...(await openChat(daemon, machine, session)), close: () => daemon.close() };
}

async function say(chat, model, text) {
  const turns = chat.items("done").length;
  model.reply(`heard ${text}`);
  await chat.send(text);
  await chat.has(turns + 1, "done");
}

const onMachine = (machine, sql) => querySqlite(join(machine.farhandHome, "state/sessions.db"), sql);
const titles = async (window) => (await window.call("chats.list", {})).map(({ title }) => title).sort();
const lists = (window, ...wanted) => expect.poll(() => titles(window)).toEqual(wanted);
const obeyed = (hub) => expect.poll(() => hub.query("SELECT * FROM chat_orders")).toEqual([]);
const hidden = (window, session) =>
  Promise.all(
    ["session.subscribe", "chats.read"].map((method) =>
      expect(window.call(method, { session, after: 0 })).rejects.toMatchObject({ kind: "not_found" }),
    ),
  );

async function fleetBehindProxy() {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const proxy = await startProxy(hub);
  const machine = await startMachine(hub, "alpha", { model, url: proxy.url });
  return { hub, model, proxy, machine, ops: await hub.connect() };
}

test("approvers see the terminal sessions that remote: covers, while it does, and the hub has no others", async () => {
  const { hub, model, machine } = await startFleet();
  const [ops, eve] = [await hub.connect(), await hub.connect(await hub.addUser("eve", "--allow", "run"))];
  const elsewhere = scratch();
  const [covered, apart] = [await openTerminal(machine), await openTerminal(machine, elsewhere)];
  await say(apart, model, "private-plans");
  await say(covered, model, "public-work");
  await lists(ops, "public-work");
  expect(await ops.call("chats.list", {})).toMatchObject([{ terminal: true, directory: machine.work }]);

  const browser = await openChat(ops, machine, covered.session);
  expect(await browser.has(1, "text")).toMatchObject([{ text: "heard public-work" }]);
  const reply = model.holdAfter("half");
  await browser.send("from the browser");
  await Promise.all([browser.sees("half"), covered.sees("half")]);
  await reply.finish(" and the rest");
  await covered.has(2, "done");

  await lists(eve);
  await Promise.all([hidden(eve, covered.session), hidden(ops, apart.session)]);
  await expect(renameChat(eve, covered.session, "mine")).rejects.toMatchObject({ kind: "not_found" });
  await expect(deleteChat(ops, apart.session)).rejects.toMatchObject({ kind: "not_found" });
  for (const trace of ["private-plans", elsewhere, apart.session])
    expect(await hub.everythingStored()).not.toContain(trace);

  machine.configure({ remote: { roots: [elsewhere], require_trust: false } });
  await say(covered, model, "after-the-edit");
  await lists(ops, "private-plans");
  await expect.poll(() => browser.view().state).toBe("failed");
  expect(JSON.stringify(browser.transcript()) + (await hub.everythingStored())).not.toContain(
    "after-the-edit",
  );
  const copy = await ops.call("chats.read", { session: apart.session, after: 0 });
  expect(JSON.stringify(copy)).toContain("heard private-plans");

  machine.configure({ remote: { roots: [elsewhere] } });
  await lists(ops);
  expect(await hub.query("SELECT id FROM chats UNION SELECT chat_id FROM chat_events")).toEqual([]);
  await machine.succeed("trust", elsewhere);
  await lists(ops, "private-plans");
});

test("terminal chats from before the machine was enrolled stay on it until they are written in or shared", async () => {
  const { hub, model, machine } = await startFleet();
  await machine.succeed("logout");
  const chats = {};
  for (const name of ["kept", "resumed", "shared"]) {
    chats[name] = await openTerminal(machine);
    await say(chats[name], model, `early ${name}`);
  }
  await machine.succeed("login", hub.url, "--key", hub.key);
  const ops = await hub.connect();
  await say(await openTerminal(machine), model, "later");
  await lists(ops, "later");
  await hidden(ops, chats.resumed.session);

  await say(chats.resumed, model, "again");
  await machine.succeed("sessions", "share", chats.shared.session, "watch");
  await lists(ops, "early resumed", "early shared", "later");
  expect(await hub.everythingStored()).not.toContain("early kept");
});

test("a machine that moves to another workspace takes its terminal sessions along", async () => {
  const { hub, model, machine } = await startFleet();
  const key = await hub.addUser("ops", "--workspace", "lab");
  const [old, lab] = [await hub.connect(), await hub.connect(key)];
  const chat = await openTerminal(machine);
  await say(chat, model, "before");
  await lists(old, "before");
  await machine.succeed("login", hub.url, "--key", key);
  await say(chat, model, "after");
  await lists(lab, "before");
  await lists(old);
  await expect(old.call("chats.read", { session: chat.session, after: 0 })).rejects.toThrow();
});

test.for(["service", "on-demand"])(
  "%s daemon, remote disabled: a shared session is its sharer's, in its directory, until its terminal closes",
  async (kind) => {
    useProcesses("hub");
    const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
    const key = await hub.addUser("sam", "--allow", "run");
    const config = { remote: { enabled: false } };
    const machine = await startMachine(hub, "alpha", { model, key, config });
    if (kind === "on-demand") {
      await machine.daemon.kill("SIGTERM");
      machine.start(["daemon", "--on-demand"]);
    }
    const [sam, ops] = [await hub.connect(key), await hub.connect()];
    const directory = scratch({ "inside.txt": "inside" });
    machine.write({ "outside.txt": "outside" });
    const [shared, other] = [await openTerminal(machine, directory), await openTerminal(machine)];
    await say(other, model, "not-shared");
    await say(shared, model, "shared");
    await shared.call("session.share", { shared: true });
    await lists(sam, "shared");
    await lists(ops);
    await hidden(ops, shared.session);
    await expect(sam.call("session.subscribe", { session: other.session, after: 0 })).rejects.toThrow();
    await expect(openChat(sam, machine)).rejects.toThrow(/no remote work|is offline/);

    const browser = await openChat(sam, machine, shared.session);
    const paths = ["inside.txt", join(machine.work, "outside.txt")];
    model.step({ calls: paths.map((path) => ["read_file", { path }]) });
    await browser.has(1, "done");
    await say(browser, model, "read both");
    expect(model.results()).toEqual([expect.stringContaining("inside"), expect.stringContaining("refused")]);
    await expect(browser.call("session.share", { shared: true })).rejects.toMatchObject({ kind: "denied" });

    await hub.crash();
    await hub.restart();
    // In a cluster, the list alone could still be what the dead hub left.
    await vi.waitFor(() => sam.call("session.subscribe", { session: shared.session, after: 0 }), 20_000);
    await lists(sam, "shared");
    shared.close();
    await lists(sam);
    await expect(browser.send("still there?")).rejects.toThrow();
    expect(await hub.query("SELECT id FROM chats UNION SELECT chat_id FROM chat_events")).toEqual([]);
    expect(await hub.everythingStored()).not.toContain("not-shared");
  },
);

test("a sharer who is no approver hears no more once the share ends, though approvers still do", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const key = await hub.addUser("sam", "--allow", "run");
  const machine = await startMachine(hub, "alpha", { model });
  await machine.succeed("login", hub.url, "--key", key, "--no-enrol");
  const [sam, ops, terminal] = [await hub.connect(key), await hub.connect(), await openTerminal(machine)];
  await terminal.call("session.share", { shared: true });
  await lists(sam, "");
  // Unlike a Follower, this window never asks again.
  const heard = [];
  sam.on("session.events", (span) => heard.push(span));
  await sam.call("session.subscribe", { session: terminal.session, after: 0 });

  await terminal.call("session.share", { shared: false });
  await lists(sam);
  await say(terminal, model, "afterwards");
  await lists(ops, "afterwards");
  await lists(sam);
  expect(heard).toEqual([]);
});

test("renames and deletes wait out a dead link and restarts of both ends, and the latest wins", async () => {
  useProcesses();
  const { hub, model, proxy, machine, ops } = await fleetBehindProxy();
  const [kept, gone] = [await openChat(ops, machine), await openChat(ops, machine)];
  const terminal = await openTerminal(machine);
  for (const [name, chat] of Object.entries({ kept, gone, terminal })) await say(chat, model, name);
  await lists(ops, "gone", "kept", "terminal");
  const desk = ["--key", hub.key, "--json"];
  await hub.succeed("login", hub.url, "--key", hub.key, "--no-enrol");

  proxy.cut();
  await becomes(ops, machine, false);
  expect(await renameChat(ops, kept.session, "first")).toBe("queued");
  expect(await hub.succeed("sessions", "rename", kept.session, "second", ...desk)).toContain('"queued":true');
  expect(await hub.succeed("sessions", "delete", gone.session, ...desk)).toContain('"queued":true');
  expect(await deleteChat(ops, terminal.session)).toBe("queued");
  await expect(renameChat(ops, gone.session, "undead")).rejects.toMatchObject({ kind: "not_found" });
  await say(terminal, model, "written after its deletion");
  await lists(ops, "second");

  await Promise.all([hub.crash(), machine.crash()]);
  await hub.restart();
  proxy.restore();
  await machine.restart();
  await obeyed(hub);
  expect(onMachine(machine, "SELECT title FROM sessions WHERE NOT deleted")).toEqual([{ title: "second" }]);
  const again = await hub.connect();
  await expect(openChat(again, machine, gone.session).then((chat) => chat.send("hi"))).rejects.toThrow();
  await expect(again.call("session.create", { session: gone.session, kind: "direct" })).rejects.toThrow();

  await machine.succeed("sessions", "rename", kept.session, "third");
  await lists(again, "third");
  expect(await hub.query("SELECT DISTINCT chat_id FROM chat_events")).toEqual([{ chat_id: kept.session }]);
  await machine.succeed("sessions", "delete", kept.session);
  await lists(again);
});

test.for(["machine", "window"])(
  "a rename and a delete whose acknowledgements are lost on the %s's link take effect once",
  async (side) => {
    const { hub, model, machine, ops, proxy: machineProxy } = await fleetBehindProxy();
    const proxy = side === "machine" ? machineProxy : await startProxy(hub);
    const window = side === "machine" ? ops : await hub.connect(hub.key, proxy.url);
    const [kept, gone] = [await openTerminal(machine), await openTerminal(machine)];
    await say(kept, model, "kept");
    await lists(ops, "", "kept");

    proxy.swallow(side === "machine" ? "to hub" : "from hub");
    const orders = [renameChat(window, kept.session, "lost"), deleteChat(window, gone.session)];
    const live = () => onMachine(machine, "SELECT title FROM sessions WHERE NOT deleted");
    await expect.poll(live).toEqual([{ title: "lost" }]);
    await kept.call("session.rename", { id: "local", title: "later" });
    if (side === "window") await lists(ops, "later");
    proxy.cut();
    proxy.restore();
    expect(await Promise.all(orders)).toEqual(["queued", "queued"]);
    await obeyed(hub);
    await lists(ops, "later");
    expect(live()).toEqual([{ title: "later" }]);
  },
);

test("of the renames made on both sides of a dead link, the one that was chosen last wins", async () => {
  const { hub, proxy, machine, ops } = await fleetBehindProxy();
  const [here, there] = [await openTerminal(machine), await openTerminal(machine)];
  await lists(ops, "", "");
  proxy.cut();
  await becomes(ops, machine, false);
  // A machine dates a rename by its age on arrival, which is off by its time on the way. So this one is older by far.
  await ops.call("chats.rename", {
    session: here.session,
    id: "early",
    title: "older, on the hub",
    age: 60_000,
  });
  await there.call("session.rename", { id: "one", title: "older, on the machine" });
  await lists(ops, "", "older, on the hub");
  await here.call("session.rename", { id: "two", title: "newer, on the machine" });
  await renameChat(ops, there.session, "newer, on the hub");
  // A window that was itself cut off delivers its rename late.
  await ops.call("chats.rename", { session: there.session, id: "late", title: "oldest", age: 60_000 });
  await lists(ops, "newer, on the hub", "older, on the hub");

  proxy.restore();
  await obeyed(hub);
  const winners = ["newer, on the hub", "newer, on the machine"];
  expect(onMachine(machine, "SELECT title FROM sessions ORDER BY title").map(({ title }) => title)).toEqual(
    winners,
  );
  await lists(ops, ...winners);
});

test("a queued rename that the machine's password held up does not overtake a later one", async () => {
  const { hub, machine } = await startFleet();
  const ops = await hub.connect();
  const { session } = await openChat(ops, machine);
  await lists(ops, "");
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "open sesame" } })
    .exited;
  await expect(renameChat(ops, session, "locked")).rejects.toMatchObject({ kind: "password_required" });
  await ops.call("chats.rename", { session, id: "queued", title: "earlier" });
  await ops.call("machine.unlock", { machine: machine.id, password: "open sesame" });
  expect(await renameChat(ops, session, "later")).toBe("done");
  await obeyed(hub);
  expect(onMachine(machine, "SELECT title FROM sessions")).toEqual([{ title: "later" }]);
  await lists(ops, "later");
});

test("a model and an effort chosen in either window reach the provider", async () => {
  const { hub, model, machine } = await startFleet();
  const terminal = await openTerminal(machine);
  const browser = await openChat(await hub.connect(), machine, terminal.session);
  await browser.call("session.configure", { id: "one", model: "local/large", effort: "high" });
  await say(terminal, model, "one");
  await terminal.call("session.configure", { id: "two", effort: "low" });
  await browser.has(1, "done");
  await say(browser, model, "two");
  await browser.call("session.configure", { id: "three", model: null, effort: null });
  await say(browser, model, "three");
  expect(model.requests.map(({ body }) => [body.model, body.reasoning_effort])).toEqual([
    ["large", "high"],
    ["large", "low"],
    ["scripted", undefined],
  ]);
});
