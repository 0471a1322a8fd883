import { homedir } from "node:os";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { McpServer } from "../../platform/config.ts";
import { absolutePath } from "../../platform/paths.ts";
import { VERSION } from "../../platform/version.ts";
import { FarhandError, rootCause } from "../../protocol/errors.ts";

/** Long enough for `npx` to fetch a server. No turn waits this long. */
const START_MS = 120_000;
/** Some servers of the older protocol never answer a question about the newer. */
const PROBE_MS = 3_000;
const KEPT_STDERR = 400;

export async function connectTo(
  server: McpServer,
  environment: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Client> {
  const client = new Client(
    { name: "farhand", version: VERSION },
    { versionNegotiation: { mode: "auto", probe: { timeoutMs: PROBE_MS } } },
  );
  const transport = server.url ? overHttp(server.url, server) : overStdio(server, environment);
  let complaint = "";
  if (transport instanceof StdioClientTransport) {
    transport.stderr?.on("data", (bytes) => {
      complaint = `${complaint}${bytes}`.slice(-KEPT_STDERR);
    });
  }
  try {
    await client.connect(transport, { timeout: START_MS, signal });
    return client;
  } catch (error) {
    await transport.close();
    throw new Error([rootCause(error), complaint.trim()].filter(Boolean).join(". It said: "));
  }
}

function overHttp(url: string, { api_key_env }: McpServer) {
  const headers = api_key_env ? { authorization: `Bearer ${variable(api_key_env)}` } : undefined;
  return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
}

/** It starts in the account's home, so that no project can put a package of its own in the server's place. */
function overStdio({ command = "", args, env, pass_env }: McpServer, environment: NodeJS.ProcessEnv) {
  const expand = (word: string) => (word.startsWith("~/") ? absolutePath(word) : word);
  const variables = [
    ...Object.entries({ ...environment, ...env }),
    ...pass_env.map((name) => [name, variable(name)]),
  ];
  return new StdioClientTransport({
    command: expand(command),
    args: args.map(expand),
    env: Object.fromEntries(variables),
    cwd: homedir(),
    stderr: "pipe",
  });
}

function variable(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new FarhandError("config", `${name} is not set in the daemon's environment`);
}
