import { Connection } from "../../client/connection.ts";
import { dialDaemon } from "../../platform/dial.ts";
import type { Paths } from "../../platform/paths.ts";
import type { Result } from "../../protocol/api.ts";
import { untilAborted } from "../../protocol/async.ts";
import { messageOf } from "../../protocol/errors.ts";

const ANSWER_MS = 10_000;
/** A daemon's own socket needs no address, and looking up the id would make one in a home that has none. */
const THIS_MACHINE = "00000000-0000-0000-0000-000000000000";

/** Asks whichever daemon is on the socket, and starts none. */
export async function linkStatus(paths: Paths): Promise<Result<"machine.status"> & { daemon: boolean }> {
  let daemon: Connection | undefined;
  try {
    daemon = await Connection.open({ dial: (signal) => dialDaemon(paths.socket, signal) });
    const asking = daemon.call("machine.status", { machine: THIS_MACHINE });
    return { daemon: true, ...(await untilAborted(asking, AbortSignal.timeout(ANSWER_MS))) };
  } catch (error) {
    const absent = /ENOENT|ECONNREFUSED/.test(messageOf(error));
    return { daemon: false, linked: false, link: absent ? "No daemon is running." : messageOf(error) };
  } finally {
    daemon?.close();
  }
}
