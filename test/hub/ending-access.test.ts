import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { callHub } from "../../src/client/hub-api.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { CSRF_HEADER, GRANT_HEADER, ROUTES } from "../../src/protocol/http.ts";
import { linkBareMachine } from "../support/bare-machine.ts";
import { startCluster } from "../support/cluster.ts";
import { becomes, lendModel, openChat, startHub, startMachine } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startProxy } from "../support/proxy.ts";
import { everythingIn, isRunning } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { deviceLogin } from "../support/sign-in.ts";
import { attachTerminal, execIn } from "../support/streams.ts";

const _SIZE = { cols: 80, rows: 24 };
const ENDED = "The access that this was begun with has been ended.";

async function startFleet({ proxied = false } = {}) {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await hub.api("users.update", { user: "ops", permissions: ["run", "terminal"] });
  const proxy = proxied ? await startProxy(hub) : undefined;
  const config = { remote: { terminal: true } };
  const machine = await startMachine(hub, "alpha", { model, config, url: (proxy ?? hub).url });
  return { hub, model, proxy, machine, ops: await hub.connect() };
}

async function addMember(hub, name) {
  const { workspace } = await hub.api("session.get");
  const { link } = await hub.api("users.invite", { name, workspace: workspace.id, permissions: ["run"] });
  const browser = await browserFrom(
    hub,
    { token: link.split("=")[1], password: "a long password" },
    "invitation",
  );
  return { workspace: workspace.id, ...(await browser.api("keys.create")) };
}

/** A signed-in browser: its calls, and its socket. */
async function browserFrom(hub, body, route = "session") {
  const response = await hub.request(`api/v1/${route}`, { as: null, method: "POST", body });
  const [cookie] = response.headers.get("set-cookie").split(";");
  const headers = { cookie, [CSRF_HEADER]: (await response.json()).csrf };
  return {
    api: (name, input = {}) => callHub(hub.url, name, input, { headers }),
    connect: () => hub.connect(cookie.split("=")[1]),
  };
}

async function browserOfOps(hub) {
  const link = await hub.succeed("hub", "user", "link", "ops");
  return browserFrom(hub, { key: link.split("=")[1] });
}

/** Has `type` run a line that leaves a process behind, and gives its id. */
async function sleeper(machine, type, ending = "&") {
  const file = join(machine.work, randomId());
  await type(`sh -c 'echo $$ > ${file}; exec sleep 600' ${ending}\n`);
  await expect.poll(() => existsSync(file) && readFileSync(file, "utf8")).toMatch(/^\d+\n/);
  return readFileSync(file, "utf8");
}

/** A job that outlives its turn. */
async function startJob(window, machine) {
  const chat = await openChat(window, machine);
  const pid = await sleeper(machine, (line) => chat.send(`!${line}`));
  await chat.has(1, "done");
  return pid;
}

function startInTerminal(window, machine, place) {
  return sleeper(machine, (keys) =>
    attachTerminal(window, { machine: machine.id, ...place }).client.type(keys),
  );
}

function exec(window, machine, command, more = {}) {
  execIn(window, mintSessionId(machine.id), command, more).catch(() => undefined);
}

const end = (...pids) => expect.poll(() => pids.filter(isRunning)).toEqual([]);

async function eventsOf(window, { session }, type) {
  const { events } = await window.call("session.subscribe", { session, after: 0 });
  return events.filter((event) => event.type === type);
}

test("revoking a key stops all that was begun with it or with a key made from it, and nothing else", async () => {
  const { hub, model, machine, ops } = await startFleet();
  const { id, key } = await hub.api("keys.create");
  const window = await hub.connect(key);
  const child = await hub.connect((await hub.api("keys.create", {}, key)).key);
  const [kept, ...pids] = await Promise.all([
    startJob(ops, machine),
    startJob(window, machine),
    startInTerminal(child, machine, { name: "build" }),
    sleeper(machine, (line) => exec(window, machine, line), ""),
  ]);
  const reply = model.holdAfter("Working");
  const chat = await openChat(window, machine);
  await chat.send("Go");
  await chat.sees("Working");
  await chat.send("!touch queued");
  const own = await openChat(ops, machine, chat.session);
  await own.send("!touch later");

  await hub.succeed("hub", "key", "revoke", id);
  await reply.hungUp();
  await end(...pids);
  expect((await own.has(2, "done")).map(({ status }) => status)).toEqual(["cancelled", "ok"]);
  expect(await eventsOf(ops, chat, "error")).toMatchObject([{ message: ENDED }]);
  expect(await eventsOf(ops, chat, "withdrawn")).toMatchObject([{ reason: { message: ENDED } }]);
  expect(["queued", "later"].map((name) => existsSync(join(machine.work, name)))).toEqual([false, true]);
  expect(isRunning(kept)).toBe(true);
});

test("a shell ends with a key that has only typed into it, when that key expires", async () => {
  const { hub, machine, ops } = await startFleet();
  const { id, key } = await hub.api("keys.create");
  const window = await hub.connect(key);
  await startInTerminal(ops, machine, {});
  await ops.call("shell.open", { machine: machine.id, shell: "one" });
  const inShell = await sleeper(machine, async (line) => {
    exec(window, machine, line, { shell: "one" });
    await expect.poll(() => ops.call("cards.list", { machine: machine.id })).toHaveLength(1);
    const [{ session, card }] = await ops.call("cards.list", { machine: machine.id });
    await ops.call("card.answer", { session, id: randomId(), card: card.id, answer: "allow" });
  });
  const inTerminal = await startInTerminal(window, machine, {});
  await hub.api("keys.expire", { key: id, expires: new Date(Date.now() + 300).toISOString() });
  await end(inShell, inTerminal);
});

test("taking away the right to open a terminal ends that person's shells, and not their jobs", async () => {
  const { hub, machine, ops } = await startFleet();
  const [job, inTerminal] = await Promise.all([startJob(ops, machine), startInTerminal(ops, machine, {})]);
  await hub.api("users.update", { user: "ops", permissions: ["run"] });
  await end(inTerminal);
  expect(isRunning(job)).toBe(true);
});

test('an "always" ends with the key that gave it, also in a chat that was idle then', async () => {
  useProcesses("daemon");
  const { hub, machine, ops } = await startFleet();
  const { id, key } = await hub.api("keys.create");
  const chat = await openChat(await hub.connect((await addMember(hub, "dev")).key), machine);
  const answer = (window, card, answer) =>
    window.call("card.answer", { session: chat.session, id: randomId(), card: card.id, answer });
  await chat.send("!touch made");
  await answer(await hub.connect(key), (await chat.has(1, "card"))[0], "always");
  await chat.send("!touch made");
  await chat.has(2, "done");
  await machine.crash();
  await hub.api("keys.revoke", { key: id });
  await machine.restart();
  await becomes(ops, machine, true);
  await chat.send("!touch made");
  await answer(ops, (await chat.has(2, "card"))[1], "deny");
  await chat.has(3, "done");
  expect(chat.items("tool").map(({ status }) => status)).toEqual(["ok", "ok", "denied"]);
});

test("a switch of workspace and a plain sign-out end no work, and signing out everywhere then does", async () => {
  const { hub, machine, ops } = await startFleet();
  const [switched, signedOut] = await Promise.all([browserOfOps(hub), browserOfOps(hub)]);
  const login = await deviceLogin(hub);
  const { id, key } = await hub.api("keys.create");
  const windows = [ops, await switched.connect(), await signedOut.connect(), await hub.connect(login)];
  const [byKey, ...pids] = await Promise.all(windows.map((window) => startJob(window, machine)));
  const fromKey = await browserFrom(hub, { key });
  const marker = await startJob(await fromKey.connect(), machine);

  await switched.api("session.switch", { workspace: (await hub.api("workspaces.create", { name: "b" })).id });
  for (const browser of [signedOut, fromKey]) await browser.api("session.end");
  await hub.api("session.end", {}, login);
  // Once this has reached the machine, so has anything that the sign-outs would have sent.
  await hub.api("keys.revoke", { key: id });
  await end(marker);
  expect(pids.filter(isRunning)).toEqual(pids);

  await hub.api("session.endAll");
  await end(...pids);
  expect(isRunning(byKey)).toBe(true);
});

test("the card of someone who was disabled or removed can't be allowed", async () => {
  const { hub, machine, ops } = await startFleet();
  const ways = {
    disabled: () => hub.succeed("hub", "user", "disable", "disabled"),
    removed: ({ workspace }) => hub.api("members.remove", { workspace, user: "removed" }),
  };
  for (const [name, shutOut] of Object.entries(ways)) {
    const member = await addMember(hub, name);
    const chat = await openChat(await hub.connect(member.key), machine);
    await chat.send("!touch made");
    const [card] = await chat.has(1, "card");
    await shutOut(member);
    const answer = { session: chat.session, id: randomId(), card: card.id, answer: "allow" };
    await expect(ops.call("card.answer", answer), name).rejects.toThrow("That card is no longer open.");
  }
  await expect.poll(() => ops.call("inbox.list", {})).toEqual([]);
  expect(existsSync(join(machine.work, "made"))).toBe(false);
});

test("a machine that was offline stops the work when it links, also if the person is back by then", async () => {
  const { hub, model, proxy, machine, ops } = await startFleet({ proxied: true });
  const window = await hub.connect((await addMember(hub, "dev")).key);
  const reply = model.holdAfter("Working");
  const chat = await openChat(window, machine);
  await chat.send("Go");
  await chat.sees("Working");
  proxy.cut();
  await becomes(ops, machine, false);
  for (const disabled of [true, false]) await hub.api("users.update", { user: "dev", disabled });
  proxy.restore();
  await reply.hungUp();
});

test("after a restart, queued messages wait to hear from the hub which of them may still run", async () => {
  useProcesses("daemon");
  const { hub, model, machine, ops } = await startFleet();
  const { id, key } = await hub.api("keys.create");
  model.holdAfter("Working");
  const own = await openChat(ops, machine);
  await own.send("Go");
  await own.sees("Working");
  await (await openChat(await hub.connect(key), machine, own.session)).send("!touch revoked");
  await own.send("!touch kept");
  await machine.crash();
  await hub.api("keys.revoke", { key: id });
  await machine.restart();
  await own.has(2, "done");
  expect(["revoked", "kept"].map((name) => existsSync(join(machine.work, name)))).toEqual([false, true]);
});

test("a turn's grant outlasts a sign-out, and ends with a revocation, as does what it began elsewhere", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model);
  const far = await startMachine(hub, "far");
  const { id, key } = await hub.api("keys.create");
  const browser = await browserFrom(hub, { key });
  const near = await linkBareMachine(hub);
  const session = mintSessionId(near.id);
  void (await browser.connect())
    .call("session.send", { session, id: "turn", text: "Go" })
    .catch(() => undefined);
  await expect.poll(() => near.unanswered).toHaveLength(1);
  const headers = { [GRANT_HEADER]: near.unanswered[0].caller.grant };
  const onward = await Connection.open({
    dial: (signal) => dialHub(new URL(ROUTES.onwardSocket, hub.url), near.credential, signal, headers),
  });
  onTestFinished(() => onward.close());

  await browser.api("session.end");
  const reply = model.holdAfter("Working");
  const chat = await openChat(onward, far);
  await chat.send("Go on");
  await chat.sees("Working");

  await hub.api("keys.revoke", { key: id });
  await reply.hungUp();
  await expect(onward.call("machines.list", {})).rejects.toMatchObject({ kind: "auth" });
  const body = { request: { system: "", messages: [], tools: [] } };
  const refused = await hub.request(ROUTES.gateway, { as: near.credential, method: "POST", body, headers });
  expect((await refused.json()).error.message).toContain("has been ended");
});

test("a key that is revoked at one hub stops its work on a machine at another", async (context) => {
  const cluster = await startCluster(context);
  const [near, far] = cluster.hubs;
  const machine = await startMachine(far, "alpha");
  const { id, key } = await near.api("keys.create");
  const pid = await startJob(await near.connect(key), machine);
  await near.api("keys.revoke", { key: id });
  await end(pid);
});

test("a machine keeps remote work when it enrols again, and stops it when it is removed", async () => {
  const { hub, machine, ops } = await startFleet();
  const pid = await startJob(ops, machine);
  await machine.succeed("login", hub.url, "--key", hub.key);
  await machine.daemon.prints(/Linked to.*Linked to/s);
  expect(isRunning(pid)).toBe(true);
  await hub.api("machines.remove", { machine: machine.id });
  await end(pid);

  await machine.succeed("login", hub.url, "--key", hub.key);
  await becomes(ops, machine, true);
  expect(isRunning(await startJob(ops, machine))).toBe(true);
});

test("unsharing withdraws a driver's queued messages, even if the chat is shared again at once", async () => {
  const { hub, model, proxy, machine, ops } = await startFleet({ proxied: true });
  const reply = model.holdAfter("Working");
  const chat = await openChat(ops, machine);
  await chat.send("Go");
  await expect.poll(() => hub.api("chats.list")).toHaveLength(1);
  await chat.call("chats.share", { access: "drive" });
  const guest = await openChat(await hub.connect((await addMember(hub, "dev")).key), machine, chat.session);
  const theirs = await guest.send("Do this too", { join: true });
  await chat.send("!true");

  proxy.cut();
  for (const access of [null, "drive"]) await chat.call("chats.share", { access });
  proxy.restore();
  await expect.poll(() => chat.transcript().queue.map(({ text }) => text)).toEqual(["!true"]);
  await reply.finish(".");
  expect((await chat.has(2, "done")).map(({ status }) => status)).toEqual(["ok", "ok"]);
  expect(await eventsOf(ops, chat, "withdrawn")).toMatchObject([{ id: theirs }]);
});

test("deleting a chat ends its shell, but not one that has passed to the next direct chat", async () => {
  const { machine, ops } = await startFleet();
  const agent = mintSessionId(machine.id);
  await ops.call("session.create", { session: agent, kind: "agent" });
  const [earlier, direct] = [await openChat(ops, machine), await openChat(ops, machine)];
  const [ofAgent, ofDirect, named] = await Promise.all(
    [{ session: agent }, {}, { name: "build" }].map((place) => startInTerminal(ops, machine, place)),
  );
  for (const session of [agent, earlier.session]) await ops.call("session.delete", { session });
  expect([ofAgent, ofDirect, named].map(isRunning)).toEqual([false, true, true]);
  await direct.call("session.delete");
  expect([ofDirect, named].map(isRunning)).toEqual([false, true]);
});

test("a deleted chat's text goes from the machine's and the hub's database files and their logs", async () => {
  const { hub, model, machine, ops } = await startFleet();
  const [kept, doomed] = [await openChat(ops, machine), await openChat(ops, machine)];
  for (const [chat, word] of [
    [doomed, "marzipan"],
    [kept, "liquorice"],
  ]) {
    model.reply(`${word} `.repeat(1_000));
    await chat.send(`Say ${word}`);
    await expect
      .poll(() => hub.api("chats.list", { search: `${word} ${word}` }))
      .toMatchObject([{ running: false }]);
  }
  const files = ["", "-wal"].flatMap((suffix) => [
    join(machine.farhandHome, `state/sessions.db${suffix}`),
    join(hub.farhandHome, `hub/hub.db${suffix}`),
  ]);
  const holding = (word) => files.filter((file) => everythingIn(file).includes(word));
  await doomed.call("session.delete");
  await expect.poll(() => holding("marzipan")).toEqual([]);
  expect(holding("liquorice")).toEqual(expect.arrayContaining(files.slice(0, 2)));
});

test("an admin can make private, but not otherwise change, the shared chat of someone who has gone", async () => {
  const { hub, machine, ops } = await startFleet();
  const [dev, eve] = await Promise.all(
    ["dev", "eve"].map(async (name) => hub.connect((await addMember(hub, name)).key)),
  );
  const { session } = await openChat(dev, machine);
  await expect.poll(() => dev.call("chats.list", {})).toHaveLength(1);
  const share = (window, access) => window.call("chats.share", { session, access });
  await share(dev, "watch");
  await expect(share(ops, null)).rejects.toThrow("Only dev can");

  await hub.api("users.update", { user: "dev", disabled: true });
  expect(await ops.call("chats.list", {})).toMatchObject([{ sharer_gone: true }]);
  await expect(share(eve, null)).rejects.toThrow("Only dev can");
  await expect(share(ops, "drive")).rejects.toThrow("Only dev can");
  await share(ops, null);
  expect(await Promise.all([ops, eve].map((window) => window.call("chats.list", {})))).toEqual([[], []]);
});
