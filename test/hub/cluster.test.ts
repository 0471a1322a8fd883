import { expect, test } from "vitest";
import { linkBareMachine } from "../support/bare-machine.ts";
import { connectLocally } from "../support/bare-socket.ts";
import { startCluster } from "../support/cluster.ts";
import { becomes, lendModel, openChat, startMachine } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { SERVICE_PASSWORD } from "../support/services.ts";

/** A silent hub counts as dead after two of these. */
const QUICK = { env: { FARHAND_HEARTBEAT: "1" } };

const isReady = (hub, status) => expect.poll(async () => (await hub.request("readyz")).status).toBe(status);

/** A machine on the first hub and a window on the second. */
async function acrossHubs(context, options = {}) {
  const [cluster, model] = await Promise.all([startCluster(context, options), startScriptedModel()]);
  const [near, far] = cluster.hubs;
  const machine = await startMachine(cluster, "alpha", { model, url: near.url });
  return { cluster, near, far, model, machine, window: await far.connect() };
}

test("a window on one hub chats with a machine on another, in values over NATS's payload limit", async (context) => {
  useProcesses("daemon");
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

test("when a hub dies its calls are lost, its machines go offline, and those that can link elsewhere do", async (context) => {
  useProcesses("hub");
  const cluster = await startCluster(context, { ...QUICK, hubs: 3 });
  const [first, second, third] = cluster.hubs;
  const [stranded, window] = [await linkBareMachine(first), await third.connect()];
  await Promise.all([second.crash(), third.crash()]);
  const moving = await startMachine(cluster, "alpha");
  await Promise.all([second.restart(), third.restart()]);
  await expect.poll(() => window.status.state).toBe("open");

  const call = window.call("machine.status", { machine: stranded.id }).catch((error) => error);
  await expect.poll(() => stranded.unanswered).toHaveLength(1);
  await first.crash();
  expect(await call).toMatchObject({ kind: "lost" });
  await becomes(window, stranded, false);
  await expect
    .poll(() => window.call("machine.status", { machine: moving.id }))
    .toMatchObject({ linked: true });
  await expect.poll(() => cluster.query("SELECT id FROM hubs")).toHaveLength(2);
});

test("a hub that was frozen and given up for dead comes back, and so do its machines", async (context) => {
  useProcesses("hub");
  const { near, machine, window } = await acrossHubs(context, QUICK);
  near.running.child.kill("SIGSTOP");
  await becomes(window, machine, false);
  near.running.child.kill("SIGCONT");
  await becomes(window, machine, true);
  expect(await window.call("machine.status", { machine: machine.id })).toMatchObject({ linked: true });
});

test("a clone that links to another hub is refused, and the first stays", async (context) => {
  const { hubs } = await startCluster(context);
  const first = await linkBareMachine(hubs[0]);
  await expect(linkBareMachine(hubs[1], first)).rejects.toMatchObject({ kind: "conflict" });
  expect(first.peer.isOpen).toBe(true);
});

test("a reply streams on while PostgreSQL is away, and what was missed is recorded when it is back", async (context) => {
  const { cluster, near, far, machine, model, window } = await acrossHubs(context, QUICK);
  const [chat, leaving] = [await openChat(window, machine), await linkBareMachine(near)];
  const reply = model.holdAfter("before, ");
  await chat.send("go");
  await chat.sees("before, ");

  await cluster.postgres.crash();
  await Promise.all([isReady(near, 503), isReady(far, 503)]);
  await expect(window.call("machines.list", {})).rejects.toThrow("can't reach its database");
  leaving.peer.close();
  await reply.finish("during");
  await chat.has(1, "done");
  await near.running.prints("Could not write to its database");

  await cluster.postgres.restart();
  await Promise.all([isReady(near, 200), isReady(far, 200)]);
  const copy = async () => (await window.call("chats.read", { session: chat.session, after: 0 })).events;
  await expect.poll(copy).toContainEqual(expect.objectContaining({ type: "text", text: "before, during" }));
  await becomes(window, leaving, false);
  await becomes(window, machine, true);
  await near.running.prints("can write to its database again");
  expect(cluster.running.seen.stderr).not.toMatch(new RegExp(` error |${SERVICE_PASSWORD}`));
});

test("a call to the hub's model waits for PostgreSQL", async (context) => {
  const [cluster, model] = await Promise.all([startCluster(context, { hubs: 1 }), startScriptedModel()]);
  await lendModel(cluster, model);
  const machine = await startMachine(cluster, "alpha");
  const chat = await openChat(await connectLocally(machine), machine);
  await cluster.postgres.crash();
  model.reply("Back.");
  await chat.send("go");
  await expect.poll(() => chat.items("retry")[0]?.message).toContain("can't reach its database");
  await cluster.postgres.restart();
  expect(await chat.has(1, "done")).toMatchObject([{ status: "ok" }]);
});

test("without NATS each hub serves its own machines, an ended share or key still ends, and windows catch up", async (context) => {
  const { cluster, near, far, machine, model, window } = await acrossHubs(context, QUICK);
  const chat = await openChat(window, machine);
  const reply = model.holdAfter("before, ");
  await chat.send("go");
  await chat.sees("before, ");
  await expect.poll(() => window.call("chats.share", { session: chat.session, access: "watch" })).toEqual({});
  const guest = await openChat(await near.connect(await cluster.addUser("dev")), machine, chat.session);
  await guest.sees("before, ");
  const { id, key } = await far.api("keys.create", { kind: "api" });
  const [revoked, removed] = [await near.connect(key), await linkBareMachine(near)];

  await cluster.nats.crash();
  await Promise.all([isReady(near, 503), isReady(far, 503)]);
  const status = { machine: machine.id };
  await expect(window.call("machine.status", status)).rejects.toThrow("can't reach NATS");
  expect(await revoked.call("machine.status", status)).toMatchObject({ linked: true });
  await window.call("chats.share", { session: chat.session, access: null });
  await far.api("keys.revoke", { key: id });
  await far.api("machines.remove", { machine: removed.id });
  await expect
    .poll(() => [revoked.status.state, removed.peer.isOpen, guest.view().state])
    .toEqual(["closed", false, "failed"]);
  await reply.finish("during");

  await cluster.nats.restart();
  expect(await chat.has(1, "text")).toMatchObject([{ text: "before, during" }]);
  expect(JSON.stringify(guest.transcript())).not.toContain("during");
  await Promise.all([isReady(near, 200), isReady(far, 200)]);
});

test("a hub that can't work beside the others, or without its services, says why and shows no password", async (context) => {
  const cluster = await startCluster(context, { ...QUICK, hubs: 1 });
  const { FARHAND_DATABASE: database, FARHAND_NATS: nats } = cluster.environment;
  const refusals = [
    [{ FARHAND_SECRET: "ab".repeat(32) }, "the same FARHAND_SECRET"],
    [{ FARHAND_SECRET: "" }, "set FARHAND_SECRET"],
    [{ FARHAND_NATS: "" }, "Start each with --nats"],
    [{ FARHAND_DATABASE: "" }, "Give --database too"],
    [{ FARHAND_DATABASE: `${database}_typo` }, "does not exist"],
    [{ FARHAND_DATABASE: database.replace("postgres:", "mysql:") }, "must be a URL such as postgres://"],
    [{ FARHAND_NATS: nats.replace(SERVICE_PASSWORD, `${SERVICE_PASSWORD}-typo`) }, "Authorization Violation"],
  ];
  for (const [env, reason] of refusals) {
    const { code, stderr } = await cluster.start(["hub", "--port", "0"], { env }).exited;
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(reason) });
    expect(stderr).not.toContain(SERVICE_PASSWORD);
  }
  const atShell = cluster.start(["hub", "model", "list"], { env: refusals[0][0] });
  expect((await atShell.exited).stderr).toContain("FARHAND_SECRET is not the one");
});
