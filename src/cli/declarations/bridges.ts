import type { Command } from "commander";
import { MODES } from "../../protocol/modes.ts";
import { oneOf } from "../arguments.ts";
import { examples, keyOption } from "./shared.ts";

export function addBridges(program: Command): void {
  bridge(program.command("mcp"))
    .description("Serve the fleet's tools to an MCP client, on stdio")
    .option("--machine <machines>", "reach only these: a,b or prod-* or env=prod")
    .addHelpText("after", examples("mcp", "mcp --machine env=staging --mode plan"))
    .action(async (options) => (await import("../commands/mcp.ts")).mcp(options));

  bridge(program.command("acp"))
    .description("Be an editor's agent, by the Agent Client Protocol on stdio")
    .option("--machine <machine>", "where sessions run (default: this machine)")
    .option("--dir <directory>", "where they start (default: the editor's here, the first root elsewhere)")
    .addHelpText("after", examples("acp", "acp --machine web-1 --dir /srv/app"))
    .action(async (options) => (await import("../commands/acp.ts")).acp(options));
}

function bridge(command: Command): Command {
  return command
    .option("--mode <mode>", `${MODES.join(", ")} (default: the machine's own)`, oneOf(MODES))
    .addOption(keyOption());
}
