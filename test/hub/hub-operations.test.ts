import { spawn } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROUTES } from "../../src/protocol/http.ts";
import { startServices } from "../support/cluster.ts";
import { becomes, lendModel, openChat, startHub, startMachine } from "../support/fleet.ts";
import { jsonLines, newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { newDatabase, queryPostgres } from "../support/services.ts";
import { signIn } from "../support/sign-in.ts";

const KEY = "provider-key-0123456789";

async function chatOnHubModel(options) {
  const [hub, model] = await Promise.all([startHub(options), startScriptedModel()]);
  await lendModel(hub, model, { env: { KEY }, args: ["--agent", "--api-key-env", "KEY"] });
  const machine = await startMachine(hub, "alpha");
  const window = await hub.connect();
  return { hub, model, machine, window, chat: await openChat(window, machine) };
}

test("metrics are on a loopback port of their own, and neither they nor the fullest log hold a secret", async () => {
  const env = { FARHAND_LOG_FORMAT: "json", FARHAND_LOG_LEVEL: "debug", FARHAND_METRICS: "0" };
  const { hub, model, machine, chat } = await chatOnHubModel({ env });
  model.reply("private reply");
  await chat.send("private question");
  await chat.has(1, "done");
  await hub.api("chats.list", { search: "private" });
  const token = (await hub.succeed("hub", "user", "invite", "ops")).split("=").at(-1);
  await signIn(hub, { token, password: "private password" }, "api/v1/invitation");
  await expect(signIn(hub, { name: "private typo", password: "private guess" })).rejects.toThrow("wrong");
  expect((await hub.request(`${hub.key}?key=${hub.key}`)).status).toBe(404);
  // A name is logged, so a key that is pasted in its place must be caught on the way out.
  const pasted = hub.key.slice(0, 60);
  await signIn(hub, { key: await hub.addUser(pasted) }).then((api) => api("session.get"));

  expect((await hub.request("metrics")).status).toBe(404);
  const [, port] = await hub.running.prints(/Metrics are at \/metrics on port (\d+) of 127\.0\.0\.1/);
  const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  expect(metrics.split("\n")).toEqual(
    expect.arrayContaining([
      'farhand_sockets{kind="link"} 1',
      'farhand_sockets{kind="window"} 1',
      'farhand_calls_total{method="session.send",outcome="ok"} 1',
      'farhand_model_calls_total{outcome="ok"} 1',
      'farhand_http_request_duration_seconds_count{route="POST /api/v1/session",status="401"} 1',
      'farhand_backing_up{part="database"} 1',
      expect.stringMatching(/^farhand_events_total [1-9]/),
      expect.stringMatching(/^nodejs_eventloop_lag_p99_seconds /),
    ]),
  );

  const { code, stderr } = await hub.running.kill("SIGTERM");
  expect(code).toBe(0);
  expect(jsonLines(stderr)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({
        level: "debug",
        source: "hub",
        route: "GET /api/v1/chats",
        status: 200,
        user: "ops",
      }),
      expect.objectContaining({ message: "A machine linked.", machine_id: machine.id }),
      expect.objectContaining({ user: "fh_api_[hidden]" }),
    ]),
  );
  for (const secret of ["private", KEY, pasted, token]) expect(stderr + metrics).not.toContain(secret);
});

test("a hub that is told to stop takes no new request, and lets a model's reply end", async () => {
  useProcesses("hub");
  const { hub, model, machine, window, chat } = await chatOnHubModel();
  expect(await hub.api("ready")).toEqual({ status: "ready" });
  const reply = model.holdAfter("first, ");
  await chat.send("go");
  await chat.sees("first, ");
  hub.running.child.kill("SIGTERM");
  await hub.running.prints("Stopping once");
  await expect(hub.api("ready")).rejects.toMatchObject({ kind: "offline" });
  await reply.say("second, ");
  await chat.sees("second, ");
  await reply.finish("third");
  expect((await hub.running.exited).code).toBe(0);
  expect(await hub.query("SELECT hub_id, estimated FROM machines, ledger")).toEqual([
    { hub_id: null, estimated: 0 },
  ]);

  await hub.restart();
  await becomes(window, machine, true);
  expect(await chat.has(1, "text")).toMatchObject([{ text: "first, second, third" }]);
  expect(model.requests).toHaveLength(1);
});

test("an idle chat's copy and expired rows are dropped, and a chat that goes on is copied whole again", async () => {
  useProcesses("hub");
  const hub = await startHub({ args: ["--keep-chats", "30d"] });
  const machine = await startMachine(hub, "alpha");
  const window = await hub.connect();
  const [idle, recent] = [await openChat(window, machine), await openChat(window, machine)];
  const found = async (search) => (await hub.api("chats.list", { search })).map(({ id }) => id);
  for (const chat of [idle, recent]) await chat.send("!true");
  await idle.send("!echo old-words");
  await idle.has(2, "done");
  await expect
    .poll(() => hub.query("SELECT seq FROM chat_events WHERE body LIKE '%\"done\"%'"))
    .toHaveLength(3);
  const { id } = await hub.api("keys.create", { kind: "api", expires_in: 60 });
  await hub.api("device.start", { client_id: "farhand" });

  await hub.crash();
  await hub.query(`UPDATE chats SET updated = ${Date.now() - 31 * 86_400_000} WHERE id = '${idle.session}'`);
  await hub.query(`UPDATE credentials SET expires = 1 WHERE id = '${id}'`);
  await hub.query("UPDATE attempts SET resets = 1");
  await hub.query("UPDATE device_requests SET expires = 1");
  await hub.restart();
  await becomes(window, machine, true);
  await expect
    .poll(() => hub.query("SELECT DISTINCT chat_id FROM chat_events"))
    .toEqual([{ chat_id: recent.session }]);
  const expired =
    "SELECT id FROM credentials WHERE expires = 1 UNION SELECT subject FROM attempts UNION SELECT code FROM device_requests";
  expect(await hub.query(expired)).toEqual([]);
  expect([await found("old-words"), await found("true")]).toEqual([[], [recent.session, idle.session]]);
  await expect(window.call("chats.read", { session: idle.session, after: 0 })).rejects.toThrow(
    "no longer keeps",
  );

  await idle.send("!echo new-words");
  await expect.poll(() => found("new-words")).toEqual([idle.session]);
  expect(await found("old-words")).toEqual([idle.session]);
});

/** Starts the hub again with its folder on a small disk, and gives that folder as it is seen from outside. */
async function restartOnSmallDisk(hub) {
  await hub.running.kill("SIGTERM");
  const [folder, before] = [join(hub.farhandHome, "hub"), hub.work];
  const disk = ["--dev-bind", "/", "/", "--bind", folder, before, "--size", "8000000", "--tmpfs", folder];
  const script = 'cp ./* "$FARHAND_HOME/hub" && echo $$ && exec "$@"';
  const command = ["sh", "-c", script, "sh", ...hub.farhand, "hub", "--port", new URL(hub.url).port];
  const env = { ...hub.environment, FARHAND_HEARTBEAT: "1" };
  const child = spawn("bwrap", [...disk, "--chdir", before, "--die-with-parent", ...command], { env });
  onTestFinished(() => void child.kill("SIGKILL"));
  let said = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (text) => {
      said += text;
    });
  await expect.poll(() => said).toContain("Listening on");
  return { folder: `/proc/${Number.parseInt(said, 10)}/root${folder}`, said: () => said };
}

test("on a full disk the hub says so, goes on reading and relaying, and loses nothing", async (context) => {
  needProgram(context, "bwrap");
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const { folder, said } = await restartOnSmallDisk(hub);
  const machine = await startMachine(hub, "alpha", { model });
  const chat = await openChat(await hub.connect(), machine);
  const reply = model.holdAfter("before, ");
  await chat.send("go");
  await chat.sees("before, ");
  const waiting = "echo ran >> count; until [ -e go ]; do sleep 0.02; done; touch ended";
  const run = machine.start(["connect", "exec", "alph*", "--json", "--", waiting]);
  await expect.poll(() => existsSync(join(machine.work, "count"))).toBe(true);

  expect(() => writeFileSync(join(folder, "filler"), Buffer.alloc(8_000_000))).toThrow("ENOSPC");
  const full = "The disk that holds the hub's database is full";
  await expect(hub.enrol()).rejects.toMatchObject({
    kind: "disk_full",
    message: expect.stringContaining(full),
  });
  const unready = await hub.request("readyz");
  expect([unready.status, await unready.text()]).toEqual([503, expect.stringContaining(full)]);
  machine.write({ go: "" });
  await expect.poll(() => existsSync(join(machine.work, "ended"))).toBe(true);
  await expect(chat.send("!true")).rejects.toThrow("is full");
  expect((await hub.request(ROUTES.machines)).status).toBe(200);
  await reply.finish("during");
  await chat.has(1, "done");
  await expect.poll(said).toMatch(/warn .*is full/);

  rmSync(join(folder, "filler"));
  expect((await hub.request("readyz")).status).toBe(200);
  expect(await run.exited).toMatchObject({ code: 0 });
  expect(await (await hub.connect()).call("runs.list", {})).toMatchObject([{ status: "ok" }]);
  expect(readFileSync(join(machine.work, "count"), "utf8")).toBe("ran\n");
  await expect.poll(() => hub.api("chats.list", { search: "before, during" })).toHaveLength(1);
  await hub.enrol();
  expect(await hub.api("machines.list")).toHaveLength(2);
  expect(said()).not.toContain(" error ");
});

test("on PostgreSQL an empty database is not taken for a hub, and a full disk fails readiness until there is room", async (context) => {
  const { postgres } = await startServices(context);
  const url = await newDatabase(postgres.url);
  const host = newHost({ FARHAND_DATABASE: url, FARHAND_SECRET: "5e".repeat(32), FARHAND_HEARTBEAT: "1" });
  expect((await host.run("hub", "user", "list")).stderr).toContain("There is no hub at postgres");
  const hub = host.start(["hub", "--port", "0"]);
  await hub.prints("Making a new, empty database at postgres");
  const [, address] = await hub.prints(/Listening on (\S+)/);
  const readiness = async () => (await fetch(new URL("readyz", address))).text();

  // The server's own error for a full disk, from the tables that a hub at rest writes.
  const refuse = (table) =>
    `CREATE TRIGGER no_room BEFORE INSERT OR UPDATE ON ${table} EXECUTE FUNCTION no_room()`;
  await queryPostgres(
    url,
    `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
     ${refuse("hubs")}; ${refuse("settings")}`,
  );
  await expect.poll(readiness).toContain("The disk that holds the hub's database is full");
  await queryPostgres(url, "DROP FUNCTION no_room CASCADE");
  await expect.poll(readiness).toContain('"ready"');
});
