import { FarhandError, toFailure } from "../../base/errors.ts";
import { boundHeapGrowth } from "../../platform/garbage.ts";
import type { Call } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { MACHINE_METHODS } from "../../protocol/machine-methods.ts";
import { HUB_METHODS, isMethodOf, LINK_METHODS } from "../../protocol/methods.ts";
import { Peer, type PeerOptions, type Socket } from "../../protocol/peer.ts";
import type { Credential } from "../auth/credentials.ts";
import type { HubContext } from "../context/context.ts";
import type { SocketKind } from "../context/meter.ts";
import type { Quota } from "../context/quota.ts";

const MAX_CALLS = 4_096;
const MAX_LENGTH = 4 * LIMITS.valueLength;

const KNOWN_METHODS = { ...HUB_METHODS, ...LINK_METHODS, ...MACHINE_METHODS };

interface Options extends Pick<PeerOptions, "onHello" | "onNotice" | "onStreamFrame" | "onHeartbeat"> {
  kind: SocketKind;
  /** The calls are the hub's own, for a run, whose `parallel` bounds them. */
  isOwn?: boolean;
  onCall(call: Call): Promise<unknown>;
}

/**
 * Makes the hub's end of a socket. It is held to the hub's limits, and closes when its credential is revoked.
 * That message can be lost, so its owner must check the credential as well.
 */
export function acceptPeer(
  hub: HubContext,
  socket: Socket,
  credential: Credential,
  { kind, isOwn, ...options }: Options,
): Peer {
  const { bus, log, meter, quota } = hub;
  const backlog = new Backlog(socket, quota);
  boundHeapGrowth();

  async function onCall(call: Call): Promise<unknown> {
    const method = isMethodOf(KNOWN_METHODS, call.method) ? call.method : "(unknown)";
    try {
      const answer = await backlog.hold(() => {
        if (!isOwn) quota.spendCall(credential);
        return options.onCall(call);
      });
      meter?.call(method, "ok");
      return answer;
    } catch (error) {
      meter?.call(method, toFailure(error).kind);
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

/** What a caller is told of a fault in the hub. The details are only for its operator's log. */
export function hubFault(): FarhandError {
  return new FarhandError("internal", "The hub failed at this. Its log says why.");
}

/** The calls of one socket that wait for an answer, which the hub holds in memory meanwhile. */
class Backlog {
  private calls = 0;
  private length = 0;
  /** What has arrived since the last call, which is the most that the next can hold. */
  private arrived = 0;

  /** A backlog must be made before its socket's peer, so that it hears of each frame first. */
  constructor(
    socket: Socket,
    private readonly quota: Quota,
  ) {
    socket.addEventListener("message", ({ data }) => {
      if (typeof data === "string") this.arrived += data.length;
    });
  }

  async hold<T>(answer: () => T): Promise<Awaited<T>> {
    const length = Math.min(this.arrived, LIMITS.valueLength);
    this.arrived = 0;
    if (this.calls >= MAX_CALLS || this.length + length > MAX_LENGTH) {
      const limit = this.calls >= MAX_CALLS ? `${MAX_CALLS} calls` : `${MAX_LENGTH / 2 ** 20} MiB of calls`;
      throw this.quota.refuse("backlog", `This connection has ${limit} waiting. Let some be answered first.`);
    }
    this.calls++;
    this.length += length;
    try {
      return await answer();
    } finally {
      this.calls--;
      this.length -= length;
    }
  }
}
