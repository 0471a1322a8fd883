import { expect, test } from "vitest";
import { lendModel, openChat, startHub, startMachine } from "../support/fleet.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const SECRET = "made-up-header-secret";

async function start() {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const save = (more = {}) =>
    hub.api("models.save", {
      name: "lent",
      type: "openai-compatible",
      base_url: model.url,
      model: "scripted",
      ...more,
    });
  return { hub, model, save };
}

test("a model is saved only after a tool round trip with the real prompt and tools", async () => {
  const { hub, model, save } = await start();
  model.reply("I have no clock.");
  await expect(save()).rejects.toThrow(/no tool call.*--jinja/);
  model.call("time", {});
  model.fail(400, "Roles must alternate");
  await expect(save()).rejects.toThrow("Roles must alternate");
  expect(await hub.api("models.list")).toEqual([]);

  model.passTrial();
  await save();
  const { messages, tools } = model.requests.at(-1).body;
  expect(messages[0].content).toContain("You are Farhand");
  expect(tools.map((tool) => tool.function.name)).toEqual(expect.arrayContaining(["connect", "file_edit"]));
  expect(model.results()).toEqual([expect.stringMatching(/^\d{4}-/)]);
  expect(await hub.api("models.list")).toHaveLength(1);
});

test("the command saves an agent's model only if it makes a tool call, or can't be asked yet", async () => {
  const { hub, model } = await start();
  model.reply("I have no clock.");
  expect((await lendModel(hub, model, { trial: true })).stderr).toMatch(/no tool call.*--no-trial/s);
  expect(await hub.api("models.list")).toEqual([]);

  model.fail(503, "Loading model");
  expect(await lendModel(hub, model, { trial: true })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("untried"),
  });
  model.passTrial();
  expect(await lendModel(hub, model, { trial: true })).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining("untried"),
  });
  expect(model.results()).toHaveLength(1);
});

test("a context that is too small is refused with the fix, by the form and by the command", async () => {
  const { hub, model, save } = await start();
  await expect(save({ context: 4_096 })).rejects.toThrow("at least 8000");
  model.pages["/v1/models"] = { data: [{ id: "small", meta: { n_ctx: 4_096 } }] };
  model.fail(400, "request (4500 tokens) exceeds the available context size");
  await expect(save({ model: "small" })).rejects.toThrow("--ctx-size");
  expect((await lendModel(hub, model)).stderr).toMatch(/4096 tokens.*OLLAMA_CONTEXT_LENGTH/);
  expect(await hub.api("models.list")).toEqual([]);
});

test("a hub model's limits reach its machines, and its headers only its provider", async () => {
  const { hub, model, save } = await start();
  // biome-ignore lint/suspicious/noTemplateCurlyInString: --header names a variable in this way.
  const args = ["--agent", "--context", "1000000", "--max-output", "900", "--header", "api-key: ${AZURE}"];
  await lendModel(hub, model, { args, env: { AZURE: SECRET } });
  const machine = await startMachine(hub, "alpha");
  const chat = await openChat(await hub.connect(), machine);
  model.reply("Hello.");
  await chat.send("Hi.");
  await chat.has(1, "done");
  expect(chat.transcript().context.size).toBe(1_000_000);
  expect(model.requests[0]).toMatchObject({ headers: { "api-key": SECRET }, body: { max_tokens: 900 } });

  await hub.succeed("hub", "model", "set", "lent", "--context", "32768", "--max-output", "auto");
  expect(await hub.api("models.list")).toMatchObject([{ context: 32_768, max_output: null }]);
  model.passTrial();
  expect((await machine.run("doctor")).stdout).toMatch(/ok +model .*made a tool call.*32,768/);

  const elsewhere = await startScriptedModel();
  elsewhere.passTrial();
  await save({ base_url: elsewhere.url });
  model.passTrial();
  await save({ headers: { "api-key": SECRET } });
  const seen = [elsewhere.requests, await hub.api("models.list"), await hub.everythingStored()];
  expect(JSON.stringify(seen)).not.toContain(SECRET);
});

test("cache writes are charged at their own price, or at a quarter more than input", async () => {
  const { hub, model } = await start();
  await lendModel(hub, model, { type: "anthropic", args: ["--agent", "--prices", "4/1/10"] });
  const machine = await startMachine(hub, "alpha");
  async function costOfCall() {
    const usage = { input_tokens: 10, cache_creation_input_tokens: 1_000, cache_read_input_tokens: 100 };
    model.stream([
      { type: "message_start", message: { usage } },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hello." } },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 1 } },
      { type: "message_stop" },
    ]);
    await machine.succeed("ask", "alpha", "Hi.");
    return (await hub.api("ledger.list"))[0];
  }
  expect(await costOfCall()).toMatchObject({ input: 1_110, cache_write: 1_000, cost: 40 + 100 + 10 + 5_000 });
  await hub.succeed("hub", "model", "set", "lent", "--prices", "4/1/10/8");
  expect(await costOfCall()).toMatchObject({ cost: 40 + 100 + 10 + 8_000 });
});
