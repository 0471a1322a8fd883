import { FarhandError } from "../../protocol/errors.ts";
import { Peer, type PeerOptions, type Socket } from "../../protocol/peer.ts";
import type { HubContext } from "../context.ts";
import type { Credential } from "./credentials.ts";

type Options = Pick<PeerOptions, "onCall" | "onNotice" | "onHeartbeat">;

/** A peer that closes when its credential is revoked. That message can be lost, so its owner must check as well. */
export function acceptPeer(hub: HubContext, socket: Socket, credential: Credential, options: Options): Peer {
  const peer = new Peer(socket, { ...options, role: "acceptor", heartbeatMs: hub.heartbeatMs });
  const ended = () => peer.close(new FarhandError("auth", "This sign-in has been ended."));
  void peer.closed.then(hub.bus.subscribe("revoked", credential.id, ended));
  return peer;
}
