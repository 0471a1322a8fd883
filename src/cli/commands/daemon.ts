import { startDaemon } from "../../daemon/daemon.ts";
import { createLog } from "../../platform/log.ts";
import { farhandPaths } from "../../platform/paths.ts";
import { reapCommand, stopSignal } from "../serving.ts";

export async function daemon(): Promise<void> {
  const stopped = stopSignal();
  const running = await startDaemon({
    paths: farhandPaths(),
    log: createLog("daemon"),
    reapCommand: reapCommand(),
  });
  await stopped;
  await running.close();
}
