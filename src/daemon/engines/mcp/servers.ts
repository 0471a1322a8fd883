import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, Client, Tool as Listed } from "@modelcontextprotocol/client";
import * as z from "zod";
import { defineTool, type Tool } from "../../../agent/tool.ts";
import { untilAborted } from "../../../base/async.ts";
import { messageOf, rootCause } from "../../../base/errors.ts";
import type { McpServer } from "../../../config/config.ts";
import { sha256 } from "../../../platform/hashes.ts";
import { confinedEnvironment } from "../../../platform/processes/environment.ts";
import type { Reaper } from "../../../platform/processes/tree.ts";
import { clipAndSave } from "../../../tools/output/long-output.ts";
import type { ThisMachine } from "../../machine/machine.ts";
import type { Host } from "./connect.ts";

/** With Farhand's own tools, this many stay within the 128 that OpenAI takes. */
const MAX_TOOLS = 100;
const PATIENCE_MS = 10_000;
/** A server that hangs must not cost every turn the full wait. */
const PATIENCE_AFTER_FAILURE_MS = 1_000;
/** The longest name that every provider takes. */
const NAME_LENGTH = 64;
const DESCRIPTION_LENGTH = 2_000;

/** The server checks its own input. */
const Input = z.record(z.string(), z.unknown());

/** The MCP servers of config.yaml, as it is at each turn. */
export class McpServers {
  private servers: RunningServer[] = [];

  constructor(
    private readonly machine: ThisMachine,
    private readonly environment: (excludedRoots: readonly string[]) => NodeJS.ProcessEnv,
    private readonly reaper: Reaper,
  ) {}

  /** `problems` say which tools the turn has to do without. */
  async offer(signal: AbortSignal): Promise<{ tools: Tool[]; problems: string[] }> {
    this.followConfig();
    const problems: string[] = [];
    const asking = this.servers.map((server) =>
      server.tools().catch((error) => {
        problems.push(
          `The MCP server ${server.name} is not available, so its tools are left out: ${messageOf(error)}`,
        );
        return [];
      }),
    );
    const tools = (await untilAborted(Promise.all(asking), signal)).flat();
    if (tools.length > MAX_TOOLS)
      problems.push(
        `The MCP servers have ${tools.length} tools, and only the first ${MAX_TOOLS} are offered.`,
      );
    return { tools: tools.slice(0, MAX_TOOLS), problems };
  }

  async close(): Promise<void> {
    await Promise.all(this.servers.splice(0).map((server) => server.close()));
  }

  private followConfig(): void {
    const before = this.servers;
    // The agent can write under the roots, so no program is looked up there.
    const environment = () => confinedEnvironment(this.environment(this.machine.policy().remote.roots));
    this.servers = Object.entries(this.machine.config().mcp).map(
      ([name, settings]) =>
        before.find((server) => server.name === name && isDeepStrictEqual(server.settings, settings)) ??
        new RunningServer(name, settings, { environment, reaper: this.reaper }),
    );
    for (const server of before) if (!this.servers.includes(server)) void server.close();
  }
}

/** One configured server. It is started when a turn first needs it, and again whenever it has gone. */
class RunningServer {
  private readonly closing = new AbortController();
  private connection?: Promise<Client>;
  private failing = false;

  constructor(
    readonly name: string,
    readonly settings: McpServer,
    private readonly host: Host,
  ) {}

  /** Lists its tools for a turn, which also shows whether it still answers. A start that is too slow goes on for a later turn. */
  async tools(): Promise<Tool[]> {
    const late = AbortSignal.timeout(this.failing ? PATIENCE_AFTER_FAILURE_MS : PATIENCE_MS);
    const known = this.connection;
    try {
      // A server that has restarted since the last turn has forgotten the connection, so a new one is tried.
      const listing = this.list().catch((error) =>
        known && !late.aborted ? this.list() : Promise.reject(error),
      );
      const tools = await untilAborted(listing, late);
      this.failing = false;
      return tools;
    } catch (error) {
      this.failing = true;
      throw new Error(late.aborted ? "it has not answered yet" : rootCause(error));
    }
  }

  async close(): Promise<void> {
    this.closing.abort();
    await hangUp(this.connection);
  }

  private async list(): Promise<Tool[]> {
    const { signal } = this.closing;
    signal.throwIfAborted();
    this.connection ??= import("./connect.ts").then(({ connectTo }) =>
      connectTo(this.settings, this.host, signal),
    );
    const { connection } = this;
    try {
      const client = await connection;
      const { tools } = await client.listTools(undefined, {
        signal,
        timeout: this.settings.timeout * 1000,
        cacheMode: "refresh",
      });
      return tools.map((listed) => mcpTool(this.name, listed, client, this.settings.timeout));
    } catch (error) {
      if (this.connection === connection) this.connection = undefined;
      void hangUp(connection);
      throw error;
    }
  }
}

/** A connection that never opened has been reported already, and has nothing to close. */
async function hangUp(connection: Promise<Client> | undefined): Promise<void> {
  await connection?.then((client) => client.close()).catch(() => undefined);
}

/** A server's tool as one of the agent's. The gate ignores what the server says of it, such as that it only reads. */
function mcpTool(server: string, listed: Listed, client: Client, seconds: number): Tool {
  const target = `${server}:${listed.name}`;
  return defineTool({
    name: nameFor(server, listed.name),
    description: (listed.description ?? listed.title ?? listed.name)
      .slice(0, DESCRIPTION_LENGTH)
      .toWellFormed(),
    input: Input,
    jsonSchema: listed.inputSchema,
    effects: () => [{ kind: "mcp", target }],
    async run(input, context) {
      const { signal } = context;
      try {
        const options = { signal, timeout: seconds * 1000 };
        const result = await client.callTool({ name: listed.name, arguments: input }, options);
        return { status: result.isError ? "error" : "ok", output: clipAndSave(textOf(result), context) };
      } catch (error) {
        signal.throwIfAborted();
        throw new Error(
          `${target} gave no result: ${rootCause(error)}. It may have taken effect, so check before calling it again.`,
        );
      }
    },
  });
}

/** A name that had to be changed ends in a digest, so that no two tools get the same one. */
function nameFor(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  if (/^[\w-]+$/.test(name) && name.length <= NAME_LENGTH && !/__|_$/.test(server)) return name;
  return `${name.replace(/[^\w-]/g, "_").slice(0, NAME_LENGTH - 7)}_${sha256(`${server}:${tool}`).slice(0, 6)}`;
}

function textOf({ content, structuredContent }: CallToolResult): string {
  if (content.length === 0 && structuredContent !== undefined) return JSON.stringify(structuredContent);
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return `[${part.name}: ${part.uri}]`;
    if (part.type === "resource" && "text" in part.resource) return part.resource.text;
    return `[Left out: ${part.type} content]`;
  });
  return parts.join("\n");
}
