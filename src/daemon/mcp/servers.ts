import { isDeepStrictEqual } from "node:util";
import type { Tool } from "../../agent/tool.ts";
import { untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { confinedEnvironment } from "../../platform/processes/environment.ts";
import type { Reaper } from "../../platform/processes/reaper.ts";
import type { ThisMachine } from "../machine.ts";
import { RunningServer } from "./server.ts";

/** With Farhand's own, this stays within the 128 that OpenAI takes. */
const MAX_TOOLS = 100;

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
