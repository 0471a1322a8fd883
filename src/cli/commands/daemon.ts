import { pause } from "../../base/async.ts";
import { isKind } from "../../base/errors.ts";
import { farhandPaths } from "../../config/paths.ts";
import { startDaemon } from "../../daemon/daemon.ts";
import { createLog } from "../../platform/log.ts";
import { tryLock } from "../../platform/sqlite.ts";
import { awaitOnDemand } from "../await-on-demand.ts";
import { loadServiceEnvironment } from "../service/environment-file.ts";
import { ownCommand, stopSignal } from "../serving.ts";

const IDLE_POLL_MS = 250;
/** The window that started it needs a moment to connect. */
const FIRST_WINDOW_MS = 2_000;

export async function daemon({ onDemand }: { onDemand?: boolean }): Promise<void> {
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

  const mark = tryLock(paths.onDemandLock);
  // If another daemon is there, the window will use that one.
  const running =
    mark &&
    (await startDaemon(options).catch((error) =>
      isKind(error, "conflict") ? undefined : Promise.reject(error),
    ));
  const leaving = new AbortController();
  void stopped.then(() => leaving.abort());
  if (running) await pause(FIRST_WINDOW_MS, leaving.signal);
  while (running && !running.isIdle() && !leaving.signal.aborted) await pause(IDLE_POLL_MS, leaving.signal);
  await running?.close();
  mark?.release();
}
