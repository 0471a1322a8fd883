import { FarhandError } from "../../base/errors.ts";
import { Connection } from "../../client/connection.ts";
import { requestHub } from "../../client/hub-http.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import { dialHub } from "../../platform/network/dial.ts";
import type { FleetResult, Target } from "../../protocol/fleet.ts";
import { Account, GRANT_HEADER, ORIGIN_HEADER, ROUTES } from "../../protocol/http.ts";
import type { Fleet } from "../../tools/dispatch/scope.ts";
import type { ToolServices } from "../../tools/toolbox.ts";
import type { Principal } from "../auth/principal.ts";
import type { Turn } from "./engine.ts";

const ACCOUNT_MS = 1_000;

/** A turn's way to other machines. It uses the acting principal's delegation, and never a login that is saved here. */
export class TurnFleet implements Fleet {
  private readonly connections = new Map<Principal, Promise<Connection>>();
  readonly targets: readonly Target[] | undefined;

  constructor(private readonly turn: Turn) {
    this.targets = turn.session.log.history().find((event) => event.type === "session")?.targets;
  }

  describe(): string {
    const { person, delegation } = this.turn.principal();
    const how = delegation?.key ? "with their own login" : "on a grant from the hub, as an onward call";
    return `This machine is ${this.turn.machine.hostname()}. It calls other machines for ${person.name}, ${how}.`;
  }

  earlierResults(): FleetResult[] {
    return this.turn.session.log
      .history()
      .flatMap((event) => (event.type === "tool_end" && event.results) || []);
  }

  /** What the acting principal can do on other machines. A grant never opens a shell, and a login only with that permission. */
  async abilities(): Promise<ToolServices["onOthers"]> {
    const { delegation } = this.turn.principal();
    const hub = this.turn.machine.credentials()?.hub;
    if (!delegation || !hub) return undefined;
    if (!delegation.key) return "ask and run";
    const headers = { authorization: `Bearer ${delegation.key}` };
    // A hub that is slow or down must not hold up a turn that may never need it.
    const request = { answer: Account, headers, signal: AbortSignal.timeout(ACCOUNT_MS) };
    const account = await requestHub(new URL(ROUTES.session, hub), request).catch(() => undefined);
    return account?.user.permissions.includes("terminal") === false ? "ask and run" : "also open shells";
  }

  connect(): Promise<Connection> {
    const principal = this.turn.principal();
    const connection = this.connections.get(principal) ?? this.dial(principal);
    this.connections.set(principal, connection);
    connection.catch(() => this.connections.delete(principal));
    return connection;
  }

  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.connections.values())) {
      if (opened.status === "fulfilled") opened.value.close();
    }
  }

  private async dial({ delegation }: Principal): Promise<Connection> {
    const credentials = this.turn.machine.credentials();
    const key = delegation?.key ?? credentials?.machine?.credential;
    if (!credentials || !delegation || !key) {
      const advice = 'Sign in with "farhand login", and send the message again.';
      throw new FarhandError("auth", `This turn has no login to reach other machines with. ${advice}`);
    }
    const [route, headers] =
      delegation.grant === undefined
        ? [ROUTES.clientSocket, { [ORIGIN_HEADER]: this.turn.machine.id }]
        : [ROUTES.onwardSocket, { [GRANT_HEADER]: delegation.grant }];
    const url = new URL(route, credentials.hub);
    return Connection.open({
      heartbeatMs: heartbeatMs(),
      dial: (signal) => dialHub(url, key, signal, headers),
    });
  }
}
