import type { Client } from "@modelcontextprotocol/client";
import type { Tool } from "../../agent/tool.ts";
import { untilAborted } from "../../base/async.ts";
import { rootCause } from "../../base/errors.ts";
import type { McpServer } from "../../config/config.ts";
import type { Host } from "./connect.ts";
import { mcpTool } from "./tool.ts";

const PATIENCE_MS = 10_000;
/** A server that hangs must not cost every turn the full wait. */
const PATIENCE_AFTER_FAILURE_MS = 1_000;

/** One configured server. It is started when a turn first needs it, and again whenever it has gone. */
export class RunningServer {
  private readonly closing = new AbortController();
  private connection?: Promise<Client>;
  private failing = false;

  constructor(
    readonly name: string,
    readonly settings: McpServer,
    private readonly host: Host,
  ) {}

  /** Asked at each turn, which also finds out whether it still answers. A slow start goes on, for a later turn. */
  async tools(): Promise<Tool[]> {
    const late = AbortSignal.timeout(this.failing ? PATIENCE_AFTER_FAILURE_MS : PATIENCE_MS);
    const known = this.connection;
    try {
      // One that has restarted since the last turn has forgotten us, and a fresh connection mends that.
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
