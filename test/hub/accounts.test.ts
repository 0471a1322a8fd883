import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { openChat, startFleet, startHub } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { needSandbox } from "../support/programs.ts";
import { invite, PASSWORD, signIn, tokenIn } from "../support/sign-in.ts";

const refusal = (kind) => expect.objectContaining({ kind });
const closes = (connection) =>
  expect.poll(() => connection.status).toMatchObject({ state: "closed", problem: { kind: "auth" } });

test("an invitation works once, guessing is limited, and the hub's shell is a way back in", async () => {
  useProcesses("hub");
  const hub = await startHub();
  const { browser, accept } = await invite(hub, "dev", { email: "Dev@Example.com" });
  await expect(accept()).rejects.toEqual(refusal("auth"));
  await expect(invite(hub, "DEV")).rejects.toEqual(refusal("conflict"));
  await signIn(hub, { name: " dev@example.COM ", password: PASSWORD });
  const attempt = (name, password) => signIn(hub, { name, password }).catch((error) => error);
  expect(await attempt("nobody", PASSWORD)).toEqual(await attempt("ops", PASSWORD));

  const guesses = await Promise.all(
    Array.from({ length: 14 }, (_, guess) => attempt("dev", `guess ${guess}`)),
  );
  expect(guesses.filter(({ kind }) => kind === "auth")).toHaveLength(10);
  await hub.crash();
  await hub.restart();
  expect(await attempt("dev", PASSWORD)).toEqual(refusal("rate_limited"));

  const token = tokenIn(await hub.succeed("hub", "user", "invite", "dev"));
  await signIn(hub, { token, password: "a new long password" }, "api/v1/invitation");
  await expect(browser("session.get")).rejects.toEqual(refusal("auth"));
  await signIn(hub, { name: "dev", password: "a new long password" });

  const log = await hub.api("audit.list");
  expect(log.map(({ action, target }) => `${action} ${target}`)).toEqual(
    expect.arrayContaining([
      "user.add dev",
      "user.invite dev",
      "sign-in dev",
      "sign-in.refused dev",
      "password.set dev",
      "agents.set hub",
    ]),
  );
  const stored = await hub.everythingStored();
  for (const secret of [PASSWORD, "guess 1", "nobody", token]) expect(stored).not.toContain(secret);
});

test("a key can't outlast the key that made it, or win more than its workspace", async () => {
  const hub = await startHub();
  const first = await hub.succeed("hub", "key", "create", "ops", "--expires", "2d", "--name", "deploys");
  const second = await hub.api("keys.create", { name: "child" }, first);
  const browser = await signIn(hub, { key: second.key });
  const third = await browser("keys.create", { name: "grandchild" });
  const other = await hub.api("workspaces.create", { name: "other" });
  await expect(browser("session.switch", { workspace: other.id })).rejects.toEqual(refusal("denied"));
  await expect(browser("account.setPassword", { password: PASSWORD })).rejects.toEqual(refusal("denied"));
  await expect(browser("users.reset", { user: "ops" })).rejects.toEqual(refusal("denied"));

  const listed = async () =>
    JSON.parse(await hub.succeed("hub", "key", "list", "--json")).filter(({ name }) => name);
  const { id } = (await listed()).find(({ name }) => name === "deploys");
  await expect(hub.api("keys.expire", { key: id, expires: "2999-01-01T00:00:00Z" }, first)).rejects.toEqual(
    refusal("invalid"),
  );
  await hub.succeed("hub", "key", "expire", id, "1h");
  const hoursLeft = (await listed()).map(({ expires }) =>
    Math.round((Date.parse(expires) - Date.now()) / 3_600_000),
  );
  expect(hoursLeft).toEqual([1, 1, 1]);

  const connection = await hub.connect(third.key);
  await hub.api("keys.revoke", { key: id });
  await closes(connection);
  expect(await listed()).toEqual([]);
  const brief = await hub.api("keys.create", { expires_in: 1 });
  await expect.poll(() => hub.api("session.get", {}, brief.key).catch((error) => error.kind)).toBe("auth");
});

test("disabling, removing and signing out close what is open", async () => {
  const hub = await startHub();
  const { browser } = await invite(hub, "dev");
  const { key } = await browser("keys.create");
  const elsewhere = await signIn(hub, { name: "dev", password: PASSWORD });
  await browser("session.endAll");
  await expect(elsewhere("session.get")).rejects.toEqual(refusal("auth"));

  const connection = await hub.connect(key);
  await hub.api("users.update", { user: "dev", disabled: true });
  await closes(connection);
  await expect(hub.api("session.get", {}, key)).rejects.toEqual(refusal("auth"));
  await expect(signIn(hub, { name: "dev", password: PASSWORD })).rejects.toEqual(refusal("denied"));
  await expect(hub.api("users.update", { user: "ops", admin: false })).rejects.toEqual(refusal("denied"));

  await hub.succeed("hub", "user", "enable", "dev");
  const { id: workspace } = (await hub.api("session.get")).workspace;
  const lead = await hub.addUser("lead");
  await expect(hub.api("members.remove", { workspace, user: "dev" }, lead)).rejects.toEqual(
    refusal("denied"),
  );
  await hub.api("members.put", { workspace, user: "lead", admin: true });
  const again = await hub.connect(key);
  await hub.api("members.remove", { workspace, user: "dev" }, lead);
  await closes(again);
});

test("a request whose body comes after its key was revoked is refused", async () => {
  const hub = await startHub();
  const { id, key } = await hub.api("keys.create");
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const held = request(`${hub.url}api/v1/admin/workspaces`, { method: "POST", headers });
  held.write("{");
  await expect
    .poll(async () => (await hub.api("keys.list")).find((known) => known.id === id).last_used)
    .not.toBeNull();
  await hub.api("keys.revoke", { key: id });
  const [response] = await once(held.end('"name": "late"}'), "response");
  expect(response.resume().statusCode).toBe(401);
});

test("login warns before it sends a key over plain HTTP, but not on loopback", async () => {
  const hub = await startHub();
  const login = async (url) => (await newHost().run("login", url, "--key", hub.key, "--no-enrol")).stderr;
  expect(await login(hub.url)).toBe("");
  // This address is not loopback by name, yet leads to the same hub.
  expect(await login(hub.url.replace("127.0.0.1", "0.0.0.0"))).toContain("is plain HTTP");
});

test("a shared chat can be watched or driven, by a guest with only their own rights", async (context) => {
  await needSandbox(context);
  const { hub, machine, model } = await startFleet({ config: { mode: "manual" } });
  machine.setRules({ mode: "bypass", deny: ["execute_command(rm *)"] });
  const [own, guests] = [await hub.connect(), await hub.connect(await hub.addUser("dev", "--allow", "run"))];
  const chat = await openChat(own, machine);
  await chat.send("!echo earlier");
  await chat.has(1, "done");
  await expect.poll(() => hub.api("chats.list")).toHaveLength(1);
  await machine.succeed("sessions", "share", chat.session, "watch");
  const guest = await openChat(guests, machine, chat.session);
  await guest.has(1, "done");
  expect(await guests.call("chats.list", {})).toMatchObject([{ access: "watch", shared_by: "ops" }]);
  await expect(guest.send("!id")).rejects.toThrow("ops has shared this chat to watch, not to drive.");

  await chat.call("chats.share", { access: "drive" });
  for (const method of ["session.delete", "chats.delete", "session.rename", "chats.share"])
    await expect(guest.call(method, { id: "x", title: "x", access: null }), method).rejects.toEqual(
      refusal("denied"),
    );
  await expect(guest.call("session.configure", { id: "up", mode: "auto" })).rejects.toEqual(
    refusal("denied"),
  );
  await guest.send("!echo driven");
  await chat.has(2, "done");
  // The owner skips the deny rule, and the guest must not borrow that by editing the owner's card.
  model.call("execute_command", { command: "touch made" });
  model.reply("Done.");
  await chat.send("Go");
  await guest.answer((await guest.has(1, "card"))[0], "allow", { command: "rm -f made" });
  await chat.has(3, "done");
  expect(chat.items("tool").map(({ status }) => status)).toEqual(["ok", "ok", "denied"]);

  await chat.call("chats.share", { access: null });
  await expect.poll(() => guest.view().state).toBe("failed");
  await chat.send("!echo private");
  await chat.has(4, "done");
  expect(JSON.stringify(guest.transcript())).not.toContain("private");
  expect(await guests.call("chats.list", {})).toEqual([]);
});
