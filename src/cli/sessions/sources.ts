import { existsSync } from "node:fs";
import { FarhandError, isKind } from "../../base/errors.ts";
import { type Connection, deliver } from "../../client/connection.ts";
import { allChats } from "../../client/lists.ts";
import {
  type Applied,
  ClientSession,
  deleteChat,
  renameChat,
  type SettingsChange,
} from "../../client/session.ts";
import type { Paths } from "../../config/paths.ts";
import type { SessionStore } from "../../daemon/store/store.ts";
import type { Page } from "../../protocol/events.ts";
import type { SessionSummary } from "../../protocol/records.ts";
import { openOrStartDaemon } from "../connections/daemon.ts";
import { remark } from "../process/output.ts";
import { noSuchSession } from "./ids.ts";

/** The sessions of one run all end in the same digits, and an error need not name thousands. */
const MAX_CANDIDATES = 5;

/** A place where sessions can be read: this machine's own log, or a hub. */
export interface SessionSource {
  /** With `all`, the chats of fan-outs too. */
  list(filter?: { all?: boolean }): Promise<SessionSummary[]>;
  /** The sessions with this id, or with these digits at the end of theirs. */
  named(given: string): Promise<SessionSummary[]>;
  page(session: string, after: number): Promise<Page>;
  /** Gives the `seq` of the `settings` event. */
  configure(session: string, change: SettingsChange): Promise<number>;
  rename(session: string, title: string): Promise<Applied>;
  delete(session: string): Promise<Applied>;
  /** Asks for a session that only its machine has to be copied to the hub. False: it won't be. */
  publish(session: string): Promise<boolean>;
}

/** This machine's sessions, read from their file so that no daemon is needed. Undefined: none has ever run here. */
export async function localSessions(paths: Paths): Promise<SessionSource | undefined> {
  if (!existsSync(paths.sessions)) return undefined;
  const reader = await openReader(paths);
  const { summarise } = await import("../../daemon/store/session-row.ts");
  async function withDaemon<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const daemon = await openOrStartDaemon(paths);
    return work(daemon).finally(() => daemon.close());
  }
  return {
    list: async ({ all } = {}) =>
      reader
        .list()
        .filter(({ fan_out }) => all || !fan_out)
        .map(summarise),
    named: async (given) => reader.named(given).map(summarise),
    async page(session, after) {
      const row = reader.find(session);
      if (!row || row.deleted) throw noSuchSession(session);
      return reader.page(row, after);
    },
    configure: (session, change) =>
      withDaemon((connection) => new ClientSession({ connection, session }).configure(change)),
    async rename(session, title) {
      await withDaemon((connection) => new ClientSession({ connection, session }).rename(title));
      return "done";
    },
    async delete(session) {
      const { eraseSession } = await import("../../daemon/store/store.ts");
      const erased = await writeIfNoDaemon(paths, (store) => eraseSession(session, store, paths));
      if (!erased) await withDaemon((daemon) => deliver(daemon, "session.delete", { session }));
      return "done";
    },
    publish: async (session) =>
      (await withDaemon((daemon) => deliver(daemon, "session.publish", { session }))).listed,
  };
}

/** A file from an older version is upgraded first, but never under a running daemon, which may be that version. */
async function openReader(paths: Paths) {
  const { SessionReader } = await import("../../daemon/store/reader.ts");
  try {
    return SessionReader.open(paths.sessions);
  } catch (error) {
    if (!isKind(error, "unsupported")) throw error;
    await writeIfNoDaemon(paths);
    return SessionReader.open(paths.sessions);
  }
}

/** Opens the file for writing, which migrates it, under the daemon's lock. False: a daemon holds the lock. */
async function writeIfNoDaemon(paths: Paths, write?: (store: SessionStore) => void): Promise<boolean> {
  const { tryLock } = await import("../../platform/sqlite.ts");
  const { SessionStore } = await import("../../daemon/store/store.ts");
  const lock = tryLock(paths.lock);
  if (!lock) return false;
  try {
    const store = new SessionStore(paths.sessions);
    write?.(store);
    store.close();
    return true;
  } finally {
    lock.release();
  }
}

/** Reads from a session's machine, or from the hub's copy if the machine is out of reach. */
export function hubSessions(hub: Connection): SessionSource {
  let mirrored = false;
  return {
    list: (filter) => allChats(hub, filter),
    named: async (id) =>
      /^[\w-]{1,200}$/.test(id) ? hub.call("chats.list", { id, limit: MAX_CANDIDATES }) : [],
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
    configure: (session, change) => new ClientSession({ connection: hub, session }).configure(change),
    rename: (session, title) => renameChat(hub, session, title),
    delete: (session) => deleteChat(hub, session),
    publish: async () => false,
  };
}

/** Finds a session's id, given whole or as the digits at its end. */
export async function findIn(
  source: Pick<SessionSource, "named">,
  given: string,
): Promise<string | undefined> {
  const ids = (await source.named(given)).map(({ id }) => id);
  if (ids.length <= 1) return ids[0];
  const others = ids.length < MAX_CANDIDATES ? "" : ", among others";
  throw new FarhandError("ambiguous", `"${given}" could be ${ids.join(", ")}${others}. Give the whole id.`);
}
