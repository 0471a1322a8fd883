import { Kysely, type SqliteDatabase, SqliteDialect } from "kysely";
import { type Database, openDatabase } from "../../platform/sqlite.ts";
import { migrate } from "./migrations.ts";
import type { Db, Tables } from "./tables.ts";

export async function openStore(path: string): Promise<Db> {
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: adapt(openDatabase(path)) }) });
  await migrate(db, path);
  return db;
}

/** Kysely expects the interface of better-sqlite3. */
function adapt(database: Database): SqliteDatabase {
  return {
    close: () => database.close(),
    prepare(text) {
      // The `hub` commands write from other processes, and SQLite waits for a lock only at a transaction's start.
      const statement = database.prepare(text === "begin" ? "begin immediate" : text);
      return {
        reader: statement.columns().length > 0,
        all: (values) => statement.all(...values),
        run: (values) => statement.run(...values),
        iterate: (values) => statement.iterate(...values),
      };
    },
  };
}
