import { FarhandError, toFailure } from "../../base/errors.ts";
import type { Call } from "../../protocol/frames.ts";
import { HUB_METHODS, isMethodOf, LINK_METHODS, MACHINE_METHODS } from "../../protocol/methods.ts";
import { Peer, type PeerOptions, type Socket } from "../../protocol/peer.ts";
import type { HubContext } from "../context.ts";
import { Backlog } from "../limits/backlog.ts";
import type { SocketKind } from "../metrics/meter.ts";
import type { Credential } from "./credentials.ts";

const KNOWN_METHODS = { ...HUB_METHODS, ...LINK_METHODS, ...MACHINE_METHODS };

interface Options extends Pick<PeerOptions, "onHello" | "onNotice" | "onHeartbeat"> {
  kind: SocketKind;
  onCall(call: Call): Promise<unknown>;
}

/**
 * A peer that is held to the hub's limits, and closes when its credential is revoked.
 * That message can be lost, so its owner must check the credential as well.
 */
export function acceptPeer(
  hub: HubContext,
  socket: Socket,
  credential: Credential,
  { kind, ...options }: Options,
): Peer {
  const { bus, log, meter, quota } = hub;
  const backlog = new Backlog(socket, quota);

  async function onCall(call: Call): Promise<unknown> {
    const method = isMethodOf(KNOWN_METHODS, call.method) ? call.method : "(unknown)";
    try {
      const answer = await backlog.hold(() => {
        quota.spendCall(credential);
        return options.onCall(call);
      });
      meter.call(method, "ok");
      return answer;
    } catch (error) {
      meter.call(method, toFailure(error).kind);
      if (error instanceof FarhandError) throw error;
      log.error(`${method} failed`, error);
      throw hubFault();
    }
  }

  const peer = new Peer(socket, { ...options, onCall, role: "acceptor", heartbeatMs: hub.heartbeatMs });
  const ended = () => peer.close(new FarhandError("auth", "This sign-in has been ended."));
  const unsubscribe = bus.subscribe("revoked", credential.id, ended);
  const uncount = quota.countSocket(kind, credential);
  void peer.closed.then((reason) => {
    unsubscribe();
    uncount();
    const { user_id, machine_id } = credential;
    log.debug(`A ${kind} closed.`, {
      user_id: user_id ?? undefined,
      machine_id: machine_id ?? undefined,
      reason: reason.kind,
    });
  });
  return peer;
}

/** What went wrong inside the hub is for its operator, and not for whoever called. */
export function hubFault(): FarhandError {
  return new FarhandError("internal", "The hub failed at this. Its log says why.");
}
