import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { allChats, allMachines, syncChats, syncMachines } from "../../src/client/lists.ts";
import { findMachine, findMachines } from "../../src/fleet/targets.ts";
import { machineCursor } from "../../src/protocol/lists.ts";
import { becomes, openChat, startFleet, startHub, startMachines } from "../support/fleet.ts";
import { addChats, addMachines } from "../support/many.ts";

const ids = (rows) => rows.map(({ id }) => id);

test("lists of more than a page are whole, names resolve at the hub, and the oldest short id is found", async () => {
  const hub = await startHub();
  await addMachines(hub, 2_100);
  await addChats(hub, 1_100);
  const client = await hub.connect();

  const machines = await hub.api("machines.list");
  expect(machines).toHaveLength(2_100);
  expect(await allMachines(client)).toEqual(machines);
  expect(ids((await syncMachines(client)).rows).sort()).toEqual(ids(machines).sort());
  const chats = await hub.api("chats.list");
  expect(chats).toHaveLength(1_100);
  expect(await allChats(client)).toEqual(chats);
  expect(await allChats(client, { search: "chat" })).toEqual(chats);

  await hub.api("machines.remove", { machine: machines[2_000].hostname });
  const page = await hub.api("machines.list", { after: machineCursor(machines[2_000]), limit: 2 });
  expect(page).toEqual(machines.slice(2_001, 2_003));
  await expect(hub.api("chats.list", { after: "yesterday" })).rejects.toThrow("CREATED,ID");

  await hub.api("machines.update", { machine: "node-7", name: "Überwachung" });
  expect(await findMachine(client, "üBER")).toMatchObject({ hostname: "node-7", labels: { rack: "r7" } });
  const asked = machines.slice(0, 1_500).reverse();
  const found = await findMachines(client, `!rack=r7,${asked.map(({ hostname }) => hostname)}`);
  expect(found).toEqual(asked.filter(({ labels }) => labels.rack !== "r7"));

  await hub.succeed("login", hub.url, "--key", hub.key, "--no-enrol");
  expect(await hub.succeed("sessions", "rename", "abc0", "Oldest")).toContain("_abc0");
  expect(JSON.parse(await hub.succeed("sessions", "list", "--json"))).toHaveLength(
    (await allChats(client)).length,
  );
});

test("a copy that hears no notice catches up with each kind of change, and is sent little else", async () => {
  const { hub, model, machine } = await startFleet();
  await addMachines(hub, 1_500);
  await addChats(hub, 300);
  const [ops, sam] = [await hub.connect(), await hub.connect(await hub.addUser("sam", "--allow", "run"))];
  let received = 0;
  const counting = (connection) => ({
    async call(method, params) {
      const answer = await connection.call(method, params);
      received += answer.parts?.flatMap(({ rows }) => rows).length ?? 0;
      return answer;
    },
  });
  const lasting = (rows) =>
    rows.map(({ audit, last_seen, ...row }) => row).sort((a, b) => a.id.localeCompare(b.id));
  const copies = [
    { sync: syncMachines, whole: allMachines, of: ops },
    { sync: syncChats, whole: allChats, of: ops },
    { sync: syncChats, whole: allChats, of: sam },
  ].map((list) => ({ ...list, copy: undefined }));
  async function catchUp() {
    for (const list of copies) {
      await expect
        .poll(async () => {
          list.copy = await list.sync(counting(list.of), list.copy);
          expect(lasting(list.copy.rows)).toEqual(lasting(await list.whole(list.of)));
          return true;
        })
        .toBe(true);
    }
  }
  await catchUp();
  expect(await syncMachines(ops, copies[0].copy)).toBe(copies[0].copy);
  expect(await syncChats(ops, copies[1].copy)).toBe(copies[1].copy);

  const chat = await openChat(ops, machine);
  const { session } = chat;
  const listed = (like) => expect.poll(() => ops.call("chats.list", { id: session })).toMatchObject([like]);
  const other = await openChat(sam, machine);
  model.reply("Hello.");
  for (const change of [
    () => chat.send("hi").then(() => listed({ unread: true })),
    () => ops.call("chats.seen", { session, seq: 1_000 }),
    () => ops.call("chats.share", { session, access: "watch" }),
    () => ops.call("chats.share", { session, access: "drive" }),
    () => ops.call("chats.share", { session, access: null }),
    () => sam.call("chats.share", { session: other.session, access: "watch" }),
    () => hub.api("machines.update", { machine: "node-5", labels: { env: "prod" } }),
    () => machine.daemon.kill("SIGTERM").then(() => becomes(ops, machine, false)),
    () => ops.call("chats.rename", { session, id: "r", title: "Renamed" }),
    () => machine.restart().then(() => becomes(ops, machine, true)),
    () => ops.call("chats.delete", { session }),
    () => hub.enrol(),
    () => hub.api("machines.remove", { machine: "node-6" }),
    () => copies.pop() && hub.api("users.update", { user: "sam", disabled: true }),
  ]) {
    await change();
    received = 0;
    await catchUp();
    expect(received, String(change)).toBeLessThan(100);
  }
});

test("a fan-out's chats are listed only on request, until a person writes in one", async () => {
  const { hub, model, machines, laptop } = await startMachines(["web-1", "web-2", "web-3"]);
  const [one, two, spared] = machines;
  const ops = await hub.connect();
  for (const { model } of [one, two]) model.reply("Fine.");
  laptop.write({ "lists/web.txt": "\uFEFFweb-* # all\r\n" });
  const file = `@${laptop.work}/lists/web.txt`;
  const typo = await laptop.start(["ask", `${file},!web-4`, "How is the disk?"]).exited;
  expect(typo).toMatchObject({ code: 1, stderr: expect.stringContaining('"!web-4" matches no machine') });
  await laptop.succeed("ask", `!web-3,${file}`, "How is the disk?");
  expect(spared.model.requests).toEqual([]);

  const part = { fan_out: true, running: false };
  await expect.poll(() => hub.api("chats.list", { all: true })).toMatchObject([part, part]);
  expect(await hub.api("chats.list", { all: false })).toEqual([]);
  expect((await syncChats(ops)).rows).toEqual([]);
  const [{ id }] = await hub.api("chats.list", { search: "disk", machine: one.id });
  const listedOn = async (host, ...flags) =>
    JSON.parse(await host.succeed("sessions", "list", "--json", ...flags));
  expect(await listedOn(one)).toEqual([]);
  expect(await listedOn(laptop, "--all")).toHaveLength(2);

  one.model.reply("Half full.");
  await (await openChat(ops, one, id)).send("And /var?");
  await expect.poll(async () => ids(await hub.api("chats.list"))).toEqual([id]);
  expect(await listedOn(one)).toEqual([expect.not.objectContaining({ fan_out: true })]);

  model.step({ calls: [["ask_agents", { hostnames: ["!web-1", "web-*"], prompt: "Any news?" }]] });
  for (const each of [model, two.model]) each.reply("None.");
  await laptop.succeed("chat", "--machine", `${file},!web-3`, "--mode", "auto", "-p", "Ask around");
  await expect
    .poll(() => hub.api("chats.list", { search: "news" }))
    .toMatchObject([{ ...part, machine: two.id }]);

  await laptop.succeed("connect", "cp", `${laptop.work}/lists/web.txt`, `${file},!web-3:`);
  const { results } = await hub.api("exec", { machines: "*,!web-1", command: "cat web.txt" });
  expect(results.map(({ hostname, status }) => `${hostname} ${status}`)).toEqual([
    "web-2 ok",
    "web-3 failed",
  ]);
  const session = mintSessionId(two.id);
  two.model.step({ calls: [["file_write", { path: "note", content: "" }]] });
  await ops.call("session.create", { session, kind: "ask", mode: "manual", fan_out: true });
  await ops.call("session.send", { session, id: "first", text: "Write a note" });
  await expect.poll(() => ops.call("inbox.list", {})).toMatchObject([{ session }]);
  await expect(hub.api("exec", { machines: file, command: "true" })).rejects.toThrow("Only the command line");
});
