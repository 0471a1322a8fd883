import { once } from "node:events";
import type { Command } from "commander";
import { farhandPaths } from "../../config/paths.ts";
import { findMachine, offlineError } from "../../fleet/targets.ts";
import { MODES, type Mode } from "../../protocol/policy.ts";
import { type ClientOptions, LazyConnection, openHub } from "../connections/hub.ts";
import { examples } from "../parsing/lazy-command.ts";
import { machineList } from "../parsing/machine-list.ts";
import { keyOption, modeOption } from "../parsing/options.ts";
import { stopSignal } from "../process/lifetime.ts";
import { remark } from "../process/output.ts";

type BridgeOptions = ClientOptions & { machine?: string; mode?: Mode };

export function mcpCommand(command: Command): void {
  withBridgeOptions(command)
    .description("Serve the fleet's tools to an MCP client, on stdio")
    .option(
      "--machine <machines>",
      "reach only these: a,b or prod-* or env=prod,!web-3 or @FILE",
      machineList,
    )
    .addHelpText("after", examples("mcp", "mcp --machine env=staging --mode plan"))
    .action(mcp);
}

export function acpCommand(command: Command): void {
  withBridgeOptions(command)
    .description("Be an editor's agent, by the Agent Client Protocol on stdio")
    .option("--machine <machine>", "where sessions run (default: this machine)")
    .option("--dir <directory>", "where they start (default: the editor's here, the first root elsewhere)")
    .addHelpText("after", examples("acp", "acp --machine web-1 --dir /srv/app"))
    .action(acp);
}

function withBridgeOptions(command: Command): Command {
  const mode = modeOption(`${MODES.join(", ")} (default: the machine's own)`);
  return command.addOption(mode).addOption(keyOption());
}

async function mcp(options: BridgeOptions): Promise<void> {
  const { serveMcp } = await import("../../bridges/mcp/server.ts");
  const ended = Promise.race([stopSignal(), once(process.stdin, "end")]);
  // A client that has gone takes no more output, and its calls must still be stopped on their machines.
  for (const stream of [process.stdout, process.stderr])
    stream.removeAllListeners("error").on("error", () => undefined);
  if (process.stdin.isTTY)
    remark("This is for an MCP client to start. It speaks JSON-RPC on stdin and stdout.");
  const hub = new LazyConnection(() => openHub(options));
  const { machine: machines, mode } = options;
  const server = serveMcp({ hub: () => hub.get(), machines, mode, log: remark });
  await ended;
  await server.close();
  hub.close();
}

async function acp(options: BridgeOptions & { dir?: string }): Promise<void> {
  const { serveAcp } = await import("../../bridges/acp/agent.ts");
  const { ChatLocator } = await import("../sessions/locator.ts");
  const stopped = stopSignal();
  if (process.stdin.isTTY) remark("This is for an editor to start. It speaks JSON-RPC on stdin and stdout.");
  const locator = new ChatLocator(farhandPaths(), options);

  // The name is resolved for each session, so that a mistake in it is shown in the editor and not only in its log.
  async function target() {
    if (options.machine === undefined) return { ...locator.self, local: true };
    const machine = await findMachine(await locator.hub(), options.machine, remark);
    const local = machine.id === locator.self.id;
    if (machine.online || local) return { ...machine, local };
    throw offlineError(machine);
  }

  const connection = serveAcp({ locator, target, directory: options.dir, log: remark });
  await Promise.race([stopped, connection.closed]);
  connection.close();
  locator.close();
  process.stdin.destroy();
}
