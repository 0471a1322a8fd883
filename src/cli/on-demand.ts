import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { pause } from "../base/async.ts";
import { FarhandError } from "../base/errors.ts";
import { Connection } from "../client/connection.ts";
import { readConfig } from "../config/config.ts";
import type { Paths } from "../config/paths.ts";
import { makeParentFolder, readText } from "../platform/files.ts";
import { dialDaemon } from "../platform/network/dial.ts";
import type { Socket } from "../protocol/peer.ts";
import { ownCommand } from "./serving.ts";

const START_MS = 20_000;
const POLL_MS = 25;
/** One that exits at once may only have found another on its way in or out. */
const RESTART_MS = 1_000;
/** A service that is restarting gets this long to come back, since it would have to wait for a stand-in to leave. */
const SERVICE_RESTART_MS = 5_000;

/** Connects to this machine's daemon, and starts one that will leave by itself whenever none is running. */
export function reachDaemon(paths: Paths): Promise<Connection> {
  let dialled = false;
  return Connection.open({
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
      start(paths).once("exit", (code) => {
        nextStart = code === 0 ? performance.now() + RESTART_MS : -1;
      });
    }
    await pause(POLL_MS);
    if (nextStart === -1) break;
  }
  throw new FarhandError(
    "offline",
    `This machine's daemon did not start. ${readText(paths.onDemand)?.trim() ?? ""}`,
  );
}

function start(paths: Paths) {
  // A mistake in the file is best reported here, and not from a log.
  readConfig(paths.config);
  makeParentFolder(paths.onDemand);
  const log = openSync(paths.onDemand, "w", 0o600);
  const [program = "", ...args] = ownCommand("daemon", "--on-demand");
  const { FARHAND_API_KEY: _login, ...env } = process.env;
  const child = spawn(program, args, { env, detached: true, stdio: ["ignore", log, log] });
  closeSync(log);
  child.unref();
  return child;
}
