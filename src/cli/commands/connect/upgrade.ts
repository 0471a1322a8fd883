import type { Command } from "commander";
import { type FleetOptions, runOnMany } from "../../fleet/run.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { withClientOptions } from "../../parsing/options.ts";
import { count } from "../../parsing/values.ts";

export function upgradeCommand(command: Command): void {
  withClientOptions(command)
    .description("Bring machines to the hub's build; one that can't link with it goes back by itself")
    .argument("<machines>", "a name, or several: a,b or prod-* or env=prod")
    .option("--canary <n>", "first only this many", count)
    .option("--batch <n>", "then this many at a time, stopping at the first batch that fails", count)
    .option("--detach", "print the run's id, and leave it to the hub")
    .addHelpText("after", examples("connect upgrade web-1", "connect upgrade '*' --canary 1 --batch 10"))
    .action((list: string, options: FleetOptions) => runOnMany(list, { upgrade: true }, options));
}
