import type * as z from "zod";
import { machineOf, mintSessionId } from "../base/ids.ts";
import type { Connection } from "../client/connection.ts";
import { deliver } from "../client/deliver.ts";
import { requestHub } from "../client/hub-http.ts";
import { machineIdentity, readCredentials, thisHostname } from "../config/credentials.ts";
import type { Paths } from "../config/paths.ts";
import { findMachine } from "../fleet/targets.ts";
import type { Target } from "../protocol/fleet.ts";
import { Account, LentModels, ROUTES } from "../protocol/http.ts";
import type { Mode } from "../protocol/modes.ts";
import { nameOf } from "../protocol/records.ts";
import type { Opened, SessionLocator } from "../tui/reach.ts";
import { hubAccess, openHub, type WindowOptions } from "./hub-access.ts";
import { LazyConnection } from "./lazy-connection.ts";
import { reachDaemon } from "./on-demand.ts";
import { localSessions } from "./session-sources.ts";

/** This machine's daemon and the hub, each connected when it is first needed. */
export class ChatReach implements SessionLocator {
  readonly self: Target;
  private readonly toHub = new LazyConnection(() => openHub(this.options));
  private readonly toDaemon = new LazyConnection(() => reachDaemon(this.paths));
  private readonly closing = new AbortController();

  constructor(
    private readonly paths: Paths,
    private readonly options: WindowOptions & { mode?: Mode },
  ) {
    this.self = { id: machineIdentity(paths).id, hostname: thisHostname(paths) };
  }

  hub(): Promise<Connection> {
    return this.toHub.get();
  }

  async create({
    opened,
    directory = process.cwd(),
    targets,
  }: Partial<Parameters<SessionLocator["create"]>[0]> = {}): Promise<Opened> {
    const fresh = { ...(await this.open(mintSessionId((opened?.machine ?? this.self).id))), fresh: true };
    const { connection, session } = fresh;
    await deliver(connection, "session.create", {
      session,
      kind: "agent",
      directory,
      targets,
      mode: this.options.mode,
    });
    return fresh;
  }

  async open(session: string): Promise<Opened> {
    if (machineOf(session) !== this.self.id) {
      const connection = await this.hub();
      return {
        session,
        connection,
        machine: await findMachine(connection, machineOf(session)),
        local: false,
        fresh: false,
      };
    }
    const connection = await this.toDaemon.get();
    return {
      session,
      connection,
      machine: this.self,
      local: true,
      fresh: false,
      login: hubAccess(this.options)?.key,
    };
  }

  async list(): ReturnType<SessionLocator["list"]> {
    const here = ((await localSessions(this.paths)?.list()) ?? []).map((found) => ({
      ...found,
      hostname: this.self.hostname,
    }));
    // With no hub, this machine's own are all that there is to open.
    const elsewhere = await this.listElsewhere().catch(() => []);
    return [...here, ...elsewhere]
      .filter(({ title }) => title)
      .sort((a, b) => b.updated.localeCompare(a.updated));
  }

  async lentModels(): ReturnType<SessionLocator["lentModels"]> {
    const { hub, machine } = readCredentials(this.paths) ?? {};
    const login = hubAccess(this.options)?.key;
    const ask = <Answer>(route: string, key: string, answer: z.ZodType<Answer>) =>
      requestHub(new URL(route, hub), {
        answer,
        headers: { authorization: `Bearer ${key}` },
        signal: this.closing.signal,
      }).catch(() => undefined);
    // A server keeps no login, and calls the hub's models with its own credential.
    if (machine) return ask(ROUTES.lentModels, machine.credential, LentModels);
    return login ? (await ask(ROUTES.session, login, Account))?.hub : undefined;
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
    const [chats, machines] = await Promise.all([hub.call("chats.list", {}), hub.call("machines.list", {})]);
    const others = new Map(
      machines.flatMap((machine) => (machine.id === this.self.id ? [] : [[machine.id, nameOf(machine)]])),
    );
    return chats.flatMap((chat) =>
      others.has(chat.machine) ? { ...chat, hostname: others.get(chat.machine) ?? "" } : [],
    );
  }
}
