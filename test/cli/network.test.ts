import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { lendModel, openChat, startHub, startMachine } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { CLIENT, startProvider } from "../support/identity-provider.ts";
import { useProcesses } from "../support/in-process.ts";
import { notesServer } from "../support/mcp-server.js";
import { INSIDE, makeAuthority, PROXY_PASSWORD, startTinyproxy } from "../support/office-network.ts";
import { needProgram } from "../support/programs.ts";
import { startPushService } from "../support/push-service.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { signIn } from "../support/sign-in.ts";

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections?.());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A network whose only way out is a proxy, and whose servers have certificates from a private authority. */
async function office(context) {
  const [authority, proxy] = [makeAuthority(context), await startTinyproxy(context)];
  const env = { HTTPS_PROXY: proxy.url, http_proxy: proxy.url, CURL_CA_BUNDLE: authority.file };
  return { authority, proxy, env };
}

/** A page, a search service and an MCP server. */
function startSites(notes) {
  const mcp = createMcpHandler(() => notesServer(notes));
  const server = createServer(async (request, response) => {
    const { method, headers, url } = request;
    if (url === "/page") return response.end("a page");
    if (url.startsWith("/search"))
      return response.end(JSON.stringify({ results: [{ title: "a hit", url: "https://example.com/" }] }));
    const body = method === "POST" ? await buffer(request) : undefined;
    const answer = await mcp.fetch(new Request(`http://localhost${url}`, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const bytes of answer.body ?? []) response.write(bytes);
    response.end();
  });
  return listen(server);
}

test("a server whose only way out is a proxy logs in, links, and reaches models, the web and MCP", async (context) => {
  const { authority, env } = await office(context);
  const [door, model] = [await authority.front(), await startScriptedModel()];
  const hub = await startHub({ env, args: ["--public-url", door.origin] });
  door.leadTo(hub.url);
  const modelUrl = `${(await authority.front(model.url)).origin}/v1`;
  await lendModel(hub, { url: modelUrl }, { type: "anthropic" });
  const plainSites = await startSites(join(scratch(), "notes"));
  const sites = (await authority.front(plainSites)).origin;

  const server = newHost(env);
  const config = {
    mode: "auto",
    search: { type: "searxng", base_url: sites },
    mcp: { notes: { url: `${sites}/mcp` } },
    providers: { own: { type: "openai-compatible", base_url: modelUrl } },
    remote: { enabled: true, roots: [server.work], max_mode: "auto", require_trust: false },
  };
  server.configure(config);
  await server.succeed("login", door.origin, "--key", hub.key, "--name", "alpha");
  await server.start(["daemon"]).prints("Linked to");

  const calls = [
    ["web_fetch", { url: `${sites}/page` }],
    ["web_fetch", { url: `${plainSites.replace("127.0.0.1", INSIDE)}/page` }],
    ["web_search", { query: "anything" }],
    ["mcp__notes__add", { note: "a note" }],
  ];
  server.configure({ ...config, model: "own/scripted" });
  model.step({ calls });
  model.reply("from its own model");
  expect(await server.succeed("ask", "alpha", "go")).toContain("from its own model");
  expect(model.results()).toEqual(["a page", "a page", expect.stringContaining("a hit"), "Added a note."]);

  server.configure(config);
  model.reply("from the hub's model");
  expect(await server.succeed("ask", "alpha", "go")).toContain("from the hub's model");
});

test("a hub behind a proxy reaches its identity provider and a push service", async (context) => {
  const { authority, proxy, env } = await office(context);
  const [pushDoor, issuerDoor] = [await authority.front(), await authority.front()];
  const [service, model] = [await startPushService(pushDoor.origin), await startScriptedModel()];
  pushDoor.leadTo(service.address);
  const hub = await startHub({ env: { ...env, FARHAND_PUSH_ORIGINS: pushDoor.origin } });

  issuerDoor.leadTo(await startProvider(hub.url, { issuer: issuerDoor.origin }));
  const { workspace } = await hub.api("session.get");
  await hub.api("sso.set", { ...CLIENT, label: "ID", issuer: issuerDoor.origin, workspace: workspace.id });
  await expect.poll(proxy.log).toContain(`CONNECT ${new URL(issuerDoor.origin).host}`);

  const [phone, api] = [service.newBrowser(), await signIn(hub, { key: hub.key })];
  await api("push.get");
  await api("push.subscribe", phone.subscription);
  const [machine, window] = [await startMachine(hub, "alpha", { model }), await hub.connect()];
  const reply = model.holdAfter("a ");
  await (await openChat(window, machine)).send("go");
  window.close();
  reply.finish("reply");
  await phone.has(1);
});

test("loopback is never proxied", async () => {
  const asked = [];
  const proxy = await listen(createTcpServer((socket) => asked.push(socket.destroy())));
  const [hub, laptop] = [await startHub(), newHost({ HTTP_PROXY: proxy, HTTPS_PROXY: proxy })];
  await laptop.succeed("login", hub.url, "--key", hub.key, "--no-enrol");
  await laptop.succeed("connect", "list");
  expect(asked).toEqual([]);
});

test("a proxy that refuses is named, and its password is not", async (context) => {
  const { url } = await startTinyproxy(context);
  for (const [proxy, why] of [
    [url.replace(/office.*@/, ""), /the proxy at 127.0.0.1:\d+ .* 407, so check its user and password/],
    [url.replace("http:", "socks5:"), /HTTPS_PROXY must be an HTTP proxy/],
  ]) {
    const { code, stderr } = await newHost({ HTTPS_PROXY: proxy }).run("login", `https://${INSIDE}`);
    expect([code, stderr]).toEqual([1, expect.stringMatching(why)]);
    expect(stderr).not.toContain(PROXY_PASSWORD);
  }
});

test("a private authority is trusted wherever curl would find it, and nowhere else", async (context) => {
  const bwrap = needProgram(context, "bwrap");
  const [authority, hub] = [makeAuthority(context), await startHub()];
  const login = [
    "login",
    (await authority.front(hub.url, "127.0.0.1")).origin,
    "--key",
    hub.key,
    "--no-enrol",
  ];
  const logIn = (env) => newHost(env).run(...login);
  /** Shows this folder to one process as the system's store. */
  const withStore = (folder) =>
    newHost().start(login, {
      under: [bwrap, "--dev-bind", "/", "/", "--ro-bind", folder, "/etc/ssl/certs"],
    }).exited;

  const trusting = await Promise.all([
    logIn({ SSL_CERT_FILE: authority.file }),
    logIn({ SSL_CERT_DIR: `/nowhere:${authority.folder}` }),
    withStore(authority.folder),
    withStore(
      scratch({ "ca-certificates.crt": readFileSync(authority.file, "utf8").replaceAll("\n", "\r\n") }),
    ),
  ]);
  expect(trusting).toMatchObject(trusting.map(() => ({ code: 0 })));

  const unhashed = scratch({ "ca.pem": readFileSync(authority.file) });
  expect(await Promise.all([withStore(unhashed), logIn({ CURL_CA_BUNDLE: "/nowhere.pem" })])).toMatchObject([
    { code: 1, stderr: expect.stringMatching(/unable to get local issuer.*To trust a private authority/) },
    { code: 1, stderr: expect.stringContaining("CURL_CA_BUNDLE names /nowhere.pem") },
  ]);
});

test("a daemon takes an authority from service.env, also one that is put in place after it has started", async (context) => {
  const [authority, hub] = [makeAuthority(context), await startHub()];
  const { origin } = await authority.front(hub.url, "localhost");
  const [server, later] = [newHost(), join(scratch(), "ca.pem")];
  await server.start(["login", origin, "--key", hub.key], { env: { SSL_CERT_FILE: authority.file } }).exited;
  writeFiles(server.farhandHome, { "service.env": `NODE_EXTRA_CA_CERTS=${later}\n` });
  const daemon = server.start(["daemon"]);
  await daemon.prints("unable to get local issuer");
  copyFileSync(authority.file, later);
  await daemon.prints("Linked to");
});

test("login to a port that accepts and hangs up fails, and says so", async () => {
  const url = await listen(createTcpServer((socket) => socket.destroy()));
  const failure = { code: 1, stderr: expect.stringContaining(`Could not reach the hub at ${url}`) };
  const host = newHost();
  expect(await Promise.all([host.run("login", url), host.run("login", url, "--key", "fh_x")])).toMatchObject([
    failure,
    failure,
  ]);
});

test("a command that is left waiting for something that can never happen does not exit 0", async () => {
  const stuck =
    'Object.defineProperty(globalThis, "fetch", { get: () => () => new Promise(() => {}), set() {} });';
  const NODE_OPTIONS = `--import=${pathToFileURL(join(scratch({ "stuck.mjs": stuck }), "stuck.mjs"))}`;
  expect(await newHost({ NODE_OPTIONS }).run("login", "http://127.0.0.1:1", "--key", "fh_x")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("stopped before its work was done"),
  });
});

test("logout fails if the hub could not be told, since it still honours this machine", async () => {
  useProcesses("hub");
  const [hub, server] = [await startHub(), newHost()];
  await server.succeed("login", hub.url, "--key", hub.key);
  await hub.crash();
  expect(await server.run("logout")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("still honours"),
  });
});
