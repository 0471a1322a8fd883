import { existsSync } from "node:fs";
import { FarhandError, isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import type { Connection } from "../client/connection.ts";
import { deliver } from "../client/deliver.ts";
import { type Applied, deleteChat, renameChat } from "../client/tidy-chats.ts";
import type { Paths } from "../config/paths.ts";
import { eraseSession } from "../daemon/sessions/files.ts";
import { SessionStore } from "../daemon/sessions/store.ts";
import { summarise } from "../daemon/sessions/summary.ts";
import { tryLock } from "../platform/sqlite.ts";
import type { Page } from "../protocol/events.ts";
import type { MACHINE_METHODS, Params } from "../protocol/methods.ts";
import type { SessionSummary } from "../protocol/records.ts";
import { reachDaemon } from "./on-demand.ts";
import { remark } from "./output/terminal.ts";
import { noSuchSession, shortSessionId } from "./session-ids.ts";

/** A place where sessions can be read: this machine's own log, or a hub. */
export interface SessionSource {
  list(): Promise<SessionSummary[]>;
  page(session: string, after: number): Promise<Page>;
  configure(change: Params<"session.configure">): Promise<{ seq: number }>;
  rename(session: string, title: string): Promise<Applied>;
  delete(session: string): Promise<Applied>;
  /** Has a session that has stayed on its machine copied to the hub. Gives whether it will be. */
  publish(session: string): Promise<boolean>;
}

/** Reads the log itself, so it needs no daemon. Undefined: no daemon has ever run here. */
export function localSessions(paths: Paths): SessionSource | undefined {
  if (!existsSync(paths.sessions)) return undefined;
  const store = new SessionStore(paths.sessions);
  async function tellDaemon<M extends keyof typeof MACHINE_METHODS>(method: M, params: Params<M>) {
    const daemon = await reachDaemon(paths);
    return deliver(daemon, method, params).finally(() => daemon.close());
  }
  return {
    list: async () => store.list().map(summarise),
    async page(session, after) {
      const row = store.find(session);
      if (!row || row.deleted) throw noSuchSession(session);
      return store.page(row, after);
    },
    configure: (change) => tellDaemon("session.configure", change),
    rename: (session, title) =>
      tellDaemon("session.rename", { session, id: randomId(), title }).then(() => "done"),
    async delete(session) {
      const lock = tryLock(paths.lock);
      if (lock) {
        eraseSession(session, store, paths);
        store.close();
      } else await tellDaemon("session.delete", { session });
      lock?.release();
      return "done";
    },
    publish: async (session) => (await tellDaemon("session.publish", { session })).listed,
  };
}

/** Reads from a session's machine, or from the hub's copy if the machine is out of reach. */
export function hubSessions(hub: Connection): SessionSource {
  let mirrored = false;
  return {
    list: () => hub.call("chats.list", {}),
    async page(session, after) {
      if (mirrored) return hub.call("chats.read", { session, after });
      return hub.call("session.subscribe", { session, after }).catch(async (error) => {
        if (!isKind(error, "offline", "lost", "not_found")) throw error;
        const page = await hub.call("chats.read", { session, after });
        mirrored = true;
        remark(`${error.message} This is the hub's copy.`);
        return page;
      });
    },
    configure: (change) => deliver(hub, "session.configure", change),
    rename: (session, title) => renameChat(hub, session, title),
    delete: (session) => deleteChat(hub, session),
    publish: async () => false,
  };
}

/** By its id, or by the digits at the end of it. */
export async function findIn(
  source: Pick<SessionSource, "list">,
  given: string,
): Promise<string | undefined> {
  const ids = (await source.list())
    .map(({ id }) => id)
    .filter((id) => [id, shortSessionId(id)].includes(given));
  if (ids.length > 1) throw new FarhandError("ambiguous", `"${given}" could be ${ids.join(", ")}.`);
  return ids[0];
}
