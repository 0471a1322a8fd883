import { Connection } from "../client/connection.ts";
import type { Paths } from "../config/paths.ts";
import { dialDaemon } from "../platform/network/dial.ts";

/** A daemon's own socket needs no address, and looking up the id would make one in a home that has none. */
export const THIS_MACHINE = "00000000-0000-0000-0000-000000000000";

/** Connects to whichever daemon is on the socket, and starts none. */
export function openRunningDaemon(paths: Paths): Promise<Connection> {
  return Connection.open({ dial: (signal) => dialDaemon(paths.socket, signal) });
}
