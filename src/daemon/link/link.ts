import { unwatchFile, watchFile } from "node:fs";
import { deferred } from "../../base/async.ts";
import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import { plainHttpWarning } from "../../base/loopback.ts";
import { VERSION } from "../../base/version.ts";
import { Connection, type ConnectionStatus, isTransient } from "../../client/connection.ts";
import type { Credentials } from "../../config/credentials.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import type { Log } from "../../platform/log.ts";
import { dialHub } from "../../platform/network/dial.ts";
import { describeSystem } from "../../platform/system.ts";
import { type Call, checkLinkProtocol } from "../../protocol/frames.ts";
import { type Enrolled, ROUTES } from "../../protocol/http.ts";
import { dispatch, machineAccess, type Result } from "../../protocol/methods.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { MachineApi } from "../api/api.ts";
import type { Leases } from "../auth/leases.ts";
import { remotePrincipal } from "../auth/principal.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { Upgrades } from "../upgrade/upgrades.ts";
import { reportAudit } from "./audit-report.ts";
import { mirrorMethods } from "./mirror.ts";

const CREDENTIALS_POLL_MS = 500;
const ENROLMENT_MS = 3_000;

interface Dependencies extends SessionServices {
  leases: Leases;
  upgrades: Upgrades;
  log: Log;
}

/** The machine's outbound connection to its hub. It follows `login` and `logout` with no restart. */
export class Link {
  private readonly heartbeatMs = heartbeatMs();
  private readonly firstLink = deferred();
  private readonly follow = () => this.followCredentials();
  private current?: { connection: Connection; credential: string };
  private lastSaid?: string;
  private enrolmentWait?: NodeJS.Timeout;
  /** Runs while the hub turns the link down, since an upgrade may be the cure and no nudge can come. */
  private askingForUpgrade?: NodeJS.Timeout;

  /** Resolves when the hub first has this machine online. */
  readonly linked = this.firstLink.promise;

  constructor(
    private readonly deps: Dependencies,
    private readonly api: MachineApi,
    /** True: it links only while a session is shared, and takes calls about no other session. */
    private readonly onDemand = false,
  ) {
    if (onDemand) deps.visibility.on("change", this.follow);
    watchFile(deps.machine.paths.credentials, { interval: CREDENTIALS_POLL_MS }, this.follow);
    this.followCredentials();
  }

  get status(): Result<"machine.status"> {
    return {
      linked: this.current?.connection.status.state === "open",
      link: this.lastSaid ?? "Dialling the hub.",
      build: OWN_BUILD,
    };
  }

  close(): void {
    this.deps.visibility.off("change", this.follow);
    unwatchFile(this.deps.machine.paths.credentials, this.follow);
    this.hangUp();
  }

  private followCredentials(): void {
    if (this.onDemand && !this.deps.visibility.sharing) {
      this.hangUp();
      this.say("info", "Started for a terminal, so not linked to a hub.");
      return;
    }
    let credentials: Credentials | undefined;
    try {
      credentials = this.deps.machine.linkCredentials();
    } catch (error) {
      this.say("warn", messageOf(error));
      return;
    }
    if (this.current && this.current.credential === credentials?.machine?.credential) return;
    this.hangUp();
    this.deps.visibility.enrolment = credentials?.machine?.enrolment ?? null;
    if (credentials?.machine) this.dial(credentials.hub, credentials.machine);
    else {
      this.endLeases();
      this.say("info", 'Not linked to a hub. "farhand login URL" enrols this machine.');
    }
  }

  private dial(hub: string, enrolment: Enrolled): void {
    const { leases, sessions, subscriptions, log } = this.deps;
    const { credential, workspace } = enrolment;
    const warning = plainHttpWarning(new URL(hub));
    if (warning) log.warn(warning);
    this.lastSaid = undefined;
    // A check that fails is made again at the next heartbeat.
    const check = () => this.checkLeases(connection).catch(() => undefined);
    const connection: Connection = new Connection({
      heartbeatMs: this.heartbeatMs,
      dial: (signal) => dialHub(new URL(ROUTES.machineLink, hub), credential, signal),
      onHello: (hello) => checkLinkProtocol(hello, "hub"),
      onCall: (call, peer) => this.serve(call, enrolment, peer),
      onHeartbeat: () => void check(),
      introduce: async (peer) => {
        leases.forgetEnded();
        // Leases are checked before the link opens, so that nobody can answer a card whose turn lost its access meanwhile.
        await this.checkLeases(peer);
        sessions.releaseHeld();
        subscriptions.setLink(peer, workspace.id);
        await peer.call("link.open", {
          os: describeSystem().slice(0, 200),
          arch: process.arch,
          version: VERSION,
          build: OWN_BUILD,
        });
        reportAudit(this.deps, peer, workspace.id);
      },
    });
    connection.onStatus((status) => this.current?.connection === connection && this.report(status, hub));
    connection.on("leases.ended", (ended) => leases.end(ended.leases));
    leases.check = check;
    this.current = { connection, credential };
  }

  private async checkLeases(hub: Pick<Peer, "call">): Promise<void> {
    const leases = this.deps.leases.held();
    if (leases.length > 0) this.deps.leases.end((await hub.call("leases.check", { leases })).leases);
  }

  /** Stops all remote callers' work, since with no hub nobody could end it any more. */
  private endLeases(): void {
    this.deps.leases.end(this.deps.leases.held());
  }

  /** A call with no caller is the hub's own. Any other gets its principal here. */
  private serve(call: Call, enrolment: Enrolled, link: Peer): Promise<unknown> {
    if (!call.caller) {
      const nudged = () => {
        if (!this.onDemand) this.deps.upgrades.check();
        return {};
      };
      return dispatch(
        { ...mirrorMethods(this.deps, enrolment.workspace.id), "link.upgrade": nudged },
        call,
        undefined,
      );
    }
    if (this.onDemand && !this.servesSharedSession(call))
      throw new FarhandError("offline", "Its daemon is running only for a terminal.");
    return this.api(call, { ...remotePrincipal(call.caller, enrolment), link });
  }

  /** The call that gives the password names no session, but a shared session may need it. */
  private servesSharedSession({ method, params }: Call): boolean {
    const isShared = this.deps.visibility.sharerOf(Object(params).session) !== undefined;
    return isShared || !machineAccess(method).needsPassword;
  }

  private report(status: ConnectionStatus, hub: string): void {
    const problem = status.state === "open" ? undefined : status.problem;
    // A copy of a machine, which is refused as a conflict, must not take the original's orders.
    this.askForUpgrades(
      problem !== undefined && !isTransient(problem) && !isKind(problem, "auth", "conflict"),
    );
    if (status.state === "open") {
      this.deps.upgrades.noteLinked();
      this.say("info", `Linked to ${hub} as ${this.deps.machine.hostname()}.`);
      this.firstLink.resolve();
    } else if (status.state === "connecting") {
      this.say("warn", `${status.problem?.message} Dialling again.`);
    } else if (status.problem.kind === "auth") {
      // Enrolling again also ends the old credential, a moment before the new one is saved here.
      this.enrolmentWait = setTimeout(() => this.endLeases(), ENROLMENT_MS).unref();
      const revoked = `The hub at ${hub} no longer accepts this machine: it was removed, or its credential was revoked.`;
      this.say("warn", `${revoked} "farhand login URL" enrols it again. No longer dialling.`);
    } else {
      this.say("warn", `${status.problem.message} No longer dialling.`);
    }
  }

  private askForUpgrades(wanted: boolean): void {
    if (!wanted || this.onDemand) {
      clearInterval(this.askingForUpgrade);
      this.askingForUpgrade = undefined;
    } else if (!this.askingForUpgrade) {
      this.askingForUpgrade = setInterval(() => this.deps.upgrades.check(), this.heartbeatMs);
      this.deps.upgrades.check();
    }
  }

  /** Logs a message unless it was the last, so that an outage is one line however many attempts it takes. */
  private say(level: "info" | "warn", message: string): void {
    if (message !== this.lastSaid) this.deps.log[level](message);
    this.lastSaid = message;
  }

  private hangUp(): void {
    const connection = this.current?.connection;
    this.current = undefined;
    clearTimeout(this.enrolmentWait);
    this.askForUpgrades(false);
    connection?.close();
  }
}
