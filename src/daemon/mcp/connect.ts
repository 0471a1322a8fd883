import { Client, SdkError, SdkErrorCode, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { FarhandError, rootCause } from "../../base/errors.ts";
import { VERSION } from "../../base/version.ts";
import type { McpServer } from "../../config/config.ts";
import { absolutePath } from "../../config/paths.ts";
import type { Reaper } from "../../platform/processes/reaper.ts";
import { ProcessTransport, type Program } from "./process-transport.ts";

/** Long enough for `npx` to fetch a server. No turn waits this long. */
const START_MS = 120_000;
/** Some servers of the older protocol never answer a question about the newer. */
const PROBE_MS = 3_000;

/** What a server's program is started with. */
export interface Host {
  environment(): NodeJS.ProcessEnv;
  reaper: Reaper;
}

export async function connectTo(
  server: McpServer,
  host: Host,
  signal: AbortSignal,
  mode: "auto" | "legacy" = "auto",
): Promise<Client> {
  const client = new Client(
    { name: "farhand", version: VERSION },
    { versionNegotiation: { mode, probe: { timeoutMs: PROBE_MS } } },
  );
  const transport = server.url
    ? overHttp(server.url, server)
    : new ProcessTransport(programOf(server, host.environment()), host.reaper);
  try {
    await client.connect(transport, { timeout: START_MS, signal });
    return client;
  } catch (error) {
    await transport.close();
    if (!(transport instanceof ProcessTransport)) throw new Error(rootCause(error));
    // Other servers of the older protocol exit at that question, and are started again.
    const leftAtProbe = error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed;
    if (leftAtProbe && mode === "auto" && !signal.aborted) return connectTo(server, host, signal, "legacy");
    throw new Error([rootCause(error), transport.complaint.trim()].filter(Boolean).join(". It said: "));
  }
}

function overHttp(url: string, { api_key_env }: McpServer) {
  const headers = api_key_env ? { authorization: `Bearer ${variable(api_key_env)}` } : undefined;
  return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
}

function programOf(
  { command = "", args, env, pass_env }: McpServer,
  environment: NodeJS.ProcessEnv,
): Program {
  const expand = (word: string) => (word.startsWith("~/") ? absolutePath(word) : word);
  const passed = Object.fromEntries(pass_env.map((name) => [name, variable(name)]));
  return {
    command: expand(command),
    args: args.map(expand),
    env: { SHELL: process.env.SHELL, ...environment, ...env, ...passed },
  };
}

function variable(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new FarhandError("config", `${name} is not set in the daemon's environment`);
}
