import { FarhandError, isKind } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { Call } from "../../protocol/frames.ts";
import { dispatch, isMethodOf, MACHINE_METHODS, parseParams, parseResult } from "../../protocol/methods.ts";
import type { Peer, Socket } from "../../protocol/peer.ts";
import type { CallerIdentity } from "../../protocol/records.ts";
import { record } from "../audit.ts";
import { acceptPeer } from "../auth/accept-peer.ts";
import { type Credential, requireCredential } from "../auth/credentials.ts";
import { type Lease, leaseOf, narrowLease, requireLease } from "../auth/leases.ts";
import { requireAgents, requirePermission } from "../auth/switches.ts";
import { identityOf, type Member, requireMember } from "../auth/users.ts";
import { visibleAmong } from "../chats/chats.ts";
import { admitGuest } from "../chats/sharing.ts";
import type { HubContext } from "../context.ts";
import { announceMachine, requireMachine } from "../machines/registry.ts";
import { isOutage } from "../store/failures.ts";
import { type Broadcast, BusDown, EVERYONE, noLink } from "./bus.ts";
import { checkHop, checkInForce, type Grant, issueGrant } from "./grants.ts";
import { hubMethods } from "./hub-methods.ts";
import { MachineNews } from "./machine-news.ts";
import { Watches } from "./watches.ts";

type MachineMethod = keyof typeof MACHINE_METHODS;

/** Someone who may no longer start work can still watch, stop, rename and delete what they started. */
const ALWAYS_ALLOWED: MachineMethod[] = [
  "session.subscribe",
  "session.cancel",
  "session.rename",
  "session.delete",
];

/** A grant can ask and run. It can't answer a card, unlock a machine, open a shell or read the person's chats. */
const ON_A_GRANT: string[] = [
  ...[
    "machines.list",
    "session.create",
    "session.send",
    "session.cancel",
    "session.subscribe",
    "session.unsubscribe",
  ],
  "exec.run",
];

/** The calls that set a machine to work. */
const DISPATCHES: MachineMethod[] = [
  "session.send",
  "exec.run",
  "shell.open",
  "terminal.open",
  "card.answer",
];

/** Who is at a socket, beyond its credential. */
interface Standing {
  address: string;
  /** The machines that the calls have come through. */
  path: string[];
  /** Present if a machine is calling for the person. */
  onward?: { grant: Grant; via: Target };
}

/** A browser's or a CLI's connection. The hub answers some calls itself, and forwards the rest to their machine. */
export class Window {
  private readonly peer: Peer;
  private readonly watches: Watches;
  private readonly news = new MachineNews((machine) => this.peer.notify("machines.changed", { machine }));
  private order: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly hub: HubContext,
    socket: Socket,
    private readonly credential: Credential,
    private readonly standing: Standing,
  ) {
    this.peer = acceptPeer(hub, socket, credential, {
      kind: "window",
      onCall: (call) => this.answer(call),
      onHeartbeat: () => void this.review().catch((error) => this.failReview(error)),
    });
    const deliver = ({ name, params }: Broadcast) =>
      name === "machines.changed"
        ? this.news.changed(params.machine)
        : this.peer.notify(name, name === "session.events" ? this.peer.tailor(params) : params);
    this.watches = new Watches(hub.bus, deliver);
    const stops = [
      hub.bus.subscribe("workspace", credential.workspace_id, deliver),
      // A window that dials again reads everything afresh.
      hub.bus.subscribe("gap", EVERYONE, () => this.peer.close()),
      () => this.watches.close(),
    ];
    if (credential.user_id) {
      stops.push(
        hub.bus.subscribe("user", credential.user_id, deliver),
        hub.bus.subscribe("demoted", credential.user_id, () => this.peer.close()),
      );
    }
    void this.peer.closed.then(() => {
      for (const stop of stops) stop();
    });
  }

  /** Calls are checked and sent on one at a time, so that none overtakes another; their answers come as they will. */
  private async answer(call: Call): Promise<unknown> {
    const started = this.order.then(() => this.start(call));
    this.order = started.catch(() => undefined);
    return (await started).answer;
  }

  private async member(): Promise<Member> {
    const { db } = this.hub;
    const { onward } = this.standing;
    return requireMember(
      db,
      await (onward ? requireLease(db, onward.grant.lease) : requireCredential(db, this.credential.hash)),
    );
  }

  /** What the work that this window begins runs under. */
  private async lease(): Promise<Lease> {
    const { db } = this.hub;
    const { onward } = this.standing;
    if (!onward) return leaseOf(db, this.credential);
    return narrowLease(db, await requireLease(db, onward.grant.lease), { via_id: onward.via.id });
  }

  /** Catches what the bus did not bring: an expiry, a change made from the hub's shell, or a message that was lost. */
  private async review(): Promise<void> {
    const { db } = this.hub;
    if (this.standing.onward) await requireCredential(db, this.credential.hash);
    const followed = this.watches.sessions;
    const visible = await visibleAmong(db, await this.member(), followed);
    for (const session of followed.filter((session) => !visible.includes(session))) {
      this.watches.stop(session);
      // The window subscribes again, and so the machine has the last word.
      this.peer.notify("machines.changed", { machine: machineOf(session) });
    }
  }

  private failReview(error: unknown): void {
    if (isKind(error, "auth")) this.peer.close(error);
    else if (!isOutage(error)) this.hub.log.error("Could not check a window", error);
  }

  private async start(call: Call): Promise<{ answer: unknown }> {
    const { db, vault } = this.hub;
    const { path, onward, address } = this.standing;
    const member = await this.member();
    const actor = { name: member.user.name, address };
    const { method } = call;
    if (onward) checkInForce(onward.grant);
    if (onward && !ON_A_GRANT.includes(method)) {
      throw new FarhandError(
        "denied",
        `An onward call can't use ${method}. That needs the person's own login.`,
      );
    }
    if (!isMethodOf(MACHINE_METHODS, method))
      return { answer: await dispatch(hubMethods, call, { ...this.hub, member, actor }) };

    const params = parseParams(method, call.params);
    if (method === "session.unsubscribe") {
      this.watches.stop(parseParams(method, params).session);
      return { answer: {} };
    }
    if (method === "session.subscribe") this.news.follow(machineOf(parseParams(method, params).session));
    if (!ALWAYS_ALLOWED.includes(method)) {
      await requireAgents(db);
      await requirePermission(db, member, "run");
    }
    const inShell = method.startsWith("terminal.") || ("shell" in params && params.shell !== undefined);
    if (inShell) await requirePermission(db, member, "terminal");
    const id = "machine" in params ? params.machine : machineOf(params.session);
    const { hostname, hub_id, epoch } = await requireMachine(db, member.workspace.id, id);
    if (onward && !ALWAYS_ALLOWED.includes(method)) checkHop(onward.grant, { id, hostname });
    const { session, id: command }: { session?: string; id?: string; machine?: string } = params;
    const guest = (session && !onward && (await admitGuest(db, member, session, method))) || undefined;
    const caller: CallerIdentity = { ...identityOf(member), via: onward?.via, guest };
    if (DISPATCHES.includes(method)) {
      const lease = await this.lease();
      caller.lease = (inShell ? await narrowLease(db, lease, { shell: 1 }) : lease).id;
      if (session && command && method === "session.send") {
        const turn = { user: member.user.id, session, turn: command, path: [...path, id] };
        caller.grant = issueGrant(vault, { lease: lease.id, ...turn });
        if (guest) caller.share = (await narrowLease(db, lease, { chat_id: session })).id;
      }
      const detail = { session, via: onward?.via.hostname, guest };
      const once = method.endsWith(".open")
        ? undefined
        : [member.user.id, method, session, command].join(" ");
      await record({ db, actor }, { kind: "dispatch", action: method, target: hostname, detail, once });
    }
    const forward = async () => {
      try {
        if (hub_id === null) throw noLink();
        return await this.hub.bus.request(
          { hub: hub_id, machine: id, epoch },
          { method, params: call.params, caller },
        );
      } catch (error) {
        if (!isKind(error, "offline") || error instanceof BusDown) throw error;
        throw new FarhandError("offline", `${hostname} is offline.`);
      }
    };
    // Windows that were refused then subscribe again.
    if (method === "machine.unlock")
      return { answer: forward().finally(() => announceMachine(this.hub, member.workspace.id, id)) };
    if (method !== "session.subscribe") return { answer: forward() };
    const page = this.watches.start(parseParams(method, params).session, forward);
    return { answer: page.then((raw) => this.peer.tailor({ ...Object(raw), ...parseResult(method, raw) })) };
  }
}
