import { FarhandError } from "../../base/errors.ts";
import { Connection } from "../../client/connection.ts";
import { requestHub } from "../../client/hub-http.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import { dialHub } from "../../platform/network/dial.ts";
import type { Target } from "../../protocol/fleet.ts";
import { Account, GRANT_HEADER, ORIGIN_HEADER, ROUTES } from "../../protocol/http.ts";
import type { Fleet } from "../../tools/dispatch/scope.ts";
import type { Means } from "../../tools/toolbox.ts";
import type { ThisMachine } from "../machine.ts";
import type { Message } from "../sessions/turn-queue.ts";

const ACCOUNT_MS = 1_000;

/** A turn's way to other machines. It never uses a login that is saved on this one. */
export class TurnFleet implements Fleet {
  private readonly connections = new Map<Message, Promise<Connection>>();

  constructor(
    private readonly machine: ThisMachine,
    /** The message whose writer the turn acts for at this moment. */
    private readonly writer: () => Message,
    readonly targets: readonly Target[] | undefined,
  ) {}

  describe(): string {
    const { author, reach } = this.writer();
    const how =
      reach && "key" in reach ? "with their own login" : "on a grant from the hub, as an onward call";
    return `This machine is ${this.machine.hostname()}. It calls other machines for ${author.name}, ${how}.`;
  }

  /** What the writer can do on other machines. A grant never opens a shell, and a login only with that permission. */
  async abilities(): Promise<Means["onOthers"]> {
    const { reach } = this.writer();
    const hub = this.machine.credentials()?.hub;
    if (!reach || !hub) return undefined;
    if (!("key" in reach)) return "ask and run";
    const headers = { authorization: `Bearer ${reach.key}` };
    // A hub that is slow or down must not hold up a turn that may never need it.
    const request = { answer: Account, headers, signal: AbortSignal.timeout(ACCOUNT_MS) };
    const account = await requestHub(new URL(ROUTES.session, hub), request).catch(() => undefined);
    return account?.user.permissions.includes("terminal") === false ? "ask and run" : "also open shells";
  }

  connect(): Promise<Connection> {
    const writer = this.writer();
    const connection = this.connections.get(writer) ?? this.dial(writer);
    this.connections.set(writer, connection);
    connection.catch(() => this.connections.delete(writer));
    return connection;
  }

  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.connections.values())) {
      if (opened.status === "fulfilled") opened.value.close();
    }
  }

  private async dial({ reach }: Message): Promise<Connection> {
    const credentials = this.machine.credentials();
    const key = reach && ("key" in reach ? reach.key : credentials?.machine?.credential);
    if (!credentials || !reach || !key) {
      const advice = 'Sign in with "farhand login", and send the message again.';
      throw new FarhandError("auth", `This turn has no login to reach other machines with. ${advice}`);
    }
    const [route, headers] =
      "key" in reach
        ? [ROUTES.clientSocket, { [ORIGIN_HEADER]: this.machine.id }]
        : [ROUTES.onwardSocket, { [GRANT_HEADER]: reach.grant }];
    const url = new URL(route, credentials.hub);
    return Connection.open({
      heartbeatMs: heartbeatMs(),
      dial: (signal) => dialHub(url, key, signal, headers),
    });
  }
}
