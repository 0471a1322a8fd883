import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startScriptedModel } from "../../test/support/scripted-model.ts";
import { USAGE } from "../../test/support/wire-formats.ts";
import { PROVIDER_TYPES } from "../protocol/model.ts";
import { providerModel } from "./provider.ts";
import { withRetries } from "./retry.ts";

const STREAMS = join(import.meta.dirname, "../../../shared/streams");
const MODELS = {
  "openai-compatible": "qwen",
  anthropic: "claude-sonnet-4-5",
  openai: "gpt-5",
  google: "gemini-3-pro",
};
const user = (text) => ({ role: "user", content: [{ type: "text", text }] });
const tools = [{ name: "time", description: "Now.", input_schema: { type: "object", properties: {} } }];

async function provider(type = "openai-compatible", { stall = undefined, apiKey = "key-12345678" } = {}) {
  const server = await startScriptedModel();
  const model = providerModel({ type, baseUrl: `${server.url}/`, apiKey, model: MODELS[type] }, stall);
  const deltas = [];
  const stop = new AbortController();
  const call = (messages = [user("hi")]) =>
    model(
      { system: "Be brief.", messages, tools },
      { signal: stop.signal, onDelta: (delta) => deltas.push(delta) },
    );
  return { server, call, deltas, stop };
}

function callOnce(endpoint, request = {}) {
  return providerModel(endpoint)(
    { system: "Be brief.", messages: [user("hi")], tools, ...request },
    { signal: new AbortController().signal, onDelta() {} },
  );
}

const ODD_SCHEMAS = [
  { type: "object" },
  {
    $ref: "#/$defs/node",
    $defs: { node: { properties: { children: { type: "array", items: { $ref: "#/$defs/node" } } } } },
  },
  {
    oneOf: [
      { properties: { by_id: { enum: [1, 2] } }, required: ["by_id"] },
      { properties: { by_name: { type: "string", enum: ["", "a"], pattern: "\\S" } } },
    ],
  },
  {
    type: "object",
    properties: {
      when: { type: ["string", "array", "null"], format: "uri", maxLength: 100_000, description: "When." },
      anything: true,
      mixed: { enum: [null, "a", 1] },
      nothing: { type: "null" },
      pair: { type: "array", prefixItems: [{ type: "number" }, { const: "x" }] },
      elsewhere: { $ref: "other.json#/thing" },
    },
    required: ["when", "missing"],
  },
];

const joined = (parts, kind) =>
  parts.map((part) => ((part.kind ?? part.type) === kind ? part.text : "")).join("");
const callsIn = ({ content }) => content.filter(({ type }) => type === "tool_call");

test("recorded streams give their text, reasoning, calls and usage", async ({ skip }) => {
  skip(!existsSync(STREAMS), "../shared/streams is absent");
  for (const [file, expected] of Object.entries(
    JSON.parse(readFileSync(join(STREAMS, "expected.json"), "utf8")),
  )) {
    const anthropic = expected.format === "anthropic";
    const { server, call, deltas } = await provider(anthropic ? "anthropic" : "openai-compatible");
    const events = readFileSync(join(STREAMS, file), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    server.stream(anthropic ? events : [...events, "[DONE]"]);
    const reply = await call();

    for (const parts of [reply.content, deltas]) {
      expect([joined(parts, "text"), joined(parts, "thinking")], file).toEqual([
        expected.text,
        expected.reasoning,
      ]);
    }
    expect(
      callsIn(reply).map(({ id, tool, input }) => ({ id, name: tool, args: input })),
      file,
    ).toEqual(expected.toolCalls);
    const { input, output, reasoning, cachedInput } = expected.usage;
    const allOutput = file.startsWith("xai") ? output + reasoning : output;
    expect(reply.usage, file).toEqual({ input, output: allOutput, cached_input: cachedInput || undefined });
    expect(reply.content[0].provider?.anthropic?.signature, file).toBe(expected.reasoningSignature);
  }
});

describe.for(PROVIDER_TYPES)("%s", (type) => {
  test("streams well-formed pieces, and gives parallel calls and usage", async () => {
    const { server, call, deltas } = await provider(type);
    const text = "🌍".repeat(9);
    server.step({
      thinking: "hm",
      text,
      calls: [
        ["time", { zone: "a" }],
        ["time", { zone: "b" }],
      ],
    });
    const reply = await call();
    expect([joined(deltas, "thinking"), joined(deltas, "text"), joined(reply.content, "text")]).toEqual([
      "hm",
      text,
      text,
    ]);
    expect(
      deltas.every((delta) => delta.text.isWellFormed() && reply.content[delta.part].type === delta.kind),
    ).toBe(true);
    expect(callsIn(reply).map(({ input }) => input)).toEqual([{ zone: "a" }, { zone: "b" }]);
    expect(reply.usage).toEqual(USAGE);
    expect(JSON.stringify(server.requests[0].headers)).toContain("key-12345678");
  });

  test("sends an image as an image", async () => {
    const { server, call } = await provider(type);
    server.reply("a dot");
    await call([
      { role: "user", content: [{ type: "image", media_type: "image/png", base64: "iVBORw0KGgo=" }] },
    ]);
    expect(JSON.stringify(server.requests[0].body)).toMatch(/image\/png.{1,12}iVBORw0KGgo=/);
  });

  test("a stream that breaks off, and an empty reply, are failures that may be retried", async () => {
    const { server, call } = await provider(type);
    void server.holdAfter("half").breakOff();
    await expect(call()).rejects.toMatchObject({ advice: { retryable: true } });
    server.reply("");
    await expect(call()).rejects.toMatchObject({
      message: "The model sent an empty reply.",
      advice: { retryable: true },
    });
  });

  test("a refusal says why, without the key, and whether to try again", async () => {
    const { server, call } = await provider(type);
    server.fail(429, "Slow down", { "retry-after": "7" });
    await expect(call()).rejects.toMatchObject({ advice: { retryable: true, retryAfterMs: 7_000 } });
    server.fail(401, "Bad key key-12345678");
    const error = await call().catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: "model", advice: { retryable: false } });
    expect(error.message).toContain("401: Bad key [key].");
  });

  test("a redirect is reported, and the key does not follow it", async () => {
    const [{ server, call }, elsewhere] = [await provider(type), await startScriptedModel()];
    server.fail(307, "Moved", { location: `${elsewhere.url}/messages` });
    await expect(call()).rejects.toThrow("correct its base URL");
    expect(elsewhere.requests).toEqual([]);
  });

  test("a stalled stream is given up", async () => {
    const { server, call } = await provider(type, { stall: 0.3 });
    server.holdAfter("and then");
    await expect(call()).rejects.toThrow("sent nothing for 0.3 s");
  });

  test("stopping hangs up on the provider", async () => {
    const { server, call, deltas, stop } = await provider(type);
    const held = server.holdAfter("and then");
    const outcome = call().catch((error) => error);
    await expect.poll(() => deltas).toHaveLength(1);
    stop.abort();
    await held.hungUp();
    expect(await outcome).toBe(stop.signal.reason);
  });

  test("keeps a base URL's query, and sends the endpoint's headers, which no error repeats", async () => {
    const server = await startScriptedModel();
    const baseUrl = `${server.url}/?api-version=2025-04-01`;
    const headers = { "Api-Key": "header-secret", Authorization: "Token mine" };
    server.fail(401, "header-secret is wrong");
    const error = await callOnce({ type, baseUrl, headers, model: MODELS[type] }).catch((thrown) => thrown);
    const [{ path, headers: heard }] = server.requests;
    expect(path).toMatch(/^\/v1\/\w[^?]+\?api-version=2025-04-01(&alt=sse)?$/);
    expect(heard).toMatchObject({ "api-key": "header-secret", authorization: "Token mine" });
    expect(error.message).toContain("[key] is wrong");
  });

  test("takes the schemas that MCP servers really have", async () => {
    const server = await startScriptedModel();
    server.reply("hi");
    const odd = ODD_SCHEMAS.map((input_schema, at) => ({ name: `t${at}`, description: "", input_schema }));
    await callOnce({ type, baseUrl: server.url, model: MODELS[type] }, { tools: odd });
    expect(JSON.stringify(server.requests[0].body)).toMatch(/"children".*"by_id".*"by_name".*"when"/);
  });

  test("a finish reason that is not known is no whole reply", async () => {
    const { server, call } = await provider(type);
    server.step({ text: "half", finish: "OTHER" });
    expect(await call()).toMatchObject({ finish: "other", reason: "OTHER" });
  });

  test("takes no key from the environment", async () => {
    for (const name of ["ANTHROPIC", "OPENAI", "GOOGLE_GENERATIVE_AI"])
      vi.stubEnv(`${name}_API_KEY`, "ambient");
    onTestFinished(() => vi.unstubAllEnvs());
    const server = await startScriptedModel();
    server.reply("hi");
    await callOnce({ type, baseUrl: server.url, model: MODELS[type] });
    expect(JSON.stringify(server.requests[0].headers)).not.toContain("ambient");
  });
});

test("Anthropic gets cache points at the system prompt and at the ends of the last two requests", async () => {
  const { server, call } = await provider("anthropic");
  const said = {
    role: "assistant",
    content: [
      { type: "thinking", text: "cut off" },
      { type: "text", text: "ok" },
    ],
  };
  server.reply("ok");
  await call([user("1"), said, user("2"), said, user("3")]);
  const { system, messages } = server.requests[0].body;
  const blocks = [...system, ...messages.flatMap(({ content }) => content)];
  expect(blocks.filter((block) => block.cache_control).map(({ text }) => text)).toEqual([
    "Be brief.",
    "2",
    "3",
  ]);
  expect(blocks.map(({ type }) => type)).not.toContain("thinking");
});

test("an error inside Anthropic's stream is a failure", async () => {
  const { server, call } = await provider("anthropic");
  const start = { type: "message_start", message: { usage: { input_tokens: 1 } } };
  server.stream([start, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }]);
  await expect(call()).rejects.toMatchObject({
    message: expect.stringContaining("Overloaded"),
    advice: { retryable: true },
  });
});

test("retries are announced, follow Retry-After, and are bounded", async () => {
  const { server, call, stop } = await provider();
  const notices = [];
  const retrying = () => withRetries(call, stop.signal, (notice) => notices.push(notice));
  for (let attempt = 0; attempt < 5; attempt++) server.fail(503, "Busy", { "retry-after": "0" });
  await expect(retrying()).rejects.toThrow("503: Busy. Gave up after 5 attempts.");
  expect(notices).toMatchObject([1, 2, 3, 4].map((attempt) => ({ attempt, delay_ms: 0 })));

  server.fail(429, "Tomorrow", {
    date: "Fri, 01 Jan 2021 00:00:00 GMT",
    "retry-after": "Fri, 01 Jan 2021 01:00:00 GMT",
  });
  await expect(retrying()).rejects.toThrow("a wait of 3600 s");
  server.fail(400, "Bad request");
  await expect(retrying()).rejects.toThrow("400: Bad request.");
  expect(notices).toHaveLength(4);
});

test.for([
  ["GenerateRequestsPerMinutePerProjectPerModel-FreeTier", { retryable: true, retryAfterMs: 36_000 }],
  ["GenerateRequestsPerDayPerProjectPerModel-FreeTier", { retryable: false }],
])("Gemini's 429 for %s is waited out only if waiting helps", async ([quotaId, advice]) => {
  const { server, call } = await provider("google");
  const details = [{ violations: [{ quotaId }] }, { retryDelay: "36s" }];
  server.fail(429, {
    code: 429,
    message: "You exceeded your current quota.",
    status: "RESOURCE_EXHAUSTED",
    details,
  });
  await expect(call()).rejects.toMatchObject({ advice });
});

test.for([
  [
    "vLLM",
    "openai-compatible",
    { data: [{ id: "other" }, { id: "gpt-4o", max_model_len: 16_000 }] },
    {},
    16_000,
  ],
  ["llama.cpp", "openai-compatible", { data: [{ id: "a.gguf", meta: { n_ctx: 9_000 } }] }, {}, 9_000],
  ["Anthropic", "anthropic", { data: [{ id: "gpt-4o", max_input_tokens: 200_000 }] }, {}, 200_000],
  ["Gemini", "google", { models: [{ name: "models/gpt-4o", inputTokenLimit: 30_000 }] }, {}, 30_000],
  [
    "a lower setting",
    "openai-compatible",
    { data: [{ id: "gpt-4o", context_length: 64_000 }] },
    { context: 20_000 },
    20_000,
  ],
  [
    "the server, under a higher setting",
    "openai-compatible",
    { data: [{ id: "gpt-4o", context_length: 64_000 }] },
    { context: 90_000 },
    64_000,
  ],
  ["a setting, if the server is silent", "openai-compatible", undefined, { context: 500_000 }, 500_000],
  [
    "the catalogue, with neither",
    "openai-compatible",
    undefined,
    { model: "anthropic/claude-haiku-4-5" },
    200_000,
  ],
])("a model's context comes from %s", async ([, type, listing, setting, context]) => {
  const server = await startScriptedModel();
  server.pages["/v1/models"] = listing;
  server.reply("hi");
  expect(await callOnce({ type, baseUrl: server.url, model: "gpt-4o", ...setting })).toMatchObject({
    context,
  });
});

test.for([
  ["glm-5", undefined, 32_000],
  ["glm-5", 9_000, 9_000],
  ["claude-sonnet-5-5", undefined, 128_000],
])("%s in Anthropic's format, with a limit of %s, may write %s tokens", async ([model, maxOutput, sent]) => {
  const server = await startScriptedModel();
  server.reply("hi");
  await callOnce({ type: "anthropic", baseUrl: server.url, model, maxOutput });
  expect(server.requests[0].body.max_tokens).toBe(sent);
});
