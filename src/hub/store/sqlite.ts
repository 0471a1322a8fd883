import { type Dialect, type SqliteDatabase, SqliteDialect, type SqliteStatement, sql } from "kysely";
import { type Database, isDiskFull, openDatabase, Scrubber } from "../../platform/sqlite.ts";
import type { Db } from "./tables.ts";
import { diskFull, storable } from "./transactions.ts";
import { IndexPurge } from "./word-index.ts";

const MAX_PREPARED = 500;

export function sqliteDialect(path: string): Dialect {
  const database = openDatabase(path);
  // SQLite has one writer at a time, which is all that `exclusively` asks for.
  database.function("pg_advisory_xact_lock", { varargs: true }, () => null);
  const purge = new IndexPurge(database);
  const scrubber = new Scrubber(database, (atOnce) => purge.run(atOnce));
  database.function("scrub_soon", () => {
    purge.schedule();
    scrubber.schedule();
    return null;
  });
  return new SqliteDialect({ database: adapt(database, scrubber) });
}

/** Has the file scrubbed whenever chats' text is deleted, by whatever statement or cascade. */
export async function scrubDeletedChats(db: Db): Promise<void> {
  // A chat whose copy has expired has no events, and still has its title.
  const deletions = ["DELETE ON chat_events", "DELETE ON chats", "UPDATE OF deleted ON chats"];
  for (const [index, deletion] of deletions.entries())
    await sql
      .raw(`CREATE TEMP TRIGGER scrub_${index} AFTER ${deletion} BEGIN SELECT scrub_soon(); END`)
      .execute(db);
  // 0.1.0 left what it deleted in the file. The schema's version is in `settings`, so this number is free to mark the change.
  const { rows } = await sql<{ user_version: number }>`PRAGMA user_version`.execute(db);
  if (rows[0]?.user_version) return;
  await sql`SELECT scrub_soon()`.execute(db);
  await sql`PRAGMA user_version = 1`.execute(db);
}

/** Kysely expects the interface of better-sqlite3. */
function adapt(database: Database, scrubber: Scrubber): SqliteDatabase {
  const prepared = new Map<string, SqliteStatement>();
  return {
    close() {
      scrubber.finish();
      database.close();
    },
    prepare(text) {
      if (prepared.size > MAX_PREPARED) prepared.clear();
      const statement = prepared.get(text) ?? prepare(database, text);
      prepared.set(text, statement);
      return statement;
    },
  };
}

function prepare(database: Database, text: string): SqliteStatement {
  // The `hub` commands write from other processes, and SQLite waits for a lock only at a transaction's start.
  const statement = database.prepare(text === "begin" ? "begin immediate" : text);
  // On a full disk SQLite has rolled back already, and a second rollback would hide that error behind its own.
  const isMoot = () => text === "rollback" && !database.isTransaction;
  return {
    reader: statement.columns().length > 0,
    all: (values) => explained(() => statement.all(...values.map(storable))),
    run: (values) =>
      isMoot() ? { changes: 0, lastInsertRowid: 0 } : explained(() => statement.run(...values.map(storable))),
    iterate: (values) => statement.iterate(...values.map(storable)),
  };
}

function explained<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw isDiskFull(error) ? diskFull(error) : error;
  }
}
