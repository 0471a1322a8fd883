import { closeSync, existsSync, openSync } from "node:fs";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { FarhandError, messageOf } from "../base/errors.ts";
import { makeParentFolder } from "./files.ts";

export type Database = DatabaseSyncInstance;

function open(path: string): Database {
  makeParentFolder(path);
  // SQLite gives its journals the mode of the database. Closing a file drops its locks, so only a new one is touched.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  return new DatabaseSync(path);
}

export function openDatabase(path: string): Database {
  try {
    const database = open(path);
    database.exec(`
      PRAGMA busy_timeout = 5000;
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = FULL;
      PRAGMA foreign_keys = ON`);
    return database;
  } catch (error) {
    throw new FarhandError("config", `Could not open ${path}: ${messageOf(error)}`, { cause: error });
  }
}

export function isDiskFull(error: unknown): boolean {
  return /database or disk is full/.test(messageOf(error));
}

export function transaction<T>(database: Database, work: () => T): T {
  database.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    database.exec("COMMIT");
    return result;
  } catch (error) {
    // After some errors, a full disk among them, SQLite has rolled back already.
    if (database.isTransaction) database.exec("ROLLBACK");
    throw error;
  }
}

/** Takes a lock that the OS releases when the process ends, however it ends. Gives `undefined` if it is held. */
export function tryLock(path: string): { release(): void } | undefined {
  const database = open(path);
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { release: () => database.close() };
  } catch (error) {
    database.close();
    if (/locked|busy/i.test(messageOf(error))) return undefined;
    throw error;
  }
}
