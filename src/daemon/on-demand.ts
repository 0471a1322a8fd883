// The daemon that a terminal starts, and how a lasting one takes its place. They speak through two locks, which end
// with their holders: an on-demand daemon holds `onDemandLock`, and a daemon that waits for it holds `takeoverLock`.
import { pause } from "../base/async.ts";
import { isKind } from "../base/errors.ts";
import type { Paths } from "../config/paths.ts";
import type { Log } from "../platform/log.ts";
import { isLocked, type Lock, tryLock } from "../platform/sqlite.ts";
import { type Daemon, type DaemonOptions, startDaemon } from "./daemon.ts";

const POLL_MS = 100;
/** An on-demand daemon waits this long for the client that started it to connect. */
const FIRST_CLIENT_MS = 2_000;
/** A takeover that lasts longer than this is waiting for a turn, and the log says so. */
const QUIET_MS = 1_000;

/** Runs a daemon until nothing needs it, or a lasting one takes over. If another is there, the client will use that. */
export async function serveOnDemand(options: DaemonOptions, stopped: Promise<void>): Promise<void> {
  const mark = tryLock(options.paths.onDemandLock);
  if (!mark) return;
  const daemon = await startDaemon({ ...options, onDemand: true }).catch((error) =>
    isKind(error, "conflict") ? undefined : Promise.reject(error),
  );
  if (daemon) await whileNeeded(daemon, options.paths, stopped).finally(() => daemon.close());
  mark.release();
}

async function whileNeeded(daemon: Daemon, paths: Paths, stopped: Promise<void>): Promise<void> {
  const leaving = new AbortController();
  void stopped.then(() => leaving.abort());
  const started = performance.now();
  for (; !leaving.signal.aborted; await pause(POLL_MS, leaving.signal)) {
    const awaited = isLocked(paths.takeoverLock);
    if (awaited && !daemon.isInTurn()) return;
    if (daemon.isIdle() && performance.now() - started > FIRST_CLIENT_MS) return;
    // A turn can't move to another process, and may wait on a card for hours. The machine is online meanwhile.
    daemon.standIn(awaited);
  }
}

/**
 * Has an on-demand daemon make way, which it does as soon as no turn is running. Its clients dial again by themselves.
 * No other can start until the lock is released, so hold that until the lasting daemon is up.
 */
export async function takeOver(paths: Paths, log: Log): Promise<Lock> {
  const message =
    "Waiting for the daemon that a terminal started. It serves the hub until its turn has ended.";
  const slow = setTimeout(() => log.warn(message), QUIET_MS);
  let request: Lock | undefined;
  try {
    for (; ; await pause(POLL_MS)) {
      const mark = tryLock(paths.onDemandLock);
      if (mark) return mark;
      request ??= tryLock(paths.takeoverLock);
    }
  } finally {
    clearTimeout(slow);
    request?.release();
  }
}
