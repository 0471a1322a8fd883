import { untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import type { Connection } from "../../client/connection.ts";
import type { Paths } from "../../config/paths.ts";
import type { Result } from "../../protocol/methods.ts";
import { openRunningDaemon, THIS_MACHINE } from "../local-daemon.ts";

const ANSWER_MS = 10_000;

/** Asks whichever daemon is on the socket, and starts none. */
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
