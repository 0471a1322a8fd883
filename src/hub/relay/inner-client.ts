import { EventEmitter } from "node:events";
import { FarhandError } from "../../base/errors.ts";
import { Connection } from "../../client/connection.ts";
import type { Socket } from "../../protocol/peer.ts";
import { requireCredential } from "../auth/credentials.ts";
import type { Origin } from "../auth/principal.ts";
import type { HubContext } from "../context/context.ts";
import { ClientConnection } from "./client-connection.ts";

/** Runs `work` as a client inside the hub, so that an HTTP request or a run passes the same checks and code as a socket's calls. */
export async function asClient<T>(
  hub: HubContext & { actor: Origin },
  work: (connection: Connection) => Promise<T>,
  abandoned = hub.closed,
): Promise<T> {
  const { db, quota, actor } = hub;
  let served: ClientConnection | undefined;
  const connection = await Connection.open({
    heartbeatMs: hub.heartbeatMs,
    async dial() {
      if (actor.lease === undefined) {
        await requireCredential(db, actor.credential.hash);
        quota.requireRoomFor(actor.credential);
      }
      const [ours, theirs] = socketPair();
      served = new ClientConnection(hub, theirs, actor);
      return ours;
    },
  });
  // Work that its caller has left goes on, so it is ended here, with an error that no retry waits out.
  const abandon = () => {
    connection.close(new FarhandError("internal", "The hub has stopped."));
    served?.close();
  };
  if (abandoned.aborted) abandon();
  abandoned.addEventListener("abort", abandon);
  return work(connection).finally(() => {
    abandoned.removeEventListener("abort", abandon);
    connection.close();
  });
}

function socketPair(): [Socket, Socket] {
  const [left, right] = [new EventEmitter(), new EventEmitter()];
  return [socketEnd(left, right), socketEnd(right, left)];
}

/** What is sent in one pass of the event loop arrives in one, as from a real socket, so that it can share work. */
function socketEnd(own: EventEmitter, other: EventEmitter): Socket {
  const waiting: unknown[] = [];
  function deliver(): void {
    for (const data of waiting.splice(0)) other.emit("message", { data });
  }
  return {
    bufferedAmount: 0,
    send: (data) => void (waiting.push(data) === 1 && setImmediate(deliver)),
    close: () => void setImmediate(() => other.emit("close")),
    addEventListener: (type: string, listener: (event: { data: unknown }) => void) =>
      void own.on(type, listener),
  };
}
