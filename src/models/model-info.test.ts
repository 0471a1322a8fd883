import { once } from "node:events";
import https from "node:https";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { agentFor } from "../platform/network/outbound.ts";
import { listModels } from "./model-info.ts";

test("listing models goes through the proxy, and stops at once while that is silent", async () => {
  const proxy = createServer();
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const { globalAgent } = https;
  https.globalAgent = agentFor("https:");
  vi.stubEnv("https_proxy", `http://127.0.0.1:${proxy.address().port}`);
  vi.stubEnv("no_proxy", "other.invalid");
  onTestFinished(() => {
    https.globalAgent = globalAgent;
    vi.unstubAllEnvs();
    proxy.close();
  });
  const stop = new AbortController();
  const listed = listModels({ type: "openai", baseUrl: "https://models.invalid/v1" }, stop.signal);
  const [socket] = await once(proxy, "connection");
  onTestFinished(() => socket.destroy());
  expect(String(await once(socket, "data"))).toContain("CONNECT models.invalid:443");
  stop.abort(new Error("stopped"));
  await expect(listed).rejects.toThrow("stopped");
});
