import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { gatewayModel } from "../../src/models/gateway.ts";
import { lendModel, startHub, startMachine } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

/** A micro-credit buys half an input token, two cached ones or a tenth of an output token. */
const PRICED = { args: ["--agent", "--prices", "2/0.5/10"] };

const requestOf = (text) => ({
  system: "",
  tools: [],
  messages: [{ role: "user", content: [{ type: "text", text }] }],
});

/** A provider that streams one word of each numbered call, and the rest only when told. */
async function startProvider() {
  const seen = new Map();
  const server = createServer(async (request, response) => {
    if (request.method === "GET") return response.writeHead(404).end();
    const number = Number.parseInt((await json(request)).messages.at(-1).content, 10);
    const send = (data) => response.write(`data: ${JSON.stringify(data)}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    send({ choices: [{ delta: { content: "word " } }] });
    const usage = {
      prompt_tokens: 1_000 + number,
      completion_tokens: 3 * number + 1,
      prompt_tokens_details: { cached_tokens: 2 * number },
    };
    const finish = () => [send({ choices: [{ delta: {}, finish_reason: "stop" }], usage }), response.end()];
    seen.set(number, [...(seen.get(number) ?? []), finish]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/v1`, seen };
}

test("200 calls at once, with aborts and a hub that is killed, are each charged once", async () => {
  useProcesses("hub");
  const [hub, provider] = await Promise.all([startHub({ args: ["--drain", "0"] }), startProvider()]);
  await lendModel(hub, provider, PRICED);
  // Each call comes from a machine of its own, which is how its entry is known.
  const machines = [];
  for (let number = 0; number < 260; number++) machines.push(await hub.enrol());
  function start(number) {
    const [stop, streaming] = [new AbortController(), deferred()];
    const model = gatewayModel({ hubUrl: hub.url, credential: machines[number].credential });
    const reply = model(requestOf(`${number}`), {
      signal: stop.signal,
      onDelta: () => streaming.resolve(),
    }).catch(() => undefined);
    return {
      number,
      stop,
      reply,
      streaming: streaming.promise,
      finish: () => provider.seen.get(number)[0](),
    };
  }
  const startAll = async (from, count) => {
    const calls = Array.from({ length: count }, (_, index) => start(from + index));
    await Promise.all(calls.map(({ streaming }) => streaming));
    return calls;
  };
  const endSome = (calls) => calls.map((call, at) => (at % 3 === 0 ? call.stop.abort() : call.finish()));

  const calls = await startAll(0, 200);
  endSome(calls.slice(0, 90));
  await Promise.all(calls.slice(0, 90).map(({ reply }) => reply));
  // These end, and these begin, just as the hub dies.
  endSome(calls.slice(90, 140));
  const late = Array.from({ length: 20 }, (_, index) => start(200 + index));
  await calls[91].reply;
  await hub.crash();
  await hub.restart();
  const after = await startAll(220, 40);
  endSome(after.slice(0, 30));
  await Promise.all(after.slice(0, 30).map(({ reply }) => reply));
  expect((await hub.running.kill("SIGTERM")).stderr).not.toContain("error");
  await hub.restart();

  const ledger = await hub.api("ledger.list", { limit: 1_000 });
  const counts = { exact: 0, estimated: 0 };
  for (const { number, reply } of [...calls, ...late, ...after]) {
    const entries = ledger.filter(({ machine }) => machine === machines[number].id);
    expect(entries.length).toBeLessThanOrEqual(1);
    if (!provider.seen.has(number)) continue;
    expect([provider.seen.get(number).length, entries.length]).toEqual([1, 1]);
    const [input, cached_input, output] = [1_000 + number, 2 * number, 3 * number + 1];
    const cost = 2 * (input - cached_input) + cached_input / 2 + 10 * output;
    const exact = { input, cached_input, output, cost };
    const completed = await reply;
    const raced = number >= 90 && number < 140 && number % 3 !== 0;
    if (completed) expect(completed.usage).toMatchObject({ input, output, cost });
    if (completed || (raced && !entries[0].estimated))
      expect(entries[0]).toMatchObject({ ...exact, estimated: false });
    else expect(entries[0]).toMatchObject({ estimated: true, cost: expect.toSatisfy((micro) => micro > 0) });
    counts[entries[0].estimated ? "estimated" : "exact"]++;
  }
  expect(counts.exact).toBeGreaterThan(80);
  expect(counts.estimated).toBeGreaterThanOrEqual(110);
  const [{ calls: reported, cost }] = await hub.api("usage.get", { by: "model" });
  expect([reported, cost]).toEqual([ledger.length, ledger.reduce((sum, entry) => sum + entry.cost, 0)]);
});

test("the person in the grant pays, else the owner or the workspace, and a budget refuses before the call", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model, PRICED);
  const dev = await hub.addUser("dev", "--allow", "run");
  const [owned, shared] = await Promise.all([
    startMachine(hub, "owned"),
    startMachine(hub, "shared", { key: await hub.succeed("hub", "key", "create", "ops", "--shared") }),
  ]);
  for (let call = 0; call < 3; call++) model.reply("Paid.");
  const done = JSON.parse(
    (await owned.succeed("ask", "owned", "hi", "--key", dev, "--json")).split("\n").at(-1),
  );
  expect(done.usage).toEqual({ input: 11, output: 7, cost: 92 });
  await owned.succeed("chat", "-p", "hi");
  await shared.succeed("chat", "-p", "hi");
  const byPerson = await hub.api("usage.get", { by: "person" });
  expect(byPerson.map(({ name, cost }) => [name, cost])).toEqual([
    ["dev", 92],
    ["ops", 92],
    ["workspace default", 92],
  ]);

  await hub.succeed("hub", "user", "budget", "dev", "0.0001");
  const { stderr } = await owned.run("ask", "shared", "again", "--key", dev);
  expect(stderr).toMatch(/dev has used 0.000092 of a monthly budget of 0.0001 credits.*An admin \(ops\)/);
  expect(model.requests).toHaveLength(3);
  expect(await hub.api("account.get", {}, dev)).toMatchObject({ spent: 92, budget: 100 });

  model.fail(401, "Bad key");
  await owned.run("ask", "owned", "hi");
  expect((await hub.api("ledger.list"))[0]).toMatchObject({ estimated: true, cost: 0 });
  const csv = await (await hub.request("api/v1/admin/usage.csv?by=machine")).text();
  expect(
    csv
      .replace(/^[\d-]+,/gm, "")
      .split("\r\n")
      .slice(1),
  ).toEqual(["owned,3,1,22,0,14,0.000184", "shared,1,0,11,0,7,0.000092", ""]);
});

test("calls that start together can't all slip under a budget", async () => {
  const [hub, provider] = await Promise.all([startHub(), startProvider()]);
  await lendModel(hub, provider, PRICED);
  const { credential } = await hub.enrol();
  await hub.api("users.update", { user: "ops", budget: 7_000 });
  const call = (number) =>
    hub.request("api/v1/gateway", {
      as: credential,
      method: "POST",
      body: { request: requestOf(`${number}`.padEnd(3_000)) },
    });
  const answers = await Promise.all(Array.from({ length: 20 }, (_, number) => call(number)));
  expect(answers.filter(({ ok }) => ok)).toHaveLength(3);
});

test("usage goes by today's names, and tells apart those that are the same", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model, PRICED);
  const dev = await hub.addUser("dev", "--allow", "run");
  const machines = [];
  for (const key of [hub.key, hub.key, dev]) {
    const { id, credential } = await hub.enrol(key, "web-1");
    model.reply("Paid.");
    await gatewayModel({ hubUrl: hub.url, credential })(requestOf("hi"), {
      signal: new AbortController().signal,
      onDelta() {},
    });
    machines.push(id);
  }
  await hub.api("machines.update", { machine: machines[0], name: "shop" });
  await hub.api("users.update", { user: "ops", name: "Olga" });
  await hub.api("users.delete", { user: "dev", remove_machines: true });
  const names = async (by) => (await hub.api("usage.get", { by })).map(({ name }) => name).sort();
  const expected = ["shop", ...machines.slice(1).map((id) => `web-1~${id.slice(0, 6)}`)].sort();
  expect(await names("machine")).toEqual(expected);
  expect(await names("person")).toEqual(["Olga", "dev"]);
  const csv = await (await hub.request("api/v1/admin/usage.csv?by=machine")).text();
  for (const name of expected) expect(csv).toContain(`,${name},`);
});
