import { expect, test } from "vitest";
import { openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";
import { invite, PASSWORD, signIn } from "../support/sign-in.ts";

const refusal = (kind, more = {}) => expect.objectContaining({ kind, ...more });
const takenAt = (name) => refusal("conflict", { field: expect.objectContaining({ name }) });
const userNamed = async (hub, name) => (await hub.api("users.list")).find((user) => user.name === name);
const whoIs = async (hub, name) =>
  (await (await signIn(hub, { name, password: PASSWORD }))("session.get")).user.name;

test("permissions that are granted and withdrawn at once all take effect", async () => {
  const hub = await startHub();
  await hub.addUser("dev");
  const atOnce = (...changes) =>
    Promise.all(changes.map((change) => hub.api("users.update", { user: "dev", ...change })));
  await atOnce({ grant: ["run"] }, { grant: ["terminal"] }, { budget: 5 });
  expect(await userNamed(hub, "dev")).toMatchObject({ permissions: ["run", "terminal"], budget: 5 });
  await atOnce({ withdraw: ["run"] }, { withdraw: ["terminal"] }, {});
  expect((await userNamed(hub, "dev")).permissions).toEqual([]);
});

test("names that differ only in case are one, and no name is another's address", async () => {
  const hub = await startHub();
  const workspace = (await hub.api("session.get")).workspace.id;
  const add = (name, email) => hub.api("users.invite", { name, email, workspace });
  const twins = { Ünal: "ünal", Иван: "ИВАН", Οδυσσεύς: "ΟΔΥΣΣΕΎΣ", Straße: "STRASSE", İpek: "ipek" };
  for (const [name, twin] of Object.entries(twins)) {
    await add(name);
    await expect(add(twin), twin).rejects.toEqual(takenAt("name"));
  }
  await hub.api("workspaces.create", { name: "Équipe" });
  await expect(hub.api("workspaces.create", { name: "équipe" })).rejects.toEqual(takenAt("name"));

  await add("प्रिया", "priya@example.com");
  await add("qa@example.com");
  await expect(add("Priya@Example.com")).rejects.toEqual(takenAt("name"));
  await expect(add("eve", "qa@example.com")).rejects.toEqual(takenAt("email"));
  const rename = (user, name) => hub.api("users.update", { user, name });
  await expect(rename("иван", "priya@example.com")).rejects.toEqual(takenAt("name"));
  await rename("प्रिया", "priya@example.com");
  await rename("иван", "ИВАН");
  expect(await userNamed(hub, "ИВАН")).toBeDefined();
});

test("twins from an older database each sign in, and can be changed", async () => {
  const hub = await startHub();
  await invite(hub, "Ünal", { email: "unal@example.com" });
  for (const [made, name] of Object.entries({ second: "ünal", third: "unal@example.com" })) {
    await hub.addUser(made);
    await hub.query(
      `UPDATE users SET name = '${name}', password = (SELECT max(password) FROM users) WHERE name = '${made}'`,
    );
  }
  for (const name of ["Ünal", "ünal", "unal@example.com"]) expect(await whoIs(hub, name)).toBe(name);
  await expect(hub.api("users.update", { user: "ÜNAL", budget: 1 })).rejects.toEqual(refusal("ambiguous"));
  await hub.api("users.update", { user: "Ünal", name: "Ünal", email: "unal@example.com", budget: 1 });
  await hub.api("users.update", { user: "ünal", name: "other" });
  expect(await whoIs(hub, "ÜNAL")).toBe("Ünal");
});

test("someone who is renamed keeps their keys, machines and shares, and one who is deleted leaves only records", async () => {
  const { hub, machine } = await startFleet();
  const key = await hub.addUser("dev", "--allow", "run");
  const [own, window] = [await startMachine(hub, "laptop", { key }), await hub.connect(key)];
  const chat = await openChat(window, machine);
  await chat.send("!echo a-private-word");
  await expect.poll(() => window.call("chats.list", {})).toMatchObject([{ title: "!echo a-private-word" }]);
  await chat.call("chats.share", { access: "watch" });

  const ops = await hub.connect();
  const sum = () => ops.call("lists.sum", { list: "machines" });
  const before = await sum();
  await hub.succeed("hub", "user", "rename", "dev", "Dana");
  expect((await hub.api("session.get", {}, key)).user.name).toBe("Dana");
  expect(await sum()).not.toEqual(before);
  const [shared] = await hub.api("chats.list");
  expect([shared.shared_by, shared.sharer_gone]).toEqual(["Dana", undefined]);

  await expect(hub.api("users.delete", { user: "ops" })).rejects.toEqual(refusal("denied"));
  expect((await hub.run("hub", "user", "delete", "ops", "--remove-machines")).stderr).toContain("last admin");
  await expect(hub.api("users.delete", { user: "dana" })).rejects.toThrow("laptop");
  await hub.api("users.delete", { user: "dana", remove_machines: true });
  await expect.poll(() => window.status).toMatchObject({ state: "closed", problem: { kind: "auth" } });
  await own.daemon.prints("no longer accepts this machine");
  expect((await hub.api("machines.list")).map(({ hostname }) => hostname)).toEqual(["alpha"]);
  expect(await hub.api("chats.list")).toEqual([]);
  expect(await hub.query("SELECT seq FROM chat_events")).toEqual([]);
  const log = (await hub.api("audit.list")).map(({ actor, action, target }) => [actor, action, target]);
  expect(log).toContainEqual(["dev", "session.send", "alpha"]);
  expect(log).toContainEqual(["ops", "user.delete", "Dana"]);
  expect(await hub.api("chats.list", {}, await hub.addUser("Dana"))).toEqual([]);
});

test("a browser that was signed out is told why", async () => {
  const hub = await startHub();
  const workspace = (await hub.api("session.get")).workspace.id;
  const ways = {
    disabled: (user) => hub.succeed("hub", "user", "disable", user),
    deleted: (user) => hub.api("users.delete", { user }),
    removed: (user) => hub.api("members.remove", { workspace, user }),
    everywhere: (user) => hub.api("users.signOut", { user }),
  };
  for (const [word, end] of Object.entries(ways)) {
    const browser = await signIn(hub, { key: await hub.addUser(word) });
    expect((await browser("session.options")).ended).toBeNull();
    await end(word);
    expect((await browser("session.options")).ended).toContain(word);
  }
});

test("a hub's admin is listed as one, and a role can't bring back a member or be lost by adding them", async () => {
  const hub = await startHub();
  const workspace = (await hub.api("session.get")).workspace.id;
  await hub.addUser("dev");
  await hub.api("members.update", { workspace, user: "dev", admin: true });
  await hub.api("members.put", { workspace, user: "DEV" });
  expect(await hub.api("members.list", { workspace })).toMatchObject([
    { name: "dev", admin: true, hub_admin: false },
    { name: "ops", admin: true, hub_admin: true },
  ]);
  await hub.api("members.remove", { workspace, user: "dev" });
  await expect(hub.api("members.update", { workspace, user: "dev", admin: true })).rejects.toEqual(
    refusal("not_found"),
  );
});

test("a workspace is not deleted while it is someone's only one", async () => {
  const hub = await startHub();
  await hub.addUser("dev", "--workspace", "lab");
  const [main, lab] = await hub.api("workspaces.list");
  await expect(hub.api("workspaces.delete", { workspace: lab.id })).rejects.toThrow(/only workspace of dev/);
  await hub.api("members.put", { workspace: main.id, user: "dev" });
  await hub.api("workspaces.delete", { workspace: lab.id });
});

test("a turn still asks other machines after a switch of workspace, and its things are found only by their owner", async () => {
  const { hub, model } = await startFleet();
  const { browser } = await invite(hub, "dev", { permissions: ["run"] });
  const key = await hub.addUser("dev");
  const machine = await startMachine(hub, "beta", { model, key });
  machine.setRules({ mode: "bypass" });
  const home = (await browser("session.get")).workspace;
  const lab = await hub.api("workspaces.create", { name: "lab" });
  await hub.api("members.put", { workspace: lab.id, user: "dev" });
  const window = await hub.connect(browser.secret);
  const chat = await openChat(window, machine);
  model.call("ask_user", { question: "Ready?", options: [{ label: "yes" }, { label: "no" }] });
  model.call("ask_agent", { hostname: "alpha", prompt: "Who are you?" });
  model.reply("I am alpha.");
  model.reply("Done.");
  await chat.send("Ask alpha.");
  const [card] = await chat.has(1, "card");
  await browser("session.switch", { workspace: lab.id });
  expect((await browser("session.get")).workspace).toEqual(lab);

  const again = await openChat(await hub.connect(key), machine, chat.session);
  await again.answer(card, "reply", { note: "yes" });
  await again.has(1, "done");
  expect(model.results().at(-1)).toContain("I am alpha.");

  const run = await machine.succeed("connect", "exec", "*", "--key", key, "--detach", "--", "true");
  const stranger = await hub.addUser("far", "--workspace", "lab");
  for (const thing of [
    { kind: "chat", id: chat.session },
    { kind: "machine", id: machine.id },
    { kind: "run", id: run },
  ]) {
    expect(await browser("account.locate", thing)).toEqual({ workspace: home });
    expect(await hub.api("account.locate", thing, stranger)).toEqual({ workspace: null });
  }
  const inLab = await hub.addUser("ops", "--workspace", "lab");
  for (const [kind, id] of Object.entries({ chat: chat.session, run }))
    expect(await hub.api("account.locate", { kind, id }, inLab)).toEqual({ workspace: null });
});
