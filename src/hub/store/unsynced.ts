import { SqliteAdapter, sql } from "kysely";
import type { Db } from "./tables.ts";

/**
 * For writes that a machine's next link would make again. SQLite waits for the disk on the hub's only thread, and these
 * are too many for that. A power cut can undo them, but it can't damage the file.
 */
export function unsynced<T>(database: Db, work: (db: Db) => Promise<T>): Promise<T> {
  if (!(database.getExecutor().adapter instanceof SqliteAdapter)) return work(database);
  return database.connection().execute(async (db) => {
    await sql`PRAGMA synchronous = NORMAL`.execute(db);
    try {
      return await work(db);
    } finally {
      await sql`PRAGMA synchronous = FULL`.execute(db);
    }
  });
}
