import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { expect, onTestFinished } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { jsonLines } from "./host.ts";

/** The protocol's own client, with `farhand acp` as its agent. Anything on stdout but protocol fails the test. */
export async function startEditor(host, { args = [], env = {}, capabilities = {} } = {}) {
  const [command, program] = host.farhand;
  const child = spawn(command, [program, "acp", ...args], {
    cwd: host.home,
    env: { ...host.environment, ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "close").then(([code]) => code);
  const written = [];
  child.stdout.on("data", (bytes) => written.push(bytes));
  const updates = [];
  const requests = [];

  function hold({ params, signal }) {
    const response = deferred();
    const choose = (optionId) => response.resolve({ outcome: { outcome: "selected", optionId } });
    requests.push({ ...params, signal, choose, respond: response.resolve });
    return response.promise;
  }

  const { agent } = client({ name: "test" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", hold)
    .onRequest("elicitation/create", hold)
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    const messages = jsonLines(Buffer.concat(written).toString());
    expect(messages.filter(({ jsonrpc }) => jsonrpc !== "2.0")).toEqual([]);
    // The client drops an update that doesn't fit the schema.
    expect(updates).toHaveLength(messages.filter(({ method }) => method === "session/update").length);
  });

  const introduction = await agent.request("initialize", {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: capabilities,
  });
  const ofKind = (kind) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  const place = { cwd: host.work, mcpServers: [] };
  const chatOn = (sessionId, opened) => ({
    ...opened,
    sessionId,
    request: (method, params) => agent.request(`session/${method}`, { sessionId, ...params }),
    cancel: () => agent.notify("session/cancel", { sessionId }),
    async prompt(...blocks) {
      const prompt = blocks.map((block) =>
        typeof block === "string" ? { type: "text", text: block } : block,
      );
      return (await agent.request("session/prompt", { sessionId, prompt })).stopReason;
    },
  });

  return {
    agent,
    introduction,
    updates,
    ofKind,
    text: (kind = "agent_message_chunk") =>
      ofKind(kind)
        .map(({ content }) => content.text)
        .join(""),
    /** Each tool call with all of its updates applied. */
    calls: () =>
      ofKind("tool_call").map((call) =>
        Object.assign({}, ...updates.filter(({ toolCallId }) => toolCallId === call.toolCallId)),
      ),
    async nextRequest() {
      await expect.poll(() => requests.length).toBeGreaterThan(0);
      return requests.shift();
    },
    async newChat() {
      const opened = await agent.request("session/new", place);
      return chatOn(opened.sessionId, opened);
    },
    load: async (sessionId) =>
      chatOn(sessionId, await agent.request("session/load", { sessionId, ...place })),
    quit() {
      child.stdin.end();
      return exited;
    },
  };
}
