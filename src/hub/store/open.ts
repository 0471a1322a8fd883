import { Kysely, type SqliteDatabase, SqliteDialect, type SqliteStatement } from "kysely";
import { type Database, openDatabase } from "../../platform/sqlite.ts";
import { migrate } from "./migrations.ts";
import type { Db, Tables } from "./tables.ts";

const MAX_PREPARED = 500;

export async function openStore(path: string): Promise<Db> {
  const db = new Kysely<Tables>({ dialect: new SqliteDialect({ database: adapt(openDatabase(path)) }) });
  await migrate(db, path);
  return db;
}

/** Kysely expects the interface of better-sqlite3. */
function adapt(database: Database): SqliteDatabase {
  const prepared = new Map<string, SqliteStatement>();
  return {
    close: () => database.close(),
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
  return {
    reader: statement.columns().length > 0,
    all: (values) => statement.all(...values),
    run: (values) => statement.run(...values),
    iterate: (values) => statement.iterate(...values),
  };
}
