import { once } from "node:events";
import { chmodSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { WebSocketServer } from "ws";
import { FarhandError } from "../base/errors.ts";
import { LOCAL_PERSON } from "../base/ids.ts";
import { accountName } from "../platform/system.ts";
import { LIMITS } from "../protocol/limits.ts";
import { Peer } from "../protocol/peer.ts";
import type { MachineApi } from "./methods.ts";

/** The shorter of Linux's and macOS's limits. Past it, the path is silently cut. */
const MAX_SOCKET_PATH_BYTES = 103;

/** Serves the machine API to this account's own windows. The caller holds the home's lock. */
export async function listenLocally(
  path: string,
  api: MachineApi,
): Promise<{ windows(): number; refuseNew(): void; close(): void }> {
  if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES) {
    const message = `${path} is too long for a Unix socket (${MAX_SOCKET_PATH_BYTES} bytes). Use a shorter FARHAND_HOME.`;
    throw new FarhandError("config", message);
  }
  const person = { id: LOCAL_PERSON, name: accountName() };
  const server = createServer();
  rmSync(path, { force: true });
  await once(server.listen(path), "listening");
  chmodSync(path, 0o600);

  const sockets = new WebSocketServer({ server, maxPayload: LIMITS.frameBytes });
  sockets.on("connection", (socket) => {
    new Peer(socket, {
      role: "acceptor",
      onHello() {
        if (sockets.clients.size <= LIMITS.localWindows) return;
        const message = `This machine's daemon has ${LIMITS.localWindows} windows open. Close one.`;
        throw new FarhandError("too_large", message);
      },
      onCall: (call, window) => api(call, { role: "local", approver: true, person, window }),
    });
  });
  return {
    windows: () => sockets.clients.size,
    refuseNew() {
      server.on("connection", (connection) => connection.destroy());
      // These are the ones that are still in their handshake.
      server.closeAllConnections();
    },
    close() {
      for (const socket of sockets.clients) socket.terminate();
      server.close();
    },
  };
}
