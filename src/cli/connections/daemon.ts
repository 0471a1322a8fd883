import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { pause, untilAborted } from "../../base/async.ts";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { Connection } from "../../client/connection.ts";
import type { Paths } from "../../config/paths.ts";
import { clearWay, obstacleAt } from "../../platform/damage.ts";
import { makeParentFolder, readText } from "../../platform/files.ts";
import { dialDaemon } from "../../platform/network/dial.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Socket } from "../../protocol/peer.ts";
import { ownCommand } from "../process/lifetime.ts";

const ANSWER_MS = 10_000;
const START_MS = 20_000;
const POLL_MS = 25;
/** A daemon that exits at once may have found another starting or stopping, so it is started again after this. */
const RESTART_MS = 1_000;
/** A service that is restarting gets this long to come back, before an on-demand daemon is started in its place. */
const SERVICE_RESTART_MS = 5_000;

/** Stands for the machine's id on its own socket, which ignores it. Looking the id up would create one. */
export const THIS_MACHINE = "00000000-0000-0000-0000-000000000000";

/** Connects to whichever daemon is on the socket, and starts none. */
export function openRunningDaemon(paths: Paths): Promise<Connection> {
  return Connection.open({ dial: (signal) => dialDaemon(paths.socket, signal) });
}

/** How the daemon's link to the hub stands. It starts no daemon. */
export async function linkStatus(paths: Paths): Promise<Result<"machine.status"> & { daemon: boolean }> {
  let daemon: Connection | undefined;
  try {
    daemon = await openRunningDaemon(paths);
    const asking = daemon.call("machine.status", { machine: THIS_MACHINE });
    return { daemon: true, ...(await untilAborted(asking, AbortSignal.timeout(ANSWER_MS))) };
  } catch (error) {
    const absent = /ENOENT|ECONNREFUSED/.test(messageOf(error));
    return { daemon: false, linked: false, link: absent ? "No daemon is running." : messageOf(error) };
  } finally {
    daemon?.close();
  }
}

/** Connects to this machine's daemon, starting an on-demand one whenever none is running. */
export function openOrStartDaemon(paths: Paths): Promise<Connection> {
  let dialled = false;
  return Connection.open({
    revives: true,
    dial(signal) {
      const patience = dialled ? SERVICE_RESTART_MS : 0;
      dialled = true;
      return dialOrStart(paths, patience, signal);
    },
  });
}

async function dialOrStart(paths: Paths, patienceMs: number, signal: AbortSignal): Promise<Socket> {
  const deadline = performance.now() + START_MS;
  let nextStart = performance.now() + patienceMs;
  while (performance.now() < deadline && !signal.aborted) {
    const socket = await dialDaemon(paths.socket, signal).catch(() => undefined);
    if (socket) return socket;
    if (performance.now() >= nextStart) {
      nextStart = Number.POSITIVE_INFINITY;
      (await startOnDemand(paths)).once("exit", (code) => {
        nextStart = code === 0 ? performance.now() + RESTART_MS : -1;
      });
    }
    await pause(POLL_MS);
    if (nextStart === -1) break;
  }
  const said = readText(paths.onDemand)?.trim() ?? "";
  const why = /^error \(\w+\): (.*)/ms.exec(said)?.[1] ?? said;
  throw new FarhandError("offline", `This machine's daemon did not start. ${why}`);
}

async function startOnDemand(paths: Paths) {
  // A mistake in config.yaml is reported here, and not from a log.
  const { readConfig } = await import("../../config/config.ts");
  readConfig(paths.config);
  const obstacle = obstacleAt(dirname(paths.onDemand), "folder");
  if (obstacle) throw obstacle;
  makeParentFolder(paths.onDemand);
  clearWay(paths.onDemand, "write");
  const log = openSync(paths.onDemand, "w", 0o600);
  const [program = "", ...args] = ownCommand("daemon", "--on-demand");
  const { FARHAND_API_KEY: _login, ...env } = process.env;
  const child = spawn(program, args, { env, detached: true, stdio: ["ignore", log, log] });
  closeSync(log);
  child.unref();
  return child;
}
