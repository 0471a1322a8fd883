import { pause } from "../base/async.ts";
import type { Paths } from "../config/paths.ts";
import type { Log } from "../platform/log.ts";
import { tryLock } from "../platform/sqlite.ts";

const POLL_MS = 250;

/** A daemon that `farhand chat` started leaves once it is idle, and a lasting one waits for that. */
export async function awaitOnDemand(paths: Paths, log: Log): Promise<void> {
  for (let waited = false; ; waited = true) {
    const free = tryLock(paths.onDemandLock);
    if (free) return free.release();
    if (!waited) log.warn("Waiting for the daemon that farhand chat started to finish its work.");
    await pause(POLL_MS);
  }
}
