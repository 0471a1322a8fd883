import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import { finished } from "node:stream/promises";
import {
  Client,
  type JSONRPCMessage,
  ReadBuffer,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { FarhandError, rootCause } from "../../../base/errors.ts";
import { VERSION } from "../../../base/version.ts";
import type { McpServer } from "../../../config/config.ts";
import { absolutePath } from "../../../config/paths.ts";
import { ProcessTree, type Reaper } from "../../../platform/processes/tree.ts";

/** Long enough for `npx` to fetch a server. No turn waits this long. */
const START_MS = 120_000;
/** Some servers of the older protocol never answer a question about the newer. */
const PROBE_MS = 3_000;
const KEPT_STDERR = 400;
/** How long a program has to leave by itself once its input has closed. */
const EXIT_MS = 2_000;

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
    throw new Error([rootCause(error), transport.lastStderr.trim()].filter(Boolean).join(". It said: "));
  }
}

function overHttp(url: string, { api_key_env }: McpServer) {
  const headers = api_key_env ? { authorization: `Bearer ${variable(api_key_env)}` } : undefined;
  return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
}

function programOf({ command = "", args, env, pass_env }: McpServer, environment: NodeJS.ProcessEnv) {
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

/**
 * MCP over a program's standard streams. The SDK's own transport would hand the program the descriptors of open
 * terminals, and leave it running if the daemon were killed. This starts and ends it as a command is.
 */
class ProcessTransport implements Transport {
  private child?: ChildProcess;
  private ending?: Promise<void>;
  /** The end of what the program has written to stderr. */
  lastStderr = "";
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;

  constructor(
    private readonly program: ReturnType<typeof programOf>,
    private readonly reaper: Reaper,
  ) {}

  // The SDK knows a stdio transport by these two, and then takes silence at its probe for an older server.
  get pid() {
    return this.child?.pid;
  }

  get stderr() {
    return this.child?.stderr;
  }

  async start(): Promise<void> {
    const { command, args, env } = this.program;
    // It starts in the account's home, so that no project can put a package of its own in the server's place.
    const child = spawn(command, args, {
      env,
      cwd: homedir(),
      detached: true,
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    this.child = child;
    this.reaper.watch(child.pid);
    const unread = new ReadBuffer();
    const report = (error: Error) => this.onerror?.(error);
    child.on("error", report).on("exit", () => void this.close());
    child.stdin?.on("error", report);
    child.stdout?.on("data", (bytes) => this.receive(unread, bytes));
    child.stderr?.on("data", (bytes) => {
      this.lastStderr = `${this.lastStderr}${bytes}`.slice(-KEPT_STDERR);
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.child?.stdin?.writable) throw new Error("Connection closed");
    this.child.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.ending ??= this.end();
    return this.ending;
  }

  private receive(unread: ReadBuffer, bytes: Buffer): void {
    try {
      unread.append(bytes);
    } catch {
      // The message is past the SDK's limit, so nothing after it can be read either.
      this.lastStderr = "a message that is too large";
      void this.close();
    }
    for (;;) {
      try {
        const message = unread.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(new Error("It wrote something that is not an MCP message.", { cause: error }));
      }
    }
  }

  /** Ends what the program started too, as `npx` starts the server itself. */
  private async end(): Promise<void> {
    const { child } = this;
    if (child?.pid !== undefined) {
      child.stdin?.end();
      const isRunning = child.exitCode === null && child.signalCode === null;
      if (isRunning)
        await once(child, "exit", { signal: AbortSignal.timeout(EXIT_MS) }).catch(() => undefined);
      await new ProcessTree([child.pid]).end();
      this.reaper.forget(child.pid);
      // Its last words can still be in the pipe after its exit.
      if (child.stderr)
        await finished(child.stderr, { signal: AbortSignal.timeout(EXIT_MS) }).catch(() => undefined);
      for (const stream of child.stdio) stream?.destroy();
    }
    this.onclose?.();
  }
}
