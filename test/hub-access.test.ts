import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { Connection } from "../src/client/connection.ts";
import { dialHub } from "../src/platform/dial.ts";
import { CSRF_HEADER, ROUTES } from "../src/protocol/http.ts";
import { mintSessionId } from "../src/protocol/ids.ts";
import { openChat, startFleet, startHub } from "./support/fleet.ts";
import { newHost } from "./support/host.ts";

/** The status that a WebSocket handshake gets. */
function handshake(hub, route, headers) {
  const socket = new WebSocket(new URL(route, hub.url), { headers });
  socket.on("error", () => undefined);
  const opened = new Promise((resolve) => {
    socket.on("open", () => resolve(101));
    socket.on("unexpected-response", (_request, response) => resolve(response.statusCode));
  });
  return opened.finally(() => socket.terminate());
}

async function browserSession(hub) {
  const response = await hub.request(ROUTES.session, { as: null, method: "POST", body: { key: hub.key } });
  const setCookie = response.headers.get("set-cookie");
  return { setCookie, cookie: setCookie.split(";")[0], csrf: (await response.json()).csrf };
}

async function enrol(hub, id = crypto.randomUUID(), as = hub.key, proof = "p".repeat(32)) {
  const response = await hub.request(ROUTES.machines, {
    as,
    method: "POST",
    body: { id, proof, hostname: "bare" },
  });
  return { id, status: response.status, ...(await response.json()) };
}

test("each route takes only the credentials that it is for", async () => {
  const hub = await startHub();
  const keys = {
    nobody: null,
    wrong: "fh_api_wrong",
    admin: hub.key,
    member: await hub.addUser("dev"),
    enrol: await hub.succeed("hub", "key", "create", "ops", "--enrol"),
    machine: (await enrol(hub)).credential,
  };
  const expected = [
    ["GET", ROUTES.session, ["admin", "member"]],
    ["GET", ROUTES.machines, ["admin", "member"]],
    ["POST", ROUTES.machines, ["admin", "member", "enrol"]],
    ["POST", ROUTES.enrolmentKeys, ["admin", "member"]],
    ["POST", ROUTES.models, ["admin"]],
    ["POST", ROUTES.modelChoices, ["admin"]],
    ["POST", ROUTES.gateway, ["machine"]],
    ["GET", ROUTES.auditHead, ["machine"]],
    ["SOCKET", ROUTES.windowSocket, ["admin", "member"]],
    ["SOCKET", ROUTES.onwardSocket, []],
    ["SOCKET", ROUTES.machineLink, ["machine"]],
    ["DELETE", ROUTES.session, ["admin", "member", "enrol", "machine"]],
  ];
  expect(new Set(expected.map(([, route]) => route))).toEqual(new Set(Object.values(ROUTES)));

  for (const [method, route, allowed] of expected) {
    const admitted = [];
    for (const [who, as] of Object.entries(keys)) {
      const status =
        method === "SOCKET"
          ? await handshake(hub, route, as ? { authorization: `Bearer ${as}` } : {})
          : (await hub.request(route, { as, method })).status;
      expect(status).toBeLessThan(500);
      if (status !== 401 && status !== 403) admitted.push(who);
    }
    expect(admitted, `${method} ${route}`).toEqual(allowed);
  }
});

test("a cookie is out of scripts' reach, and works only with the page's token and origin", async () => {
  const hub = await startHub();
  const { setCookie, cookie, csrf } = await browserSession(hub);
  expect(setCookie).toMatch(/HttpOnly.*SameSite=Strict/);
  const own = new URL(hub.url).origin;
  const post = async (headers) =>
    (await hub.request(ROUTES.enrolmentKeys, { as: null, method: "POST", headers: { cookie, ...headers } }))
      .status;

  expect(await post({ origin: own, [CSRF_HEADER]: csrf })).toBe(200);
  expect(await post({ origin: own })).toBe(403);
  expect(await post({ origin: own, [CSRF_HEADER]: "guess" })).toBe(403);
  expect(await handshake(hub, ROUTES.windowSocket, { cookie, origin: own })).toBe(101);
  expect(await handshake(hub, ROUTES.windowSocket, { cookie })).toBe(403);
  for (const origin of ["https://evil.example", "http://127.0.0.1:1", "null"]) {
    expect(await post({ origin, [CSRF_HEADER]: csrf })).toBe(403);
    expect(await handshake(hub, ROUTES.windowSocket, { cookie, origin })).toBe(403);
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
    'lacks the "Run commands" permission',
  );
  expect(
    await complaint("--key", await hub.addUser("far", "--allow", "run", "--workspace", "other")),
  ).toContain("not_found");
  await hub.succeed("hub", "set", "agents", "off");
  expect(await complaint()).toContain("Agents are switched off");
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
  const [victim, rogue] = [await enrol(hub), await enrol(hub)];
  expect((await enrol(hub, victim.id, hub.key, "q".repeat(32))).status).toBe(409);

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
  const { key } = await (await hub.request(ROUTES.enrolmentKeys, { method: "POST" })).json();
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
