import { untilAborted } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { checkLinkProtocol, type Hello, PROTOCOL } from "../../protocol/frames.ts";
import { dispatch, type Handlers, type LINK_METHODS, parseNotice } from "../../protocol/methods.ts";
import type { Peer, Socket } from "../../protocol/peer.ts";
import type { MachineFacts } from "../../protocol/records.ts";
import { closeFrame, type StreamFrame } from "../../protocol/stream-frames.ts";
import type { Credential } from "../auth/credentials.ts";
import { endedAmong } from "../auth/leases.ts";
import { type Address, BusDown, type RelayedCall, toClient, toMachine } from "../bus/bus.ts";
import { deliverChanges } from "../chats/changes.ts";
import { Mirror } from "../chats/mirror.ts";
import type { HubContext } from "../context/context.ts";
import { closeEpoch, openEpoch } from "../machines/presence.ts";
import { announceMachine, extendAuditHead, requireMachine } from "../machines/registry.ts";
import type { Tables } from "../store/tables.ts";
import { isOutage } from "../store/transactions.ts";
import { extendCopy } from "../timeline/copies.ts";
import { acceptPeer } from "./accept-peer.ts";

const PING_MS = 3_000;

/** The hub's end of one machine's connection. */
export class MachineLink {
  private readonly peer: Peer;
  private readonly mirror: Mirror;
  /** The streams that are open on this link, whose clients are told when it closes. */
  private readonly streams = new Set<string>();
  private opening?: Promise<Address>;
  private delivering = Promise.resolve();

  readonly machine: string;
  /** Present once the machine is recorded as online here. */
  address?: Address;
  /** Resolves once the link has closed and the hub has recorded that. */
  readonly finished: Promise<void>;

  constructor(
    private readonly hub: HubContext,
    socket: Socket,
    readonly credential: Credential,
    private readonly leases: LeaseWatch,
  ) {
    this.machine = credential.machine_id ?? "";
    const workspace = credential.workspace_id;
    const methods: Handlers<typeof LINK_METHODS> = {
      "link.open": async (facts) => {
        this.opening ??= this.open(facts);
        return { epoch: (await this.opening).epoch };
      },
      "leases.check": async (held) => {
        leases.add(this.peer, held.leases);
        // Another workspace's leases count as ended, so a machine that has moved stops their work.
        return { leases: await endedAmong(hub.db, held.leases, workspace) };
      },
      "audit.extend": (params) => extendAuditHead(hub.db, this.machine, params),
      "audit.copy": (params) => extendCopy(hub.db, { workspace, id: this.machine }, params),
    };
    this.peer = acceptPeer(hub, socket, credential, {
      kind: "link",
      onHello: (hello) => this.greet(hello),
      onCall: (call) => dispatch(methods, call, undefined),
      onNotice: (name, params) => this.receive(name, params),
      onStreamFrame: (frame) => this.passToClient(frame),
      onHeartbeat: () => this.mirror.resync(),
    });
    this.mirror = new Mirror(hub, this.peer, { machine: this.machine, workspace });
    this.finished = this.peer.closed
      .then(() => this.leave())
      .catch((error) => this.report(`Could not record that ${this.machine} left`, error));
  }

  /** Closes the link in a way that makes the daemon dial again. */
  drop(): void {
    this.peer.close(new FarhandError("lost", "The hub no longer has this link on record."));
  }

  deliverChanges(): void {
    this.delivering = this.delivering
      .then(() => deliverChanges(this.hub, this.machine, this.peer, this.mirror))
      .catch((error) => this.report("Could not pass on a rename or a deletion", error));
  }

  private greet(hello: Hello): void {
    if (hello.protocol < PROTOCOL.oldestLink)
      this.hub.log.warn(`The machine ${this.machine} was refused, because its Farhand must be upgraded.`);
    checkLinkProtocol(hello, "machine");
  }

  private async open(facts: MachineFacts): Promise<Address> {
    const { peer, machine, hub } = this;
    const known = await requireMachine(hub.db, this.credential.workspace_id, machine);
    await this.refuseClone(known);
    const address = peer.isOpen ? await openEpoch(hub, known, facts) : undefined;
    if (!address) throw new FarhandError("lost", "The hub could not record this link just now.");
    this.address = address;
    hub.bus.publish("linked", machine, address.epoch);
    const stops = [
      hub.bus.subscribe("linked", machine, (epoch) => epoch > address.epoch && this.drop()),
      hub.bus.subscribe("orders", machine, () => this.deliverChanges()),
      hub.bus.serve(address, (call) => this.forward(call)),
      hub.bus.onFrames(toMachine(address), (frame) => this.passToMachine(frame)),
    ];
    void peer.closed.then(() => {
      for (const stop of stops) stop();
      const lost = new FarhandError("lost", "The machine's link closed.");
      for (const stream of this.streams) this.passToClient(closeFrame(stream, lost));
    });
    hub.log.debug("A machine linked.", {
      machine_id: machine,
      hostname: known.hostname,
      epoch: address.epoch,
    });
    announceMachine(hub, known.workspace_id, machine);
    this.deliverChanges();
    this.mirror.catchUp();
    return address;
  }

  private async forward({ method, params, caller, stream }: RelayedCall): Promise<unknown> {
    // A rename that still waits is older, and would otherwise land on top of this one.
    if (method === "session.rename") {
      this.deliverChanges();
      await this.delivering;
    }
    // A card whose turn has just lost its access must close before an answer can reach it.
    if (method === "card.answer") await this.leases.review([this.peer]);
    this.leases.add(this.peer, [caller?.lease ?? [], caller?.share ?? []].flat());
    if (stream) this.streams.add(stream);
    return this.peer.forward(method, params, caller);
  }

  private passToMachine(frame: StreamFrame): void {
    if (frame.kind === "close") this.streams.delete(frame.stream);
    this.peer.sendStreamFrame(frame);
  }

  private passToClient(frame: StreamFrame): void {
    if (!this.streams.has(frame.stream)) return;
    if (frame.kind === "close") this.streams.delete(frame.stream);
    this.hub.bus.sendFrame(toClient(this.machine, frame.stream), frame);
  }

  /** Throws if the machine's earlier link still answers. Otherwise a command that is sent again could run on both copies. */
  private async refuseClone({ hub_id, epoch, hostname }: Tables["machines"]): Promise<void> {
    const { hub, machine } = this;
    if (hub_id === null) return;
    const ping = hub.bus.request({ hub: hub_id, machine, epoch }, { method: "link.ping", params: {} });
    const alive = await untilAborted(ping, AbortSignal.timeout(PING_MS)).then(
      () => true,
      // With the bus down the earlier link can't be asked, so this one must dial again later.
      (error) => (error instanceof BusDown ? Promise.reject(error) : false),
    );
    if (!alive) return;
    hub.log.warn(
      `A second daemon claims to be ${hostname} (${machine}), and was refused. Was its disk cloned?`,
    );
    throw new FarhandError(
      "conflict",
      "Another daemon has linked with this machine's identity. If this disk was cloned, give the copy a new " +
        "identity: remove its machine.json and log in again.",
    );
  }

  private receive(name: string, params: unknown): void {
    if (name === "session.events") {
      const span = this.requireOwn(parseNotice(name, params));
      this.hub.bus.publish("session", span.session, { name, params: span });
      this.hub.meter?.events(span.events.length);
      this.mirror.take(span);
    } else if (name === "session.deleted") {
      const notice = this.requireOwn(parseNotice(name, params));
      this.hub.bus.publish("session", notice.session, { name, params: notice });
      this.mirror.delete(notice.session);
    } else if (name === "cards.changed" && this.opening) {
      this.mirror.syncCards();
    } else if (name === "mirror.changed" && this.opening) {
      this.mirror.catchUp();
    }
  }

  private requireOwn<T extends { session: string }>(notice: T): T {
    if (this.opening && machineOf(notice.session) === this.machine) return notice;
    throw new FarhandError(
      "denied",
      "A machine may speak only of its own sessions, and only after link.open.",
    );
  }

  private async leave(): Promise<void> {
    await Promise.allSettled([this.opening]);
    await Promise.all([this.mirror.settled(), this.delivering]);
    // A link that was refused has no presence to end, and a hub that stops ends them all at once.
    if (this.address && !this.hub.closing.aborted) await closeEpoch(this.hub, this.address);
  }

  /** Logs a failure, unless it is an outage: `Links.review` does that work later. */
  private report(message: string, error: unknown): void {
    if (!isOutage(error)) this.hub.log.error(message, error);
  }
}

/** A machine names the leases that it works under at each heartbeat, so one that it has missed this often is done with. */
const QUIET_HEARTBEATS = 3;

/**
 * The leases that the machines linked here may be working under. It reads their state from the database, so it also sees
 * an expiry, and a change made at another hub or from the shell. An idle fleet costs it nothing.
 */
export class LeaseWatch {
  /** For each link, when each of its leases was last heard of. */
  private readonly links = new Map<Peer, Map<string, number>>();

  constructor(private readonly hub: HubContext) {}

  add(link: Peer, leases: readonly string[]): void {
    for (const lease of leases) {
      const heard = this.links.get(link) ?? new Map();
      this.links.set(link, heard.set(lease, performance.now()));
    }
  }

  /** Tells these machines, or all, which of their leases have ended. */
  async review(links = [...this.links.keys()]): Promise<void> {
    const leasesOf = (link: Peer) => [...(this.links.get(link)?.keys() ?? [])];
    const ended = new Set(await endedAmong(this.hub.db, [...new Set(links.flatMap(leasesOf))]));
    for (const link of links) {
      const leases = leasesOf(link).filter((lease) => ended.has(lease));
      if (leases.length > 0) link.notify("leases.ended", { leases });
      this.prune(link, ended);
    }
  }

  private prune(link: Peer, ended: Set<string>): void {
    const heard = this.links.get(link);
    const stale = performance.now() - QUIET_HEARTBEATS * this.hub.heartbeatMs;
    for (const [lease, at] of heard ?? []) if (at < stale || ended.has(lease)) heard?.delete(lease);
    if (!link.isOpen || heard?.size === 0) this.links.delete(link);
  }
}
