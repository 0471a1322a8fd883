import { FarhandError, isKind } from "../../protocol/errors.ts";
import { Peer, type PeerOptions, type Socket } from "../../protocol/peer.ts";
import type { HubContext } from "../context.ts";
import { type Credential, requireCredential } from "./credentials.ts";

type Options = Pick<PeerOptions, "onCall" | "onNotice"> & { onHeartbeat?(): Promise<unknown> };

/** A peer that lasts only as long as its credential does. */
export function acceptPeer(hub: HubContext, socket: Socket, credential: Credential, options: Options): Peer {
  // The heartbeat catches what the bus can't: an expiry, or a change made from the hub's shell.
  const check = async () => {
    await requireCredential(hub.db, credential.hash);
    await options.onHeartbeat?.();
  };
  const peer = new Peer(socket, {
    ...options,
    role: "acceptor",
    heartbeatMs: hub.heartbeatMs,
    onHeartbeat: () =>
      check().catch((error) => {
        if (isKind(error, "auth", "conflict")) peer.close(error);
        else hub.log.error("Could not check a connection", error);
      }),
  });
  const ended = () => peer.close(new FarhandError("auth", "This sign-in has been ended."));
  void peer.closed.then(hub.bus.subscribe("revoked", credential.id, ended));
  return peer;
}
