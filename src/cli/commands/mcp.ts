import { once } from "node:events";
import { serveMcp } from "../../bridges/mcp/server.ts";
import type { Mode } from "../../protocol/modes.ts";
import { openHub, type WindowOptions } from "../hub-access.ts";
import { LazyConnection } from "../lazy-connection.ts";
import { remark } from "../output/terminal.ts";
import { stopSignal } from "../serving.ts";

export async function mcp(options: WindowOptions & { machine?: string; mode?: Mode }): Promise<void> {
  const ended = Promise.race([stopSignal(), once(process.stdin, "end")]);
  // A client that has gone takes no more output, and its calls must still be stopped on their machines.
  for (const stream of [process.stdout, process.stderr])
    stream.removeAllListeners("error").on("error", () => undefined);
  if (process.stdin.isTTY)
    remark("This is for an MCP client to start. It speaks JSON-RPC on stdin and stdout.");
  const hub = new LazyConnection(() => openHub(options));
  const server = serveMcp({
    hub: () => hub.get(),
    machines: options.machine,
    mode: options.mode,
    log: remark,
  });
  await ended;
  await server.close();
  hub.close();
}
