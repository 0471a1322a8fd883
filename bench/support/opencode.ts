import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { deferred } from "../../src/base/async.ts";
import { run } from "./stage.ts";

const VERSION = "1.19.5";
const SWITCHED_OFF = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE"];

/** `opencode serve` with its downloads and sharing off, driven through its `/session` API. */
export async function opencodeContestant({ top, start }, model) {
  const [prefix, home, work] = ["opencode", "opencode-home", "opencode-work"].map((name) => join(top, name));
  for (const folder of [prefix, home, work]) mkdirSync(folder);
  await run("npm", ["install", "--prefix", prefix, "--ignore-scripts", `opencode-ai@${VERSION}`]);
  const program = join(prefix, `node_modules/opencode-${process.platform}-${process.arch}/bin/opencode`);
  const config = {
    model: "local/m",
    enabled_providers: ["local"],
    provider: {
      local: { npm: "@ai-sdk/openai-compatible", options: { baseURL: model.url }, models: { m: {} } },
    },
    share: "disabled",
    autoupdate: false,
    permission: "allow",
  };
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    npm_config_offline: "true",
    OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
    ...Object.fromEntries(SWITCHED_OFF.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
  };
  const serve = [program, "serve", "--hostname", "127.0.0.1", "--port", "0"];
  const { 1: url, pid } = await start(serve, { cwd: work, env }, /listening on (\S+)\n/);
  async function post(path, body) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`opencode answered ${path} with ${await response.text()}`);
    return response;
  }

  let turn = null;
  const closing = new AbortController();
  const { body } = await fetch(`${url}/event`, { signal: closing.signal });
  const write = ({ data }) => {
    const { type, properties } = JSON.parse(data);
    if (type === "message.part.delta") turn?.onToken(properties.delta);
    if (type === "session.idle") turn?.done.resolve();
  };
  body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .pipeTo(new WritableStream({ write }))
    .catch((error) => turn?.done.reject(error));

  return {
    name: "opencode",
    pid,
    work,
    shell: (command) => ["bash", { command, description: "Runs a command" }],
    async newChat() {
      // With a title, it spends no model call on finding one.
      const { id } = await (await post("/session", { title: "Benchmark" })).json();
      return async (onToken) => {
        turn = { onToken, done: deferred() };
        await post(`/session/${id}/prompt_async`, { parts: [{ type: "text", text: "ping" }] });
        await turn.done.promise;
      };
    },
    async oneShot() {
      const running = run(program, ["run", "--title", "Benchmark", "ping"], { cwd: work, env });
      running.child.stdin.end();
      return (await running).stdout.trim();
    },
    close: () => closing.abort(),
  };
}
