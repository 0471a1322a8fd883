import { execFile, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { writeModel } from "../support/generated-model.ts";
import { startLoneChat } from "../support/lone-chat.ts";
import { findProgram } from "../support/programs.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { freePort } from "../support/services.ts";

// These run against real servers, and skip without them, also in CI: see docs/models.md.

/** Chat templates from `models/templates` in ggml-org/llama.cpp. docs/models.md says which file each is. */
const TEMPLATES = join(import.meta.dirname, "../../../shared/templates");
const ANSWER = "It is time.";
/** How the time tool's result starts. */
const MARKER = `${new Date().getUTCFullYear()}-`;

/** How each family of models writes a call of the time tool. */
const CALLS = {
  "qwen2.5": '<tool_call>\n{"name": "time", "arguments": {}}\n</tool_call>',
  "ministral-3": "[TOOL_CALLS]time[ARGS]{}",
  "gemma-4": "<|tool_call>call:time{}<tool_call|>",
};

/** Starts a server in a folder that has `model.gguf`, and waits until it lists its models. */
async function serve({ skip }, name, call, launch) {
  const program = findProgram(name) ?? skip(`${name} is not installed`);
  const [folder, port] = [scratch(), await freePort()];
  writeModel(join(folder, "model.gguf"), { call, marker: MARKER, answer: ANSWER });
  const { args, env } = launch(port);
  const options = { cwd: folder, env: { PATH: process.env.PATH, HOME: folder, ...env } };
  const server = spawn(program, args, { ...options, stdio: "ignore" });
  onTestFinished(() => void server.kill());
  const url = `http://127.0.0.1:${port}/v1`;
  await expect.poll(() => fetch(`${url}/models`).then(({ ok }) => ok)).toBe(true);
  return { url, folder, run: (...more) => promisify(execFile)(program, more, options) };
}

async function chatOnLlama(context, template, { call = CALLS[template], tokens = 32_768 } = {}) {
  const file = join(TEMPLATES, `${template}.jinja`);
  context.skip(
    !existsSync(file),
    `../shared/templates has no ${template}.jinja. It comes from llama.cpp: see docs/models.md.`,
  );
  const { url } = await serve(context, "llama-server", call, (port) => ({
    args: [
      "--model",
      "model.gguf",
      "--port",
      port,
      "--ctx-size",
      tokens,
      "--threads",
      1,
      "--jinja",
      "--chat-template-file",
      file,
    ].map(String),
  }));
  return startLoneChat({ url, id: "model.gguf" });
}

async function chatOnOllama(context, tokens) {
  const { url, folder, run } = await serve(context, "ollama", CALLS["qwen2.5"], (port) => ({
    args: ["serve"],
    env: { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: "1", OLLAMA_CONTEXT_LENGTH: String(tokens) },
  }));
  const calls =
    '{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}';
  const template = `{{ .Tools }}{{ range .Messages }}{{ .Role }}: {{ .Content }}${calls}\n{{ end }}assistant:`;
  writeFiles(folder, {
    Modelfile: `FROM ./model.gguf\nTEMPLATE """${template}"""\nPARAMETER num_thread 1\n`,
  });
  await run("create", "generated");
  return startLoneChat({ url, id: "generated" });
}

async function diagnosis({ machine }) {
  const { status, message } = JSON.parse((await machine.run("doctor", "--json")).stdout).find(
    ({ check }) => check === "model",
  );
  return `${status}: ${message}`;
}

async function expectRoundTrip({ chat, say }) {
  await say("!echo two messages in a row");
  await say("What time is it?");
  expect([...chat.items("error"), ...chat.items("retry")]).toEqual([]);
  expect(chat.items("tool").at(-1)).toMatchObject({ tool: "time", status: "ok" });
  expect(chat.items("text")).toMatchObject([{ text: ANSWER }]);
  expect(chat.transcript().context.size).toBe(32_768);
}

test.for(Object.keys(CALLS))(
  "llama-server with the %s template makes a tool call and answers",
  async (template, context) => {
    const lone = await chatOnLlama(context, template);
    await expectRoundTrip(lone);
    expect(await diagnosis(lone)).toMatch(/^ok.*32,768/);
  },
);

test("doctor finds that Gemma 2's template has no tool calls", async (context) => {
  const lone = await chatOnLlama(context, "gemma-2", { call: "I have no clock." });
  expect(await diagnosis(lone)).toMatch(/^fail.*no tool call/);
});

test("doctor finds a llama-server whose context is too small", async (context) => {
  const lone = await chatOnLlama(context, "qwen2.5", { tokens: 4_096 });
  expect(await diagnosis(lone)).toMatch(/^fail.*4096 tokens.*--ctx-size/);
});

test("Ollama makes a tool call and answers, without an effort that the model lacks", async (context) => {
  const lone = await chatOnOllama(context, 32_768);
  await lone.chat.call("session.configure", { id: "effort", effort: "high" });
  await expectRoundTrip(lone);
  expect(lone.chat.items("report")).toMatchObject([{ text: expect.stringContaining("effort") }]);
});

test("doctor finds an Ollama whose context is too small", async (context) => {
  expect(await diagnosis(await chatOnOllama(context, 4_096))).toMatch(
    /^fail.*4096 tokens.*OLLAMA_CONTEXT_LENGTH/,
  );
});
