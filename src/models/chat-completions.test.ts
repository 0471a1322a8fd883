import fc from "fast-check";
import { expect, test } from "vitest";
import { startScriptedModel } from "../../test/support/scripted-model.ts";
import { ThinkTags } from "./chunk-reader.ts";
import { providerModel } from "./provider.ts";

const user = (text) => ({ role: "user", content: [{ type: "text", text }] });

const delta = (fields, finish_reason = undefined) => ({ choices: [{ delta: fields, finish_reason }] });
const piece = (place, name, args) =>
  delta({ tool_calls: [{ ...place, function: { name, arguments: args } }] });

async function server(id = "m") {
  const scripted = await startScriptedModel();
  const model = providerModel({ type: "openai-compatible", baseUrl: scripted.url, model: id });
  const call = (messages = []) =>
    model({ system: "", messages, tools: [] }, { signal: new AbortController().signal, onDelta() {} });
  return { ...scripted, call };
}

async function replyTo(events) {
  const { stream, call } = await server();
  stream(events);
  return call();
}

const [A, B] = ['{"n":1}', '{"n":2}'];
const BOTH = [
  ["f", { n: 1 }],
  ["f", { n: 2 }],
];

test.for([
  ["no index", [piece({ id: "a" }, "f", A), piece({ id: "b" }, "f", B)], BOTH],
  ["no id", [piece({ index: 0 }, "f", A), piece({ index: 1 }, "f", B)], BOTH],
  [
    "neither index nor id",
    [piece({}, "f", '{"n"'), piece({}, null, ":1}"), piece({}, "f", ""), piece({}, null, B)],
    BOTH,
  ],
  ["every index 0", [piece({ index: 0, id: "a" }, "f", A), piece({ index: 0, id: "b" }, "f", B)], BOTH],
  ["every id the same", [piece({ index: 0, id: "a" }, "f", A), piece({ index: 1, id: "a" }, "f", B)], BOTH],
  [
    "every index and id the same",
    [piece({ index: 0, id: "a" }, "f", A), piece({ index: 0, id: "a" }, "f", B)],
    BOTH,
  ],
  [
    "arguments as an object",
    [piece({ index: 5, id: 1 }, "f", { n: 1 }), piece({ index: 9, id: 2 }, "f", { n: 2 })],
    BOTH,
  ],
  [
    "interleaved pieces",
    [
      piece({ index: 0, id: "a" }, "f", '{"n"'),
      piece({ index: 1, id: "b" }, "f", '{"n"'),
      piece({ index: 0 }, "", ":1}"),
      piece({ index: 1, id: "" }, "", ":2}"),
    ],
    BOTH,
  ],
  [
    "a new id on each piece",
    [piece({ index: 0, id: "a" }, "f", '{"n"'), piece({ index: 0, id: "b" }, "f", ":1}")],
    [BOTH[0]],
  ],
  [
    "a new index on each piece",
    [piece({ index: 0, id: "a" }, "f", '{"n"'), piece({ index: 1 }, null, ":1}")],
    [BOTH[0]],
  ],
  [
    "the name after the arguments",
    [piece({ index: 0, id: "a" }, null, A), piece({ index: 0 }, "f", "")],
    [BOTH[0]],
  ],
  [
    "a whole call sent twice",
    [piece({ index: 0, id: "a" }, "f", A), piece({ index: 0, id: "a" }, "f", A)],
    [BOTH[0]],
  ],
  [
    "a placeholder before the arguments",
    [piece({ index: 0, id: "a" }, "f", "{}"), piece({ index: 0 }, null, A)],
    [BOTH[0]],
  ],
  [
    "a nested object in a piece of its own",
    [piece({}, "f", '{"a":{},"b":'), piece({}, null, "{}}")],
    [["f", { a: {}, b: {} }]],
  ],
  [
    "no arguments",
    [piece({ id: "a" }, "f", ""), piece({ id: "b" }, "f", null)],
    [
      ["f", {}],
      ["f", {}],
    ],
  ],
])("with %s, every whole call is there once", async ([, pieces, expected]) => {
  for (const ending of [[delta({}, "stop")], ["[DONE]"]]) {
    const { content } = await replyTo([...pieces, ...ending]);
    expect(content.map(({ tool, input }) => [tool, input])).toEqual(expected);
  }
});

test.for(['{"command":"rm -r /srv/app', ""])(
  "a call cut off after %j stays text, which no tool takes",
  async (args) => {
    const reply = await replyTo([
      piece({ index: 0 }, "f", A),
      piece({ index: 1 }, "f", args),
      delta({}, "length"),
    ]);
    expect(reply).toMatchObject({ finish: "length", content: [{ input: { n: 1 } }, { input: args }] });
  },
);

test("content is read as a string, a list of parts or one part, and usage may be missing", async () => {
  const thought = { type: "thinking", thinking: [{ type: "text", text: "hm" }] };
  const reply = await replyTo([
    { id: "no choices" },
    delta({ content: [thought, { type: "text", text: "a" }] }, ""),
    delta({ content: { type: "text", text: "b" }, tool_calls: null }),
    delta({ content: "c" }),
    { choices: [{ message: { content: "abc" }, finish_reason: "eos" }], usage: null },
  ]);
  expect(reply).toEqual({
    finish: "stop",
    content: [
      { type: "thinking", text: "hm" },
      { type: "text", text: "abc" },
    ],
  });
});

test.for([
  ["alone", { error: { message: "Out of memory", code: 500 } }, true],
  ["as a string", { error: "Out of memory" }, true],
  ["beside choices", { ...delta({}, "stop"), error: { message: "Out of memory", code: 400 } }, false],
  [
    "inside a choice",
    { choices: [{ error: { message: "Out of memory", type: "invalid_request_error" } }] },
    false,
  ],
  ["as the whole object", { object: "error", message: "Out of memory", code: 503 }, true],
])("an error sent %s inside a 200 is a failure", async ([, event, retryable]) => {
  await expect(replyTo([delta({ content: "so far" }), event, "[DONE]"])).rejects.toMatchObject({
    message: "The provider reported an error: Out of memory.",
    advice: { retryable },
  });
});

test.for([
  ["application/json", '{"error":{"message":"No such model"}}', "No such model"],
  ["application/json", "{}", "empty reply"],
  ["text/html", "<h1>Welcome to nginx</h1>", "not a chat completion"],
  ["text/event-stream", "", "broke off"],
  [
    "text/event-stream",
    'data: {"choices":[{"delta":{"content":"a"}}]}\n\ndata: {"choi',
    "not a chat completion",
  ],
])("a 200 of %s that holds %j is a failure", async ([type, body, message]) => {
  const { respond, call } = await server();
  respond((response) => response.setHeader("content-type", type).end(body));
  await expect(call()).rejects.toThrow(message);
});

test("[DONE] ends a reply although the connection stays open", async () => {
  const { respond, call } = await server();
  respond((response) =>
    response.write(`data: ${JSON.stringify(delta({ content: "a" }))}\n\ndata: [DONE]\n\n`),
  );
  expect((await call()).content).toEqual([{ type: "text", text: "a" }]);
});

test("signed reasoning goes back as it came", async () => {
  const { stream, reply, call, requests } = await server();
  const detail = { type: "reasoning.text", index: 0 };
  const extra_content = { google: { thought_signature: "g" } };
  stream([
    delta({ reasoning: "h", reasoning_details: [{ ...detail, text: "h" }] }),
    delta({ reasoning: "m", reasoning_details: [{ ...detail, text: "m", signature: "s" }] }),
    piece({ id: "a", extra_content }, "f", A),
    "[DONE]",
  ]);
  reply("ok");
  await call([
    user("go"),
    { role: "assistant", content: (await call()).content },
    { role: "tool", content: [{ id: "a", tool: "f", output: "done", failed: false }] },
  ]);
  expect(requests[1].body.messages[2]).toMatchObject({
    reasoning_details: [{ ...detail, text: "hm", signature: "s" }],
    tool_calls: [{ id: "a", extra_content }],
  });
});

test("every earlier reply has reasoning_content once one has, as DeepSeek requires", async () => {
  const { step, reply, call, requests } = await server();
  step({ thinking: "hm", text: "first" });
  reply("ok");
  const plain = { role: "assistant", content: [{ type: "text", text: "from another model" }] };
  await call([
    user("1"),
    plain,
    user("2"),
    { role: "assistant", content: (await call()).content },
    user("3"),
  ]);
  const replies = requests[1].body.messages.filter(({ role }) => role === "assistant");
  expect(replies.map(({ reasoning_content }) => reasoning_content)).toEqual(["", "hm"]);
});

test.for([
  ["anthropic/claude-sonnet-5.5", ["2", "3"]],
  ["qwen/qwen3", []],
])("%s behind a router gets cache marks at %j", async ([id, marked]) => {
  const { reply, call, requests } = await server(id);
  const said = { role: "assistant", content: [{ type: "text", text: "ok" }] };
  reply("ok");
  await call([user("1"), said, user("2"), said, user("3")]);
  const parts = requests[0].body.messages.flatMap(({ content }) => content);
  expect(parts.filter((part) => part.cache_control).map(({ text }) => text)).toEqual(marked);
});

test("a reply that opens with <think> has its reasoning set apart", async () => {
  const { content } = await replyTo([delta({ content: "<think>hm</think>\n\nNoon." }, "stop")]);
  expect(content).toEqual([
    { type: "thinking", text: "hm" },
    { type: "text", text: "Noon." },
  ]);
});

test.for([
  ["\n<think>a < b</th</think>\n\nUse <think> tags.", "a < b</th", "Use <think> tags."],
  ["<think>never closed</thi", "never closed</thi", ""],
  [" <thinker>", "", " <thinker>"],
  ["<thi", "", "<thi"],
])("%j is split in the same way wherever its pieces end", ([whole, thinking, text]) => {
  const splitsAlike = (ends) => {
    const heard = { thinking: "", text: "" };
    const tags = new ThinkTags((kind, piece) => {
      heard[kind] += piece;
    });
    for (const [at, end] of [...ends, whole.length].entries())
      tags.write(whole.slice(ends[at - 1] ?? 0, end));
    tags.end();
    expect(heard).toEqual({ thinking, text });
  };
  fc.assert(fc.property(fc.subarray([...Array(whole.length).keys()]), splitsAlike), { seed: 1 });
});

test("a kept connection that the server has closed is no failure", async () => {
  const { reply, respond, call } = await server();
  reply("first");
  await call();
  respond((response) => response.destroy());
  reply("second");
  expect((await call()).content).toEqual([{ type: "text", text: "second" }]);
});
