import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { CSRF_HEADER, ROUTES } from "../../src/protocol/http.ts";
import { openChat, startFleet, startHub } from "../support/fleet.ts";
import { handshake } from "../support/handshake.ts";
import { newHost } from "../support/host.ts";

async function browserSession(hub) {
  const response = await hub.request(ROUTES.session, { as: null, method: "POST", body: { key: hub.key } });
  const setCookie = response.headers.get("set-cookie");
  return { setCookie, cookie: setCookie.split(";")[0], csrf: (await response.json()).csrf };
}

test("a cookie is out of scripts' reach, and works only with the page's token and origin", async () => {
  const hub = await startHub();
  const { setCookie, cookie, csrf } = await browserSession(hub);
  expect(setCookie).toMatch(/HttpOnly.*SameSite=Strict/);
  const own = new URL(hub.url).origin;
  const post = async (headers) =>
    (await hub.request("api/v1/keys", { as: null, method: "POST", headers: { cookie, ...headers } })).status;

  expect(await post({ origin: own, [CSRF_HEADER]: csrf })).toBe(200);
  expect(await post({ origin: own })).toBe(403);
  expect(await post({ origin: own, [CSRF_HEADER]: "guess" })).toBe(403);
  expect(await handshake(hub, ROUTES.clientSocket, { cookie, origin: own })).toBe(101);
  expect(await handshake(hub, ROUTES.clientSocket, { cookie })).toBe(403);
  for (const origin of ["https://evil.example", "http://127.0.0.1:1", "null"]) {
    expect(await post({ origin, [CSRF_HEADER]: csrf })).toBe(403);
    expect(await handshake(hub, ROUTES.clientSocket, { cookie, origin })).toBe(403);
  }
});

test("a hub answers only to its own names, and serves under its public URL's path", async () => {
  const hub = await startHub({ args: ["--public-url", "https://ops.example.com/fleet"] });
  const statusFor = async (host, path = "") => {
    const [response] = await once(get(hub.url + path, { headers: { host } }), "response");
    return response.resume().statusCode;
  };
  for (const host of ["localhost:1", "[::1]:80", "ops.example.com"]) expect(await statusFor(host)).toBe(200);
  for (const host of ["evil.example", "127.0.0.1.evil.example"]) expect(await statusFor(host)).toBe(403);
  for (const path of ["healthz", "fleet/healthz"]) expect(await statusFor("ops.example.com", path)).toBe(200);
  expect(await (await hub.request("fleet/machines/deep-link")).text()).toContain('<base href="/fleet/"');
});

test("a bare hub starts with agents off, and each switch names itself", async () => {
  const bare = newHost({ FARHAND_PORT: "0" });
  await bare.start(["hub"]).prints("Agents are off");

  const { hub, machine } = await startFleet();
  const complaint = async (...args) => (await machine.run("ask", "alpha", "!true", ...args)).stderr;
  expect(await complaint("--key", await hub.addUser("viewer"))).toContain(
    'lacks the "Run commands" permission. An admin (ops) can change that under Admin → People',
  );
  expect(
    await complaint("--key", await hub.addUser("far", "--allow", "run", "--workspace", "other")),
  ).toContain("not_found");
  await hub.succeed("hub", "set", "agents", "off");
  expect(await complaint()).toMatch(/Agents are switched off.*\(ops\).*Admin → Agents/);
});

test("a chat is private to its author, whoever a call claims to be from", async () => {
  const { hub, machine } = await startFleet();
  const chat = await openChat(await hub.connect(), machine);
  const { session } = chat;
  const other = await hub.connect(await hub.addUser("dev", "--admin", "--allow", "run"));
  const overheard = [];
  other.on("session.events", (span) => overheard.push(span));
  const author = { ...(await (await hub.request(ROUTES.session)).json()).user };

  for (const method of ["session.subscribe", "chats.read", "session.send", "session.delete"]) {
    const params = { session, after: 0, id: "x", text: "!true" };
    await expect(other.peer.forward(method, params, author), method).rejects.toMatchObject({
      kind: "not_found",
    });
  }
  await expect(other.call("mirror.read", { session, after: 0 })).rejects.toMatchObject({
    kind: "unsupported",
  });
  await chat.send("!echo private");
  await chat.has(1, "done");
  expect(await other.call("chats.list", {})).toEqual([]);
  expect(overheard).toEqual([]);
});

test("a machine can't take another's id or speak for its sessions", async () => {
  const hub = await startHub();
  const [victim, rogue] = [await hub.enrol(), await hub.enrol()];
  await expect(
    hub.api("machines.enrol", { id: victim.id, proof: "q".repeat(32), hostname: "x" }),
  ).rejects.toMatchObject({ kind: "conflict" });

  const link = await Connection.open({
    dial: (signal) => dialHub(new URL(ROUTES.machineLink, hub.url), rogue.credential, signal),
    introduce: (peer) => peer.call("link.open", { os: "", arch: "", version: "" }),
    onCall: () => [],
  });
  onTestFinished(() => link.close());
  const { peer } = link;
  peer.notify("session.events", { session: mintSessionId(victim.id), after: 0, through: 1, events: [] });
  expect(await peer.closed).toMatchObject({ kind: "denied" });
});

test("an enrolment key from the page works once, and leaves no login on the machine", async () => {
  const hub = await startHub();
  const { key } = await hub.api("keys.create", { kind: "enrol", single_use: true });
  const [first, second] = [newHost(), newHost()];
  await first.succeed("login", hub.url, "--key", key);
  expect(readFileSync(join(first.farhandHome, "credentials.json"), "utf8")).not.toMatch(/fh_(api|enrol)/);
  expect((await first.run("connect", "list")).stderr).toContain("error (auth)");
  expect((await second.run("login", hub.url, "--key", key)).stderr).toContain("error (auth)");
});

test("ending a key closes its sockets and the browser sessions that it began", async () => {
  const hub = await startHub();
  const [connection, { cookie }] = [await hub.connect(), await browserSession(hub)];
  await hub.request(ROUTES.session, { method: "DELETE" });
  await expect.poll(() => connection.status).toMatchObject({ state: "closed", problem: { kind: "auth" } });
  expect((await hub.request(ROUTES.session, { as: null, headers: { cookie } })).status).toBe(401);
});
