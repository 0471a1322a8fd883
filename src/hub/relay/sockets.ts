import { EventEmitter } from "node:events";
import { MachineId } from "../../base/ids.ts";
import { Connection } from "../../client/connection.ts";
import { GRANT_HEADER, ORIGIN_HEADER } from "../../protocol/http.ts";
import type { Socket } from "../../protocol/peer.ts";
import { requireCredential } from "../auth/credentials.ts";
import type { HubContext } from "../context.ts";
import type { PersonsVisit, SocketHandlers } from "../http/handlers.ts";
import type { Links } from "../machines/links.ts";
import { requireMachine } from "../machines/registry.ts";
import { openGrant } from "./grants.ts";
import { Window } from "./window.ts";

/** `track` is given what must finish before the hub closes its database. */
export function socketRoutes(
  hub: HubContext,
  links: Links,
  track: (work: Promise<unknown>) => void,
): SocketHandlers {
  return {
    async "socket.window"({ credential, headers, ip }) {
      const path = [MachineId.safeParse(headers[ORIGIN_HEADER]).data ?? []].flat();
      return (socket) => new Window(hub, socket, credential, { address: ip, path });
    },

    async "socket.onward"({ credential, headers, ip }) {
      const { machine_id, workspace_id } = credential;
      const grant = openGrant(hub.vault, String(headers[GRANT_HEADER]), machine_id);
      const { id, hostname } = await requireMachine(hub.db, workspace_id, machine_id ?? "");
      const onward = { grant, via: { id, hostname } };
      return (socket) => new Window(hub, socket, credential, { address: ip, path: grant.path, onward });
    },

    "socket.link":
      async ({ credential }) =>
      (socket) =>
        track(links.accept(socket, credential)),
  };
}

/** Gives an HTTP request a window of its own, so that it passes the same checks and runs the same client as any other. */
export async function inWindow<T>(
  visit: PersonsVisit,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const { db, credential, request } = visit;
  const connection = await Connection.open({
    async dial() {
      await requireCredential(db, credential.hash);
      visit.quota.requireRoomFor(credential);
      const [ours, theirs] = socketPair();
      new Window(visit, theirs, credential, { address: request.ip, path: [] });
      return ours;
    },
  });
  return work(connection).finally(() => connection.close());
}

function socketPair(): [Socket, Socket] {
  const [left, right] = [new EventEmitter(), new EventEmitter()];
  const end = (own: EventEmitter, other: EventEmitter): Socket => ({
    bufferedAmount: 0,
    send: (data) => void setImmediate(() => other.emit("message", { data })),
    close: () => void setImmediate(() => other.emit("close")),
    addEventListener: (type: string, listener: (event: { data: unknown }) => void) =>
      void own.on(type, listener),
  });
  return [end(left, right), end(right, left)];
}
