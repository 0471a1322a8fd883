import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { useProcesses } from "../support/in-process.ts";
import { startLoneChat } from "../support/lone-chat.ts";

const PNG = Buffer.from("\x89PNG\r\n\x1a\n and pixels", "latin1");
const CLAUDE = { type: "anthropic", id: "claude-sonnet-5-5" };
const OLLAMA = { id: "qwen3" };

/** As Ollama does, it lists a model among the running ones only once something has loaded it. */
function actAsOllama({ pages }, context_length) {
  pages["/v1/models"] = { data: [{ id: "qwen3:latest" }] };
  pages["/api/ps"] = { models: [] };
  pages["/api/generate"] = () => {
    pages["/api/ps"] = { models: [{ name: "qwen3:latest", context_length }] };
    return { done: true };
  };
}

test.for([
  ["anthropic", "claude-sonnet-5-5", '"display":"summarized"', 1_000_000],
  ["openai", "gpt-6-sol", '"summary":"auto"', 1_050_000],
  ["google", "gemini-flash-latest", '"includeThoughts":true', 1_000_000],
])("%s's default takes the real tools, is asked for its thinking, and has its full context", async (row) => {
  const [type, id, asking, context] = row;
  const { model, chat, say, sent } = await startLoneChat({ type, id });
  model.step({ thinking: "Let me look.", calls: [["time", {}]] });
  model.reply("Noon.");
  expect(await say("What time is it?")).toBe("ok");
  expect(sent()).toContain(asking);
  expect(chat.items("thinking")).toMatchObject([{ text: "Let me look." }]);
  expect(chat.transcript().context.size).toBe(context);
});

test("roles alternate after a typed command, a change of mode and a stop", async () => {
  const { model, chat, say } = await startLoneChat({ id: "mistral-medium-latest" });
  await say("!echo typed");
  model.call("execute_command", { command: "sleep 60" });
  const turn = await chat.send("Wait.");
  await chat.has(2, "tool");
  await chat.call("session.cancel", { turn });
  await chat.has(2, "done");
  await chat.call("session.configure", { id: "plan", mode: "plan" });
  model.reply("Yes.");
  expect(await say("Still there?")).toBe("ok");
  expect(model.requests.at(-1).body.messages).toMatchObject([
    { role: "system" },
    { role: "user", content: expect.stringMatching(/typed.*Wait\./s) },
    { role: "assistant" },
    { role: "tool" },
    { role: "assistant" },
    { role: "user", content: expect.stringMatching(/stopped that turn.*plan mode.*Still there/s) },
  ]);
});

describe("Claude's thinking", () => {
  async function thinkOnce(options) {
    const lone = await startLoneChat(options);
    lone.model.step({ thinking: "Hm.", signature: "first", text: "Hello." });
    await lone.say("Hi.");
    return lone;
  }

  test("outlives an edit of AGENTS.md", async () => {
    const { machine, model, say, sent } = await thinkOnce(CLAUDE);
    machine.write({ "AGENTS.md": "Use pnpm." });
    model.reply("I will.");
    expect(await say("Go on.")).toBe("ok");
    expect(sent()).toMatch(/drop_block.*Use pnpm.*"signature":"first/);
  });

  test("is left out for good once a route refuses its signature, and later thinking is not", async () => {
    const { model, say, sent } = await thinkOnce({ type: "anthropic", id: "claude-opus-4-8" });
    model.fail(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    model.step({ thinking: "Hm.", signature: "second", text: "Yes." });
    expect(await say("Go on.")).toBe("ok");
    model.reply("Done.");
    await say("And on.");
    expect(sent().match(/"signature":"\w+/g)).toEqual(['"signature":"second']);
  });
});

describe("a refusal", () => {
  test("of the effort is said once, and remembered past a summary and a restart", async () => {
    useProcesses("daemon");
    const { model, chat, say, sent, restart } = await startLoneChat();
    await chat.call("session.configure", { id: "effort", effort: "high" });
    model.fail(400, '"scripted" does not support thinking');
    for (const reply of ["Hello.", "SUMMARY", "Again."]) model.reply(reply);
    expect(await say("Hi.")).toBe("ok");
    await say("/compact");
    await restart();
    expect(await say("Once more.")).toBe("ok");
    expect([sent(0), sent(1), sent(3)].map((body) => body.includes("effort"))).toEqual([true, false, false]);
    expect(chat.items("report")).toMatchObject([{ warning: true, text: expect.stringContaining("effort") }]);
  });

  test("of reasoning summaries costs only the summaries", async () => {
    const { model, chat, say } = await startLoneChat({ type: "openai", id: "gpt-6-sol" });
    await chat.call("session.configure", { id: "effort", effort: "high" });
    model.fail(400, "Your organization must be verified to generate reasoning summaries.");
    model.reply("Hello.");
    expect(await say("Hi.")).toBe("ok");
    expect(model.requests[1].body.reasoning).toEqual({ effort: "high" });
  });

  test.for([
    [500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"],
    [413, "Request exceeds the maximum allowed number of bytes."],
  ])("with %s drops earlier images, and keeps the new one", async ([status, message]) => {
    const { machine, model, chat, say, sent } = await startLoneChat();
    machine.write({ "dot.png": PNG });
    model.reply("A dot.");
    await say("What is @dot.png?");
    model.fail(status, message);
    model.reply("The same.");
    expect(await say("And @dot.png now?")).toBe("ok");
    expect([sent(1), sent(2)].map((body) => body.match(/image\/png;/g).length)).toEqual([2, 1]);
    expect(chat.items("report")).toMatchObject([{ text: expect.stringContaining("earlier images") }]);
  });

  test("of a new image's size costs only that turn, and not the conversation", async () => {
    const { machine, model, chat, say, sent } = await startLoneChat();
    machine.write({ "photo.png": Buffer.concat([PNG, Buffer.alloc(200_000)]) });
    model.reply("Hello.");
    await say("Hi.");
    model.fail(413, "Request exceeds the maximum allowed number of bytes.");
    model.reply("Yes.");
    expect([await say("What is @photo.png?"), await say("Still there?")]).toEqual(["error", "ok"]);
    expect(chat.items("compacted")).toEqual([]);
    expect(sent()).toContain("Hello.");
  });

  test("of an output limit that is too large leaves earlier images in", async () => {
    const { machine, model, say, sent } = await startLoneChat({ provider: { max_output: 90_000 } });
    machine.write({ "dot.png": PNG });
    model.reply("A dot.");
    await say("What is @dot.png?");
    model.fail(400, "max_tokens is too large: 90000.");
    model.reply("Black.");
    expect(await say("What colour?")).toBe("ok");
    expect([sent().includes("image/png"), sent().includes("max_tokens")]).toEqual([true, false]);
  });

  /** Refuses, in words that name no cause, each request that has this text in it. */
  function refuseAll(model, text) {
    for (let count = 0; count < 30; count++) {
      model.respond((response, open, body) => {
        if (JSON.stringify(body).includes(text)) return response.writeHead(400).end("Bad request");
        const writer = open();
        writer.text(body.tools ? "Fine." : "SUMMARY");
        writer.end();
        response.end();
      });
    }
  }

  test("of a tool's result fails one turn, and the next goes on from a summary without it", async () => {
    const { machine, model, chat, say, sent } = await startLoneChat();
    machine.write({ notes: "FORBIDDEN" });
    model.call("read_file", { path: "notes" });
    refuseAll(model, "FORBIDDEN");
    expect([await say("Read the notes."), await say("Try again.")]).toEqual(["error", "ok"]);
    expect(sent()).toMatch(/SUMMARY.*left out.*Try again/);
    expect(chat.items("report")).toEqual([]);
  });

  test("of the summary of a full chat fails one turn, and the next goes on", async () => {
    const { model, say, sent } = await startLoneChat({ provider: { context: 12_000 } });
    model.reply("FORBIDDEN ".repeat(3_000));
    await say("Go on at length.");
    refuseAll(model, "FORBIDDEN");
    expect([await say("And now?"), await say("Try again.")]).toEqual(["error", "ok"]);
    expect(sent()).toMatch(/SUMMARY.*left out.*Try again/);
  });

  test("of every request leaves the conversation whole", async () => {
    const { model, chat, say } = await startLoneChat();
    model.reply("Hello.");
    await say("Hi.");
    refuseAll(model, "scripted");
    expect([await say("One."), await say("Two.")]).toEqual(["error", "error"]);
    expect([...chat.items("compacted"), ...chat.items("report")]).toEqual([]);
  });

  test("that OpenRouter passes on is read, so that an overflow compacts", async () => {
    const { model, chat, say } = await startLoneChat();
    model.reply("Hello.");
    await say("Hi.");
    const raw = JSON.stringify({ error: { message: "prompt is too long: 210000 tokens > 200000 maximum" } });
    model.fail(400, { message: "Provider returned error", code: 400, metadata: { raw } });
    model.reply("SUMMARY");
    model.reply("Yes.");
    expect(await say("And now?")).toBe("ok");
    expect(chat.items("compacted")).toHaveLength(1);
  });
});

describe("Ollama", () => {
  test("with its smallest context is refused with the fix, and works as soon as that is made", async () => {
    const { model, chat, say } = await startLoneChat(OLLAMA);
    actAsOllama(model, 4_096);
    expect(await say("Hi.")).toBe("error");
    expect(chat.items("error")[0].message).toMatch(/4096 tokens.*OLLAMA_CONTEXT_LENGTH/);
    actAsOllama(model, 32_768);
    model.reply("Hello.");
    expect(await say("Hi.")).toBe("ok");
    expect(chat.transcript().context.size).toBe(32_768);
  });

  test("is never sent more than it would keep", async () => {
    const { model, chat, say, sent } = await startLoneChat(OLLAMA);
    actAsOllama(model, 32_768);
    model.reply("long ".repeat(8_000));
    await say("Go on at length.");
    actAsOllama(model, 12_000);
    model.reply("SUMMARY");
    model.reply("Yes.");
    expect(await say("And now?")).toBe("ok");
    expect(chat.items("compacted")).toHaveLength(1);
    expect(Math.max(sent(1).length, sent(2).length)).toBeLessThan(12_000 * 3);
  });
});

test("a provider's headers and each model's limits come from config.yaml, and a header's variable stays secret", async () => {
  const { model, chat, say } = await startLoneChat({
    provider: {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: config.yaml names a variable in this way.
      headers: { "Api-Key": "${AZURE}" },
      context: 9_000,
      limits: { scripted: { context: 50_000, max_output: 700 } },
    },
    env: { AZURE: "made-up-secret" },
  });
  model.call("execute_command", { command: 'echo "[$AZURE]"' });
  model.reply("Empty.");
  await say("Hi.");
  expect(model.requests[0]).toMatchObject({
    headers: { "api-key": "made-up-secret" },
    body: { max_tokens: 700 },
  });
  expect(chat.transcript().context.size).toBe(50_000);
  expect(model.results()[0]).toContain("[]");
});

describe("a model's slips", () => {
  test("a tool's name in other letters and a number in quotes are understood", async () => {
    const { machine, model, chat, say } = await startLoneChat();
    machine.write({ 2: "one\ntwo\nthree\n" });
    model.call("Read_File", { path: "2", offset: "2", limit: "1" });
    model.reply("Two.");
    await say("Which is the second line?");
    expect(chat.items("tool")).toMatchObject([
      { tool: "read_file", input: { path: "2", offset: 2 }, status: "ok" },
    ]);
    expect(model.results()[0]).toContain("two");
  });

  test.for([
    ["openai-compatible", "length"],
    ["anthropic", "max_tokens"],
    ["openai", "max_output_tokens"],
  ])("%s: a call that is cut off is put down to the output limit", async ([type, finish]) => {
    const { model, chat, say } = await startLoneChat({ type });
    const calls = [
      ["time", {}],
      ["file_write", '{"path":"long","content":"It was a dark'],
    ];
    model.step({ calls, finish });
    model.reply("In parts, then.");
    expect(await say("Write it.")).toBe("ok");
    expect(chat.items("tool")).toMatchObject([
      { status: "ok" },
      { status: "error", output: expect.stringContaining("output limit") },
    ]);
  });

  test("a reply that the provider cuts for a reason of its own fails the turn, and is kept", async () => {
    const { model, chat, say } = await startLoneChat();
    model.step({ text: "The disk is", finish: "insufficient_system_resource" });
    expect(await say("Well?")).toBe("error");
    expect(chat.items("error")[0].message).toMatch(/insufficient_system_resource.*cut short/);
    expect(chat.items("text")).toMatchObject([{ text: "The disk is" }]);
  });

  const AS_TEXT =
    '<tool_call>\n{"name": "execute_command", "arguments": {"command": "echo ran >> log"}}\n</tool_call>';

  test("a call written as text is corrected once", async () => {
    const { machine, model, chat, say, sent } = await startLoneChat();
    model.reply(AS_TEXT);
    model.call("execute_command", { command: "echo ran >> log" });
    model.reply("Done.");
    expect(await say("Run it.")).toBe("ok");
    expect(sent(1)).toContain("written as text");
    expect(chat.items("text")).toMatchObject([{ text: "Done." }]);
    expect(readFileSync(join(machine.work, "log"), "utf8")).toBe("ran\n");
  });

  test("a call written as text twice is an error that names the likely cause, and never runs", async () => {
    const { machine, model } = await startLoneChat();
    model.reply(AS_TEXT);
    model.reply(AS_TEXT);
    const { code, stderr } = await machine.run("chat", "-p", "Run it.");
    expect([code > 0, stderr]).toEqual([true, expect.stringContaining("--jinja")]);
    expect(model.requests.map(({ body }) => body.messages.some(({ role }) => role === "tool"))).toEqual([
      false,
      false,
    ]);
  });

  test("two calls that take turns with the same results are warned, and then stopped", async () => {
    const { model, chat, say, sent } = await startLoneChat();
    for (let count = 0; count < 9; count++) model.call("read_file", { path: count % 2 ? "a" : "b" });
    expect(await say("Look.")).toBe("error");
    expect(sent()).toContain("Try something else");
    expect(chat.items("error")[0].message).toContain("same call 5 times");
  });

  test.for(["sleep 0.01; echo pending", "echo . >> ticks; wc -l ticks"])(
    "polling with %j goes on",
    async (command) => {
      const { model, chat, say } = await startLoneChat();
      for (let count = 0; count < 7; count++) model.call("execute_command", { command });
      model.reply("Ready.");
      expect(await say("Wait for it.")).toBe("ok");
      expect(chat.items("report")).toEqual([]);
    },
  );
});
