import { unwatchFile, watchFile } from "node:fs";
import { deferred } from "../../base/async.ts";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { plainHttpWarning } from "../../base/loopback.ts";
import { VERSION } from "../../base/version.ts";
import { Connection, type ConnectionStatus } from "../../client/connection.ts";
import type { Credentials } from "../../config/credentials.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import type { Log } from "../../platform/log.ts";
import { dialHub } from "../../platform/network/dial.ts";
import { describeSystem } from "../../platform/system.ts";
import { type Call, checkLinkProtocol } from "../../protocol/frames.ts";
import { type Enrolled, ROUTES } from "../../protocol/http.ts";
import { dispatch, type Result } from "../../protocol/methods.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { DaemonParts, MachineApi } from "../methods.ts";
import { reportAudit } from "./audit-witness.ts";
import { mirrorMethods } from "./mirror-methods.ts";

const CREDENTIALS_POLL_MS = 500;
const ENROLMENT_MS = 3_000;

/** The machine's outbound connection to its hub. It follows `login` and `logout` with no restart. */
export class Link {
  private readonly heartbeatMs = heartbeatMs();
  private readonly firstLink = deferred();
  private readonly follow = () => this.followCredentials();
  private current?: { connection: Connection; credential: string };
  private lastSaid?: string;

  /** Resolves when the hub first has this machine online. */
  readonly linked = this.firstLink.promise;

  constructor(
    private readonly parts: DaemonParts,
    private readonly api: MachineApi,
    private readonly log: Log,
    /** It links only while a session is shared, and takes calls about no other. */
    private readonly onDemand = false,
  ) {
    if (onDemand) parts.listing.on("change", this.follow);
    watchFile(parts.machine.paths.credentials, { interval: CREDENTIALS_POLL_MS }, this.follow);
    this.followCredentials();
  }

  get status(): Result<"machine.status"> {
    return {
      linked: this.current?.connection.status.state === "open",
      link: this.lastSaid ?? "Dialling the hub.",
    };
  }

  close(): void {
    this.parts.listing.off("change", this.follow);
    unwatchFile(this.parts.machine.paths.credentials, this.follow);
    this.hangUp();
  }

  private followCredentials(): void {
    if (this.onDemand && !this.parts.listing.sharing) {
      this.hangUp();
      this.say("info", "Started for a terminal, so not linked to a hub.");
      return;
    }
    let credentials: Credentials | undefined;
    try {
      credentials = this.parts.machine.credentials();
    } catch (error) {
      this.say("warn", messageOf(error));
      return;
    }
    if (this.current && this.current.credential === credentials?.machine?.credential) return;
    this.hangUp();
    this.parts.listing.enrolment = credentials?.machine?.enrolment ?? null;
    if (credentials?.machine) this.dial(credentials.hub, credentials.machine);
    else {
      this.endLeases();
      this.say("info", 'Not linked to a hub. "farhand login URL" enrols this machine.');
    }
  }

  private dial(hub: string, enrolment: Enrolled): void {
    const { credential, workspace } = enrolment;
    const warning = plainHttpWarning(new URL(hub));
    if (warning) this.log.warn(warning);
    this.lastSaid = undefined;
    // A check that fails is made again at the next heartbeat.
    const check = () => this.checkLeases(connection).catch(() => undefined);
    const connection: Connection = new Connection({
      heartbeatMs: this.heartbeatMs,
      dial: (signal) => dialHub(new URL(ROUTES.machineLink, hub), credential, signal),
      onHello: (hello) => checkLinkProtocol(hello, "hub"),
      onCall: (call) => this.serve(call, enrolment),
      onHeartbeat: () => void check(),
      introduce: async (peer) => {
        this.parts.leases.forgetEnded();
        // Before the link opens, so that nobody can answer a card whose turn lost its access meanwhile.
        await this.checkLeases(peer);
        this.parts.sessions.releaseHeld();
        this.parts.subscriptions.setLink(peer, workspace.id);
        await peer.call("link.open", {
          os: describeSystem().slice(0, 200),
          arch: process.arch,
          version: VERSION,
        });
        reportAudit(this.parts.audit, peer, this.log);
      },
    });
    connection.onStatus((status) => this.current?.connection === connection && this.report(status, hub));
    connection.on("leases.ended", ({ leases }) => this.parts.leases.end(leases));
    this.parts.leases.check = check;
    this.current = { connection, credential };
  }

  private async checkLeases(hub: Pick<Peer, "call">): Promise<void> {
    const leases = this.parts.leases.held();
    if (leases.length > 0) this.parts.leases.end((await hub.call("leases.check", { leases })).leases);
  }

  /** With no hub, nobody could end remote callers' work any more. */
  private endLeases(): void {
    this.parts.leases.end(this.parts.leases.held());
  }

  /** Enrolling again also ends the old credential, a moment before the new one is saved here. */
  private endLeasesUnlessEnrolledAgain(): void {
    const refused = this.current;
    setTimeout(() => this.current === refused && this.endLeases(), ENROLMENT_MS).unref();
  }

  /** The hub says who is calling; what that makes them is for the machine to say. */
  private serve(call: Call, { owner, workspace }: Enrolled): Promise<unknown> {
    if (!call.caller) return dispatch(mirrorMethods(this.parts, workspace.id), call, undefined);
    if (this.onDemand && !this.concernsShared(call)) {
      throw new FarhandError("offline", "Its daemon is running only for a terminal.");
    }
    const { id, name, admin, via, grant, guest, lease, share } = call.caller;
    if (call.method !== "machine.unlock") this.parts.password.require(id);
    // An onward call is never the owner's own, whoever it is for.
    const role = id === owner?.id && !via ? "owner" : "other";
    const approver = !via && (owner ? role === "owner" : admin);
    const origin = via && `${via.hostname} (${via.id})`;
    return this.api(call, {
      role,
      approver,
      person: { id, name },
      workspace: workspace.id,
      via: origin,
      grant,
      guest,
      lease,
      share,
    });
  }

  private concernsShared({ method, params }: Call): boolean {
    return method === "machine.unlock" || this.parts.listing.sharerOf(Object(params).session) !== undefined;
  }

  private report(status: ConnectionStatus, hub: string): void {
    if (status.state === "open") {
      this.say("info", `Linked to ${hub} as ${this.parts.machine.hostname()}.`);
      this.firstLink.resolve();
    } else if (status.state === "connecting") {
      this.say("warn", `${status.problem?.message} Dialling again.`);
    } else {
      if (status.problem.kind === "auth") this.endLeasesUnlessEnrolledAgain();
      const revoked = `The hub at ${hub} no longer accepts this machine: it was removed, or its credential was revoked. "farhand login URL" enrols it again.`;
      this.say(
        "warn",
        `${status.problem.kind === "auth" ? revoked : status.problem.message} No longer dialling.`,
      );
    }
  }

  /** An outage is one line, however many attempts it takes. */
  private say(level: "info" | "warn", message: string): void {
    if (message !== this.lastSaid) this.log[level](message);
    this.lastSaid = message;
  }

  private hangUp(): void {
    const connection = this.current?.connection;
    this.current = undefined;
    connection?.close();
  }
}
