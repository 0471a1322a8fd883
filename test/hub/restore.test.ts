import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServices } from "../support/cluster.ts";
import { becomes, openChat, startHub, startMachine } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { scratch } from "../support/scratch.ts";
import { queryPostgres } from "../support/services.ts";
import { deviceLogin, signIn } from "../support/sign-in.ts";

const PASSWORD = "correct horse battery";

const works = (calling) =>
  calling.then(
    () => true,
    (error) => (["auth", "denied"].includes(error.kind) ? false : Promise.reject(error)),
  );

/** A hub with something of each kind that can be closed. */
async function openHub(options = {}) {
  const hub = await startHub(options);
  const machine = await startMachine(hub, "alpha");
  const ops = await hub.connect();
  const { workspace } = await hub.api("session.get");
  const people = {};
  for (const name of ["dev", "eve"]) {
    const { link } = await hub.api("users.invite", { name, workspace: workspace.id, permissions: ["run"] });
    const browser = await signIn(hub, { token: link.split("=")[1], password: PASSWORD }, "api/v1/invitation");
    people[name] = { browser, ...(await browser("keys.create", { name: `${name}'s script` })) };
  }
  async function say(text, chat = undefined) {
    chat ??= await openChat(ops, machine);
    await chat.send(`!echo ${text}`);
    await expect.poll(() => hub.api("chats.list", { search: text })).toMatchObject([{ running: false }]);
    return chat;
  }
  const shared = await say("earlier");
  await shared.call("chats.share", { access: "watch" });
  return {
    ...people,
    hub,
    machine,
    ops,
    say,
    shared,
    workspace: workspace.id,
    login: await deviceLogin(hub),
    accepts: (key) => works(hub.api("session.get", {}, key)),
    folder: join(scratch(), "monday"),
  };
}

test("what was closed since a backup stays closed when it is restored", async () => {
  useProcesses();
  const { hub, machine, ops, dev, eve, say, shared, workspace, login, accepts, folder } = await openHub();
  const [revoked, doomed] = [await hub.api("keys.create"), await say("doomed")];
  const removed = await hub.enrol(hub.key, "alpha");
  const gone = await hub.addUser("gone");
  await hub.succeed("hub", "backup", folder);

  await hub.api("keys.revoke", { key: revoked.id });
  await hub.api("users.update", { user: "eve", disabled: true });
  await hub.api("users.update", { user: "dev", permissions: [] });
  await dev.browser("account.setPassword", { current: PASSWORD, password: "a new long password" });
  await hub.api("members.remove", { workspace, user: "gone" });
  await hub.api("machines.remove", { machine: removed.id });
  await shared.call("chats.share", { access: null });
  await say("confidential", shared);
  const unsaved = await say("unsaved");
  await machine.crash();
  for (const { session } of [doomed, unsaved]) await ops.call("chats.delete", { session });

  expect((await hub.run("hub", "restore", folder)).stderr).toContain("Stop it first.");
  await hub.crash();
  expect(await hub.succeed("hub", "restore", folder)).toContain(
    "stays closed: keys and sign-ins 4, people 2, memberships 1, machines 1, chats 2.",
  );
  await hub.restart();
  await machine.restart();

  const keys = [hub.key, dev.key, login, revoked.key, eve.key, gone];
  expect(await Promise.all(keys.map(accepts))).toEqual([true, true, true, false, false, false]);
  expect(await works(signIn(hub, { name: "dev", password: PASSWORD }))).toBe(false);
  expect((await dev.browser("session.get")).user.permissions).toEqual([]);
  expect(await hub.api("machines.list")).toMatchObject([{ id: machine.id, name: null }]);
  await expect.poll(() => hub.api("chats.list", { search: "confidential" })).toHaveLength(1);
  expect(await dev.browser("chats.list")).toEqual([]);
  await expect.poll(() => hub.query("SELECT * FROM chat_orders")).toEqual([]);
  expect(await hub.api("chats.list")).toHaveLength(1);
  await expect.poll(hub.everythingStored).not.toMatch(/doomed|unsaved/);
  const actions = (await hub.api("audit.list")).map(({ action }) => action);
  expect(actions).toEqual(expect.arrayContaining(["key.revoke", "hub.restore"]));
});

test("with nothing to say what was closed, a restore closes shares and sign-ins, and lists the keys", async () => {
  useProcesses("hub");
  const { hub, dev, login, accepts, folder } = await openHub();
  await hub.succeed("hub", "backup", folder);
  const own = join(hub.farhandHome, "hub");
  const ways = {
    async "the database is damaged"() {
      writeFileSync(join(own, "hub.db"), "damaged ".repeat(1_000));
      rmSync(join(own, "hub.db-wal"));
      const said = await hub.succeed("hub", "restore", folder);
      await hub.restart();
      return said;
    },
    async "the backup is copied into place by hand"() {
      rmSync(own, { recursive: true });
      cpSync(folder, own, { recursive: true });
      return (await hub.restart()).running.seen.stderr;
    },
  };
  for (const [how, restore] of Object.entries(ways)) {
    await hub.crash();
    expect(await restore(), how).toMatch(new RegExp(`dev, eve, ops.*${dev.id}`, "s"));
    expect(
      [await accepts(dev.key), await accepts(login), await works(dev.browser("session.get"))],
      how,
    ).toEqual([true, false, false]);
    expect(await hub.api("chats.list", {}, dev.key), how).toEqual([]);
  }
});

test("a folder that is no backup is refused, and the hub stays as it was", async () => {
  const hub = await startHub();
  await hub.running.kill("SIGTERM");
  const own = join(hub.farhandHome, "hub");
  const state = () => readdirSync(own).map((name) => [name, readFileSync(join(own, name), "latin1")]);
  const before = state();
  const refusals = {
    "There is no": scratch(),
    "the hub's own folder": own,
    "it is empty": scratch({ "hub.db": "" }),
    "not a database": scratch({ "hub.db": "text ".repeat(100) }),
  };
  for (const [message, folder] of Object.entries(refusals))
    expect(await hub.run("hub", "restore", folder)).toMatchObject({
      code: expect.toSatisfy((code) => code > 0),
      stderr: expect.stringContaining(message),
    });
  expect(state()).toEqual(before);
});

test("on PostgreSQL, a restored database takes over what the one in use had closed", async (context) => {
  const { postgres, nats } = await startServices(context);
  const services = { postgres: postgres.url, nats: nats.url };
  const { hub, machine, ops, dev, eve, shared, accepts } = await openHub({ services, hubs: 1 });
  const used = new URL(hub.environment.FARHAND_DATABASE);
  const copy = new URL("later", used);
  await hub.running.kill("SIGTERM");
  await queryPostgres(postgres.url, `CREATE DATABASE later TEMPLATE ${used.pathname.slice(1)}`);
  for (const change of [
    ["key", "revoke", dev.id],
    ["user", "disable", "eve"],
  ])
    await hub.succeed("hub", ...change, "--database", copy.href);
  await queryPostgres(copy.href, "UPDATE chats SET access = NULL");

  expect(await hub.succeed("hub", "restore", "--replaces", copy.href)).toContain("stays closed");
  await hub.restart();
  expect(await Promise.all([hub.key, dev.key, eve.key].map(accepts))).toEqual([true, false, false]);
  expect(await hub.query("SELECT id, access FROM chats")).toEqual([{ id: shared.session, access: null }]);
  await becomes(ops, machine, true);
});
