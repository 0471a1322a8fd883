import { type Dialect, type SqliteDatabase, SqliteDialect, type SqliteStatement } from "kysely";
import { type Database, isDiskFull, openDatabase } from "../../platform/sqlite.ts";
import { diskFull, storable } from "./failures.ts";

const MAX_PREPARED = 500;

export function sqliteDialect(path: string): Dialect {
  const database = openDatabase(path);
  // SQLite has one writer at a time, which is all that `exclusively` asks for.
  database.function("pg_advisory_xact_lock", { varargs: true }, () => null);
  return new SqliteDialect({ database: adapt(database) });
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
