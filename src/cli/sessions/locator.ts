import { machineOf, mintSessionId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import { allChats, machinesById } from "../../client/lists.ts";
import { hubAccess } from "../../client/node/hub-access.ts";
import { ClientSession, type SessionLocator, type SessionRoute } from "../../client/session.ts";
import { machineIdentity, readCredentials, thisHostname } from "../../config/credentials.ts";
import type { Paths } from "../../config/paths.ts";
import { findMachine } from "../../fleet/targets.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { Mode } from "../../protocol/policy.ts";
import { isInherited, nameOf, type SessionSummary } from "../../protocol/records.ts";
import { openOrStartDaemon } from "../connections/daemon.ts";
import { type ClientOptions, callHubWithKey, LazyConnection, openHub } from "../connections/hub.ts";
import { hubSessions, localSessions } from "./sources.ts";

/** Finds and opens sessions on this machine's daemon and through the hub, each connected when it is first needed. */
export class ChatLocator implements SessionLocator {
  readonly self: Target;
  private readonly toHub = new LazyConnection(() => openHub(this.options));
  private readonly toDaemon = new LazyConnection(() => openOrStartDaemon(this.paths));
  private readonly closing = new AbortController();

  constructor(
    private readonly paths: Paths,
    private readonly options: ClientOptions & { mode?: Mode },
  ) {
    this.self = { id: machineIdentity(paths).id, hostname: thisHostname(paths) };
  }

  hub(): Promise<Connection> {
    return this.toHub.get();
  }

  async create(machine: Target, start: Parameters<SessionLocator["create"]>[1]): Promise<SessionRoute> {
    const route = await this.open(mintSessionId(machine.id));
    await new ClientSession(route).create({ mode: this.options.mode, ...start, kind: "agent" });
    return { ...route, fresh: true };
  }

  async open(session: string): Promise<SessionRoute> {
    if (machineOf(session) !== this.self.id) {
      const connection = await this.hub();
      const machine = await findMachine(connection, machineOf(session));
      return { session, connection, machine, local: false, fresh: false };
    }
    const connection = await this.toDaemon.get();
    const login = hubAccess(this.options)?.key;
    return { session, connection, machine: this.self, local: true, fresh: false, login };
  }

  async list(): ReturnType<SessionLocator["list"]> {
    const local = await localSessions(this.paths);
    const here = ((await local?.list()) ?? []).map((found) => ({ ...found, hostname: this.self.hostname }));
    // With no hub in reach, this machine's sessions are all that there is to open.
    const elsewhere = await this.listElsewhere().catch(() => []);
    return [...here, ...elsewhere]
      .filter(({ title }) => title)
      .sort((a, b) => b.updated.localeCompare(a.updated));
  }

  /** The sessions on the hub with this id, whole or short. With no hub in reach there are none. */
  named(given: string): Promise<SessionSummary[]> {
    return this.hub().then(
      (hub) => hubSessions(hub).named(given),
      () => [],
    );
  }

  async lentModels(): ReturnType<SessionLocator["lentModels"]> {
    const saved = readCredentials(this.paths);
    const login = hubAccess(this.options);
    const { signal } = this.closing;
    // A server keeps no login, and calls the hub's models with its own credential.
    if (saved?.machine) {
      const access = { hub: saved.hub, key: saved.machine.credential };
      return callHubWithKey(access, "lentModels", {}, signal).catch(() => undefined);
    }
    return login && (await callHubWithKey(login, "session.get", {}, signal).catch(() => undefined))?.hub;
  }

  pageOf(session: string): string {
    return `${readCredentials(this.paths)?.hub}chats/${session}`;
  }

  close(): void {
    this.closing.abort();
    this.toHub.close();
    this.toDaemon.close();
  }

  private async listElsewhere(): ReturnType<SessionLocator["list"]> {
    const hub = await this.hub();
    const chats = (await allChats(hub)).filter(({ machine }) => machine !== this.self.id);
    const machines = await machinesById(
      hub,
      chats.map(({ machine }) => machine),
    );
    return chats.flatMap((chat) => {
      const machine = machines.get(chat.machine);
      return machine && !isInherited(chat) ? { ...chat, hostname: nameOf(machine) } : [];
    });
  }
}
