import { type Command, Option } from "commander";
import { pause } from "../../base/async.ts";
import { isKind } from "../../base/errors.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { createLog, type Log } from "../../platform/log.ts";
import { ownCommand, stopSignal } from "../process/lifetime.ts";

const POLL_MS = 250;
/** An on-demand daemon waits this long for the client that started it to connect. */
const FIRST_CLIENT_MS = 2_000;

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
  const { startDaemon } = await import("../../daemon/daemon.ts");
  const { loadServiceEnvironment } = await import("../service/environment-file.ts");
  const paths = farhandPaths();
  const log = createLog("daemon");
  if (!onDemand) await awaitOnDemand(paths, log);
  const stopped = stopSignal();
  const secrets = loadServiceEnvironment(paths, log);
  const options = { paths, log, onDemand, secrets, reapCommand: ownCommand("reap") };
  if (!onDemand) {
    const running = await startDaemon(options);
    await stopped;
    return running.close();
  }

  const { tryLock } = await import("../../platform/sqlite.ts");
  const mark = tryLock(paths.onDemandLock);
  // If another daemon is there, the client will use that one.
  const running =
    mark &&
    (await startDaemon(options).catch((error) =>
      isKind(error, "conflict") ? undefined : Promise.reject(error),
    ));
  const leaving = new AbortController();
  void stopped.then(() => leaving.abort());
  if (running) await pause(FIRST_CLIENT_MS, leaving.signal);
  while (running && !running.isIdle() && !leaving.signal.aborted) await pause(POLL_MS, leaving.signal);
  await running?.close();
  mark?.release();
}

/** Waits until no on-demand daemon runs. One that `farhand chat` started exits once it is idle. */
export async function awaitOnDemand(paths: Paths, log: Log): Promise<void> {
  const { tryLock } = await import("../../platform/sqlite.ts");
  for (let waited = false; ; waited = true) {
    const free = tryLock(paths.onDemandLock);
    if (free) return free.release();
    if (!waited) log.warn("Waiting for the daemon that farhand chat started to finish its work.");
    await pause(POLL_MS);
  }
}

/** Ends the processes of a keeper or a daemon that has died. */
async function reap(leaders: string[]): Promise<void> {
  const { ProcessTree } = await import("../../platform/processes/tree.ts");
  // 0 and 1 lead the sessions of the kernel and of init.
  await new ProcessTree(leaders.map(Number).filter((pid) => pid > 1)).end();
}
