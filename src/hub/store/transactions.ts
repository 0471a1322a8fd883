import { SqliteAdapter, sql } from "kysely";
import { FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { Db } from "./tables.ts";

/** What a transaction can lock. To avoid a deadlock, one that needs `team` and another subject takes `team` first. */
type Subject =
  | "schema"
  | "roster"
  | "team"
  | "push"
  | `${"budget" | "chat" | "credentials" | "machine" | "names" | "routine" | "run"} ${string}`;

/**
 * Runs a transaction that no other on the same subject overlaps, on any hub, so that what it reads still holds when it
 * writes. Inside a transaction, it only adds the lock.
 */
export function exclusively<T>(database: Db, subject: Subject, work: (db: Db) => Promise<T>): Promise<T> {
  const key = Number.parseInt(sha256(subject).slice(0, 12), 16);
  const locked = async (db: Db) => {
    await sql`select pg_advisory_xact_lock(${key})`.execute(db);
    return work(db);
  };
  return database.isTransaction ? locked(database) : database.transaction().execute(locked);
}

/**
 * Writes without waiting for the disk, which SQLite would do on the hub's only thread. Use it only for writes that a
 * machine's next link would make again: a power cut can undo them, though it can't damage the file.
 */
export function unsynced<T>(database: Db, work: (db: Db) => Promise<T>): Promise<T> {
  if (!isSqlite(database)) return work(database);
  return database.connection().execute(async (db) => {
    await sql`PRAGMA synchronous = NORMAL`.execute(db);
    try {
      return await work(db);
    } finally {
      await sql`PRAGMA synchronous = FULL`.execute(db);
    }
  });
}

export function isSqlite(db: Db): boolean {
  return db.getExecutor().adapter instanceof SqliteAdapter;
}

/** The database failed, and not the caller or a machine. */
export class StoreError extends FarhandError {}

export function unreachable(cause: unknown): StoreError {
  return new StoreError("offline", "The hub can't reach its database right now. Try again shortly.", {
    cause,
  });
}

export function diskFull(cause: unknown): StoreError {
  const message =
    "The disk that holds the hub's database is full, so this was not done. It works again once there is room.";
  return new StoreError("disk_full", message, { cause });
}

/** Whether the database is away or full. The hub's chores log that once, so other callers need not. */
export function isOutage(error: unknown): error is StoreError {
  return error instanceof StoreError && error.kind !== "conflict";
}

/** A constraint refused a write that raced with another. */
export function overtaken(cause: unknown): StoreError {
  return new StoreError("conflict", "Someone else changed this at the same moment. Try again.", { cause });
}

/** Replaces each NUL in a text. PostgreSQL refuses one, and SQLite's driver cuts it short there. */
export function storable<Value>(value: Value): Value | string {
  return typeof value === "string" && value.includes("\0") ? value.replaceAll("\0", "\uFFFD") : value;
}
