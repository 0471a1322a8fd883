import { type Command, Option } from "commander";
import { farhandPaths } from "../../config/paths.ts";
import { createLog } from "../../platform/log.ts";
import { ownCommand, stopSignal } from "../process/lifetime.ts";

export function daemonCommand(command: Command): void {
  command
    .description("Run this machine's daemon in the foreground")
    .addOption(new Option("--on-demand").hideHelp())
    .action(daemon);
}

export function reapCommand(command: Command): void {
  command.argument("<leaders...>").action(reap);
}

async function daemon({ onDemand }: { onDemand?: boolean }): Promise<void> {
  const { serveOnDemand, takeOver } = await import("../../daemon/on-demand.ts");
  const { loadServiceEnvironment } = await import("../service/environment-file.ts");
  const paths = farhandPaths();
  const log = createLog("daemon");
  const secrets = loadServiceEnvironment(paths, log);
  const options = { paths, log, secrets, reapCommand: ownCommand("reap") };
  if (onDemand) return serveOnDemand(options, stopSignal());

  const { startUpgradable } = await import("../install/upgradable.ts");
  const takeover = await takeOver(paths, log);
  const stopped = stopSignal();
  const running = await startUpgradable(options, stopped);
  takeover.release();
  await stopped;
  await running.close();
}

/** Ends the processes of a keeper or a daemon that has died. */
async function reap(leaders: string[]): Promise<void> {
  const { ProcessTree } = await import("../../platform/processes/tree.ts");
  // 0 and 1 lead the sessions of the kernel and of init.
  await new ProcessTree(leaders.map(Number).filter((pid) => pid > 1)).end();
}
