import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROVIDER_TYPES } from "../../src/protocol/model.ts";
import { lendModel, startAsk, startHub, startMachine, UNRESTRICTED } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const KEY = "provider-key-0123456789";

async function fleetOnHubModel(options = {}) {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model, { env: { KEY }, args: ["--agent", "--api-key-env", "KEY"], ...options });
  return { hub, model, machine: await startMachine(hub, "alpha") };
}

function everyFileIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1")).join();
}

test.for(PROVIDER_TYPES)(
  "%s: reasoning goes back to the provider after a restart, and to no window",
  async (type) => {
    useProcesses("daemon");
    const { hub, model, machine } = await fleetOnHubModel({
      type,
      id: type === "openai" ? "gpt-5" : "scripted",
    });
    model.step({ thinking: "my-reasoning", signature: "my-signature", calls: [["time", {}]] });
    model.reply("noon");
    model.reply("still noon");
    const turn = startAsk(machine, "alpha", "what time is it?");
    const { session, text } = await turn.done();
    expect(text).toBe("noon");
    await machine.crash();
    await machine.restart();
    await machine.succeed("ask", "alpha", "and now?", "--session", session);

    const { headers, body } = model.requests.at(-1);
    expect(JSON.stringify(body)).toContain(type === "openai-compatible" ? "my-reasoning" : "my-signature");
    expect(JSON.stringify(headers)).toContain(KEY);
    const stored = everyFileIn(hub.farhandHome) + (await hub.everythingStored());
    expect(stored + turn.seen.stdout).not.toContain("my-signature");
    for (const secret of [KEY, hub.key]) expect(stored).not.toContain(secret);
    expect(everyFileIn(machine.farhandHome)).not.toContain(KEY);
  },
);

test("a busy provider and a broken stream are retried in view, with no text doubled", async () => {
  const { model, machine } = await fleetOnHubModel();
  model.fail(429, "Slow down", { "retry-after": "0.05" });
  const broken = model.holdAfter("The answer");
  model.reply("The answer is 42.");
  const turn = startAsk(machine, "alpha", "go");
  await turn.sees("The answer");
  await broken.breakOff();

  expect(await turn.done()).toMatchObject({ status: "ok", text: "The answer is 42." });
  expect(turn.events().filter(({ type }) => type !== "token")).toMatchObject([
    { type: "retry", delay_ms: 50, message: expect.stringContaining("429: Slow down") },
    { type: "reset" },
    { type: "retry", message: expect.stringContaining("broke off") },
    { type: "done" },
  ]);
});

test("stopping a turn hangs up on the hub's provider", async () => {
  const { model, machine } = await fleetOnHubModel();
  const reply = model.holdAfter("on and on");
  const turn = startAsk(machine, "alpha", "go");
  await turn.sees("on and on");
  await turn.kill("SIGINT");
  await reply.hungUp();
  expect(await turn.done()).toMatchObject({ status: "cancelled", text: "on and on" });
});

test("a machine whose owner may not run commands gets no model", async () => {
  const { hub, model } = await fleetOnHubModel();
  const machine = await startMachine(hub, "guests", { key: await hub.addUser("guest") });
  machine.setRules({ mode: "bypass" });
  expect((await machine.run("ask", "guests", "hi", "--key", hub.key)).stderr).toContain(
    'guest lacks the "Run commands"',
  );
  expect(model.requests).toEqual([]);
});

test("a turn that is refused its model half-way has failed, and does not count as never begun", async () => {
  const { hub, model, machine } = await fleetOnHubModel();
  machine.configure(UNRESTRICTED);
  model.call("execute_command", { command: "touch began; until [ -e go ]; do sleep 0.05; done" });
  const asking = machine.run("ask", "*", "Go", "--json");
  await expect.poll(() => readdirSync(machine.work)).toContain("began");
  await hub.api("agents.set", { on: false });
  machine.write({ go: "" });
  expect(JSON.parse((await asking).stdout).results).toMatchObject([
    { status: "failed", error: { kind: "denied" } },
  ]);
});

test("a machine gets only models that are marked for agents", async () => {
  const { machine } = await fleetOnHubModel({ args: [] });
  const complaint = async (model) => {
    machine.configure({ model });
    return (await machine.run("ask", "alpha", "hi")).stderr;
  };
  expect(await complaint(undefined)).toMatch(/not marked for agent execution.*\(ops\).*Admin → Models/);
  expect(await complaint("hub/lent")).toContain("not marked for agent execution");
  expect(await complaint("hub/other")).toContain('no model "other"');
});

test("images, effort and cache marks reach the provider as they would with no hub between", async () => {
  const { hub, model, machine } = await fleetOnHubModel({ type: "anthropic", id: "claude-sonnet-4-5" });
  machine.write({ "dot.png": Buffer.from("\x89PNG\r\n\x1a\n and pixels", "latin1") });
  machine.configure({ providers: { own: { type: "anthropic", base_url: model.url } } });
  for (const name of ["hub/lent", "own/claude-sonnet-4-5"]) {
    model.reply("A dot.");
    await machine.succeed("chat", "-p", "What is @dot.png?", "--model", name, "--effort", "high");
  }
  // Each session saves its copy of the image under a path of its own.
  const [lent, own] = model.requests.map(({ body }) => JSON.stringify(body).replace(/saved at [^<]+/, ""));
  expect(lent).toBe(own);
  for (const part of ['"cache_control"', '"type":"image"', '"effort":"high"']) expect(lent).toContain(part);
  expect(await hub.api("ledger.list")).toHaveLength(1);
});

test("a model that is added again or edited keeps what was not given, but its secrets stay with their address", async () => {
  const [hub, model, elsewhere] = await Promise.all([startHub(), startScriptedModel(), startScriptedModel()]);
  const keyed = ["--api-key-env", "KEY"];
  const all = [...keyed, "--agent", "--prices", "3/1/15", "--context", "50000", "--header", "x-team: blue"];
  await lendModel(hub, model, { env: { KEY }, args: all });
  const listed = await hub.api("models.list");
  await lendModel(hub, model, { env: { KEY: "second-key" }, args: keyed });
  expect(await hub.api("models.list")).toEqual(listed);
  async function headersAfter(provider, route, change) {
    provider.passTrial();
    await hub.api(route, { name: "lent", ...change });
    return provider.requests.at(-1).headers;
  }
  const same = { type: "openai-compatible", base_url: model.url, model: "scripted" };
  const sent = (key) => ({ authorization: `Bearer ${key}`, "x-team": "blue" });
  expect(await headersAfter(model, "models.save", same)).toMatchObject(sent("second-key"));
  expect(await headersAfter(model, "models.update", { api_key: "third" })).toMatchObject(sent("third"));
  model.fail(401, "Bad key");
  await expect(hub.api("models.update", { name: "lent", api_key: "wrong" })).rejects.toThrow("Bad key");
  model.passTrial();
  await hub.succeed("hub", "model", "set", "lent", "--model", "scripted");
  expect(model.requests.at(-1).headers).toMatchObject(sent("third"));
  expect(await hub.api("models.list")).toEqual(listed);

  await hub.api("models.update", { name: "lent", prices: { output: 9 } });
  await headersAfter(elsewhere, "models.update", { base_url: elsewhere.url });
  expect(await hub.api("models.list")).toMatchObject([
    { has_key: false, agent: true, prices: { input: 3_000_000, output: 9 } },
  ]);
  const seen = JSON.stringify([
    elsewhere.requests.map(({ headers }) => headers),
    await hub.api("audit.list"),
  ]);
  expect(seen).not.toMatch(/third|second-key|blue/);
});
