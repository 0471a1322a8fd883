import { FarhandError, isKind } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import type { HubMethod, MachineMethod } from "../../protocol/access.ts";
import type { Call } from "../../protocol/frames.ts";
import { MACHINE_METHODS } from "../../protocol/machine-methods.ts";
import { dispatch, HUB_METHODS, isMethodOf, parseParams, unknownMethod } from "../../protocol/methods.ts";
import type { Peer, Socket } from "../../protocol/peer.ts";
import { requireCredential } from "../auth/credentials.ts";
import { type CallContext, checkInForce, type Origin, principalOf } from "../auth/principal.ts";
import { type Address, type Broadcast, BusDown, EVERYONE, type RelayedCall } from "../bus/bus.ts";
import { visibleAmong } from "../chats/chats.ts";
import type { HubContext } from "../context/context.ts";
import { announceMachine } from "../machines/registry.ts";
import type { Tables } from "../store/tables.ts";
import { isOutage } from "../store/transactions.ts";
import { acceptPeer } from "./accept-peer.ts";
import {
  authoriseHubCall,
  authoriseMachineCall,
  checkGrant,
  checkMachineCall,
  machineIn,
  type Subject,
} from "./authorise.ts";
import { hubMethods } from "./hub-methods.ts";
import { StreamRoutes } from "./stream-routes.ts";
import { MachineNews, Subscriptions } from "./subscriptions.ts";

/**
 * A browser's or a CLI's connection. The hub answers some calls itself, and authorises, audits and forwards the rest.
 *
 * Calls start in the order that they came only where a caller depends on it, so that a slow one holds up little else:
 * - Calls to one machine are forwarded in order. Their answers come as they will.
 * - Changes to the hub run in order, and so do reads of it. A read waits for the changes before it.
 * - A change and a call to the machine that it is about keep their order, unless that call is `urgent`.
 */
export class ClientConnection {
  private readonly peer: Peer;
  private readonly subscriptions: Subscriptions;
  private readonly streams: StreamRoutes;
  private readonly news = new MachineNews((machine) => this.peer.notify("machines.changed", { machine }));
  private readonly lanes = new Lanes();
  private nextRead?: () => Promise<CallContext>;

  /** Resolves once the socket has closed, and nothing of this connection is left. */
  readonly finished: Promise<void>;

  constructor(
    private readonly hub: HubContext,
    socket: Socket,
    private readonly origin: Origin,
  ) {
    const { bus } = hub;
    const { workspace_id, user_id } = origin.credential;
    this.peer = acceptPeer(hub, socket, origin.credential, {
      kind: "window",
      isOwn: origin.lease !== undefined,
      onCall: (call) => this.answer(call),
      onStreamFrame: (frame) => this.streams.pass(frame),
      onHeartbeat: () => void this.review().catch((error) => this.failReview(error)),
    });
    const deliver = ({ name, params }: Broadcast) =>
      name === "machines.changed" ? this.news.changed(params.machine) : this.peer.notify(name, params);
    // A client that dials again reads everything afresh.
    const restart = () => this.close();
    this.subscriptions = new Subscriptions(bus, deliver);
    this.streams = new StreamRoutes(bus, (frame) => this.peer.sendStreamFrame(frame));
    const stops = [
      bus.subscribe("workspace", workspace_id, deliver),
      bus.subscribe("gap", EVERYONE, restart),
    ];
    if (user_id)
      stops.push(bus.subscribe("user", user_id, deliver), bus.subscribe("demoted", user_id, restart));
    this.finished = this.peer.closed.then(() => {
      for (const stop of stops) stop();
      this.subscriptions.close();
      this.streams.close();
      this.news.close();
    });
  }

  close(): void {
    this.peer.close();
  }

  private async answer(call: Call): Promise<unknown> {
    const { method } = call;
    if (isMethodOf(MACHINE_METHODS, method)) return this.answerFromMachine(method, call.params);
    if (isMethodOf(HUB_METHODS, method)) return this.answerFromHub(method, call);
    checkGrant(this.origin, method);
    throw unknownMethod(method);
  }

  private answerFromHub(method: keyof typeof HUB_METHODS, call: Call): Promise<unknown> {
    const { access, readOnly }: HubMethod = HUB_METHODS[method];
    checkGrant(this.origin, method, access);
    const subject: Subject = parseParams(method, call.params);
    const lanes = readOnly
      ? { join: ["reads"], after: ["changes"] }
      : { join: ["changes", `change ${subject.session ?? subject.machine}`], after: [machineIn(subject)] };
    return this.lanes.run(lanes, async () => {
      const context = await this.authenticate();
      await authoriseHubCall(context, access, subject);
      return dispatch(hubMethods, call, context);
    });
  }

  private async answerFromMachine(method: keyof typeof MACHINE_METHODS, params: unknown): Promise<unknown> {
    const { access, urgent }: MachineMethod = MACHINE_METHODS[method];
    checkGrant(this.origin, method, access);
    const subject: Subject = parseParams(method, params);
    const machine = machineIn(subject);
    const after = urgent ? [] : [`change ${machine}`, `change ${subject.session}`];
    const authenticate = this.joinNextRead();
    // One call is authorised at a time, so that a fan-out doesn't crowd other clients out of the database.
    const { answer } = await this.lanes.run({ join: [machine], after }, () =>
      this.lanes.run({ join: ["relay"] }, async () =>
        this.relay(await authenticate(), method, subject, params),
      ),
    );
    return answer;
  }

  /** Resolves once the call is on its way. `params` go on as they came, so that fields from newer clients pass through. */
  private async relay(
    context: CallContext,
    method: keyof typeof MACHINE_METHODS,
    subject: Subject,
    params: unknown,
  ) {
    const { session = "", stream } = subject;
    if (method === "session.unsubscribe") {
      this.subscriptions.stop(session);
      return { answer: {} };
    }
    if (method === "session.subscribe") this.news.follow(machineOf(session));

    const { machine, caller } = await authoriseMachineCall(context, method, subject);
    const call = { method, params, caller };
    const forward = () => this.forward(machine, call);

    if (stream) {
      const recheck = (later: CallContext) => checkMachineCall(later, method, subject);
      const answer = this.streams.open(stream.id, { address: addressOf(machine), recheck }, (id) =>
        this.forward(machine, {
          ...call,
          stream: id,
          params: { ...Object(params), stream: { ...stream, id } },
        }),
      );
      return { answer };
    }
    if (method === "session.subscribe") return { answer: this.subscriptions.start(session, forward) };
    // Clients that the password had kept out then subscribe again.
    if (method === "machine.unlock")
      return { answer: forward().finally(() => announceMachine(this.hub, machine.workspace_id, machine.id)) };
    return { answer: forward() };
  }

  private async forward(machine: Tables["machines"], call: RelayedCall) {
    try {
      return await this.hub.bus.request(addressOf(machine), call);
    } catch (error) {
      if (!isKind(error, "offline") || error instanceof BusDown) throw error;
      throw offline(machine);
    }
  }

  /** Reads the person's rights again for each call, since they can change while the socket is open. */
  private async authenticate(): Promise<CallContext> {
    const { hub, origin } = this;
    if (origin.onward) checkInForce(origin.onward.grant);
    else if (origin.lease === undefined) await requireCredential(hub.db, origin.credential.hash);
    return { ...hub, actor: await principalOf(hub.db, origin) };
  }

  /** Calls that are waiting share a read of the person's rights, since it begins after each of them has come. */
  private joinNextRead(): () => Promise<CallContext> {
    let read: Promise<CallContext> | undefined;
    this.nextRead ??= () => {
      if (!read) this.nextRead = undefined;
      read ??= this.authenticate();
      return read;
    };
    return this.nextRead;
  }

  /** Catches what the bus did not bring: an expiry, a change made from the hub's shell, or a message that was lost. */
  private async review(): Promise<void> {
    const { db } = this.hub;
    const followed = this.subscriptions.sessions;
    if (this.origin.lease === undefined) await requireCredential(db, this.origin.credential.hash);
    const visible = await visibleAmong(db, await principalOf(db, this.origin), followed);
    for (const session of followed.filter((session) => !visible.includes(session))) {
      this.subscriptions.stop(session);
      // The client subscribes again, and so the machine has the last word.
      this.peer.notify("machines.changed", { machine: machineOf(session) });
    }
    if (this.streams.size > 0) await this.streams.review(await this.authenticate());
  }

  private failReview(error: unknown): void {
    if (isKind(error, "auth")) this.peer.close(error);
    else if (!isOutage(error)) this.hub.log.error("Could not check a window", error);
  }
}

function addressOf(machine: Tables["machines"]): Address {
  if (machine.hub_id === null) throw offline(machine);
  return { hub: machine.hub_id, machine: machine.id, epoch: machine.epoch };
}

function offline({ hostname }: Tables["machines"]): FarhandError {
  return new FarhandError("offline", `${hostname} is offline.`);
}

/** Named queues of work. Work in one lane runs in order, and lanes run side by side. */
class Lanes {
  /** For each busy lane, when its last work will have ended. */
  private readonly ends = new Map<string, Promise<unknown>>();

  /** Runs `work` once all that is now in these lanes has ended. Later work waits for it only in the lanes of `join`. */
  run<T>({ join, after = [] }: { join: string[]; after?: string[] }, work: () => Promise<T>): Promise<T> {
    const result = Promise.all([...join, ...after].map((lane) => this.ends.get(lane))).then(work);
    const end: Promise<unknown> = Promise.allSettled([result]).then(() => {
      for (const lane of join) if (this.ends.get(lane) === end) this.ends.delete(lane);
    });
    for (const lane of join) this.ends.set(lane, end);
    return result;
  }
}
