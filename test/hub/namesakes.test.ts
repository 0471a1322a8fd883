import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { syncMachines } from "../../src/client/lists.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { findMachine } from "../../src/fleet/targets.ts";
import { restoreHub } from "../releases/restore.ts";
import { linkBareMachine } from "../support/bare-machine.ts";
import { becomes, openChat, startHub, startMachine } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { querySqlite } from "../support/hub-store.ts";
import { scratch } from "../support/scratch.ts";

const tag = ({ id }, hostname = "web-1") => `${hostname}~${id.slice(0, 6)}`;
const enrolKey = async (hub, more = {}, as = undefined) =>
  (await hub.api("keys.create", { kind: "enrol", name: "k", ...more }, as)).key;

test("namesakes bear tagged names for as long as they clash, and a client's copy of the list follows", async () => {
  const hub = await startHub();
  const client = await hub.connect();
  let copy;
  async function namesOf(...machines) {
    copy = await syncMachines(client, copy);
    return machines.map(({ id }) => copy.rows.find((row) => row.id === id).name);
  }
  const first = await hub.enrol(hub.key, "web-1");
  expect([first.clash, await namesOf(first)]).toEqual([undefined, [null]]);
  await linkBareMachine(hub, first);
  const second = await hub.enrol(hub.key, "WEB-1");
  expect(second.clash).toEqual({ name: tag(second, "WEB-1"), others: 1 });
  expect(await namesOf(first, second)).toEqual([tag(first), tag(second, "WEB-1")]);
  const laptop = newHost();
  await laptop.succeed("login", hub.url, "--key", hub.key, "--no-enrol");
  expect(await laptop.succeed("connect", "list")).toContain(`\t${tag(first)}\t-\tbare\t0 (behind)`);
  expect((await findMachine(client, tag(second))).id).toBe(second.id);

  await hub.api("machines.update", { machine: tag(first), name: "shop" });
  const third = await hub.enrol(hub.key, "shop");
  expect(await namesOf(first, third)).toEqual(["shop", tag(third, "shop")]);
  expect((await findMachine(client, "shop")).id).toBe(first.id);
  await hub.api("machines.update", { machine: "shop", name: null });
  expect(await namesOf(first, third)).toEqual([tag(first), null]);

  await hub.api("machines.enrol", { id: second.id, proof: "p".repeat(32), hostname: "shop" });
  expect(await namesOf(first, second, third)).toEqual([null, tag(second, "shop"), tag(third, "shop")]);
  await hub.api("machines.remove", { machine: tag(second, "shop") });
  expect(await namesOf(third)).toEqual([null]);

  await hub.enrol(await hub.addUser("dev"), "shop");
  expect(await namesOf(third)).toEqual([tag(third, "shop")]);
  await hub.api("users.delete", { user: "dev", remove_machines: true });
  expect(await namesOf(third)).toEqual([null]);
});

test("machines that enrol under one name at once are all tagged", async () => {
  const hub = await startHub();
  const machines = await Promise.all(Array.from({ length: 8 }, () => hub.enrol(hub.key, "web-1")));
  const names = (await hub.api("machines.list")).map(({ name }) => name);
  expect(names.sort()).toEqual(machines.map((machine) => tag(machine)).sort());
});

test("namesakes that 0.1.0 stored are tagged when the hub opens its database", async () => {
  const folder = scratch();
  cpSync(join(import.meta.dirname, "../releases/stored/0.1.0"), folder, { recursive: true });
  querySqlite(
    join(folder, "hub/hub/hub.db"),
    `INSERT INTO machines (id, workspace_id, proof_hash, hostname, labels, epoch, audit_entries, audit_hash, created)
    SELECT column1 || substr(id, 7), workspace_id, '', column2, '{}', 0, 0, '', 1
    FROM machines, (VALUES ('aaaaaa', 'twin'), ('bbbbbb', 'TWIN'), ('cccccc', 'single'))`,
  );
  const hub = await restoreHub(folder);
  expect(await hub.query("SELECT name FROM machines WHERE created = 1 ORDER BY id")).toEqual(
    ["twin~aaaaaa", "TWIN~bbbbbb", null].map((name) => ({ name })),
  );
});

test("a rebuilt server is warned, and the step that it is told keeps the old one's name, labels and chats", async () => {
  const hub = await startHub();
  const client = await hub.connect();
  const old = await startMachine(hub, "web-1", { config: { sandbox: "off" } });
  await hub.api("machines.update", { machine: old.id, name: "shop", labels: { env: "prod", rack: "a" } });
  const chat = await openChat(client, old);
  await chat.send("!echo said before");
  await chat.has(1, "done");
  await old.succeed("chat", "-p", "!echo typed there");
  const chats = () => client.call("chats.list", {});
  await expect.poll(chats).toMatchObject([{ terminal: true, running: false }, { running: false }]);
  const { credential } = JSON.parse(readFileSync(credentialsOf(old), "utf8")).machine;
  await old.daemon.kill("SIGTERM");
  await becomes(client, old, false);

  const rebuilt = newHost();
  const login = ["login", hub.url, "--key", await enrolKey(hub), "--name", "web-1", "--label", "rack=b"];
  const { stderr } = await rebuilt.run(...login);
  const [, step] = /^ {2}farhand (connect replace .*)$/m.exec(stderr);
  expect(stderr).toContain("Another machine is called web-1 too");
  expect(await old.succeed(...step.replaceAll("'", "").split(" "))).toContain("Replaced shop.");

  const [successor, ...rest] = await hub.api("machines.list");
  expect([successor, rest]).toMatchObject([{ name: "shop", labels: { env: "prod", rack: "b" } }, []]);
  await expect(hub.api("auditHead", {}, credential)).rejects.toMatchObject({ kind: "auth" });

  // The mirror works in order, so it has caught up once it has copied a new chat.
  rebuilt.configure({
    sandbox: "off",
    remote: { enabled: true, roots: [rebuilt.work], require_trust: false },
  });
  await rebuilt.startDaemon().prints("Linked to");
  await (await openChat(client, successor)).send("!echo said after");
  await expect.poll(chats).toMatchObject([{ title: "!echo said after" }, {}, {}]);
  const [, ...inherited] = await chats();
  for (const one of inherited)
    expect([one.machine, one.kind, one.diverged]).toEqual([successor.id, "agent", undefined]);
  const read = async ({ id }) => JSON.stringify(await hub.api("chats.read", { session: id, after: 0 }));
  expect(await Promise.all(inherited.map(read))).toEqual(
    ["typed there", "said before"].map((said) => expect.stringContaining(said)),
  );
  expect((await client.call("vitals.read", { machine: successor.id })).memory).toBeGreaterThan(0);
  await hub.api("chats.delete", { session: chat.session });
  expect(await chats()).toHaveLength(2);
});

test("only an offline machine is replaced, by its owner or a shared one's admin, and with one of the same owner", async () => {
  const hub = await startHub();
  const dev = await hub.addUser("dev", "--allow", "run");
  const sharedKey = await enrolKey(hub, { shared: true });
  const twice = async (key) => [await hub.enrol(key, "web-1"), await hub.enrol(key, "web-1")];
  const [devs, shared] = [await twice(dev), await twice(sharedKey)];
  const replace = ([old, successor], as) =>
    hub.api("machines.replace", { machine: old.id, successor: successor.id }, as).then(
      () => "done",
      ({ kind }) => kind,
    );

  expect(await replace(devs, hub.key)).toBe("denied");
  expect(await replace(devs, await enrolKey(hub, {}, dev))).toMatch(/auth|denied/);
  expect(await replace(devs, devs[1].credential)).toMatch(/auth|denied/);
  expect(await replace(shared, dev)).toBe("denied");
  expect(await replace([devs[0], shared[0]], dev)).toBe("denied");
  expect(await replace([shared[0], devs[0]], hub.key)).toBe("denied");
  await linkBareMachine(hub, devs[1]);
  expect(await replace(devs.toReversed(), dev)).toBe("conflict");
  expect(await hub.api("machines.list")).toHaveLength(4);

  expect([await replace(devs, dev), await replace(shared, hub.key)]).toEqual(["done", "done"]);
  expect((await hub.api("machines.list")).map(({ id }) => id).sort()).toEqual(
    [devs[1].id, shared[1].id].sort(),
  );

  const third = await hub.enrol(sharedKey, "web-1");
  await replace([shared[1], third], hub.key);
  const locate = ({ id }, as) => hub.api("account.locate", { kind: "machine", id }, as);
  expect(await locate(shared[0], dev)).toEqual({ workspace: null, successor: third.id });
  await hub.api("workspaces.create", { name: "lab" });
  expect(await locate(shared[0], await hub.addUser("far", "--workspace", "lab"))).toEqual({
    workspace: null,
  });
});

test.for(["login", "logout"])(
  "%s on a cloned disk without its machine.json ends none of the original's credentials",
  async (first) => {
    const hub = await startHub();
    const [original, clone] = [newHost(), newHost()];
    const { key } = await hub.api("keys.create", { kind: "api", name: "device" });
    await original.succeed("login", hub.url, "--key", key, "--name", "web-1");
    const saved = JSON.parse(readFileSync(credentialsOf(original), "utf8"));
    // As after a sign-in through the browser, whose key a logout ends.
    saved.logins[saved.workspace].device = true;
    writeFileSync(credentialsOf(original), JSON.stringify(saved));
    cpSync(credentialsOf(original), credentialsOf(clone));

    if (first === "login")
      await clone.succeed("login", hub.url, "--key", await enrolKey(hub), "--name", "web-2");
    await clone.succeed("logout");
    expect(await hub.api("auditHead", {}, saved.machine.credential)).toMatchObject({ entries: 0 });
    expect(await original.succeed("connect", "list")).toMatch(/^web-1\t/);
  },
);

function credentialsOf({ environment }) {
  return farhandPaths(environment).credentials;
}
