import { sql } from "kysely";
import { sha256 } from "../../platform/hashes.ts";
import type { Db } from "./tables.ts";

/** What a transaction can have to itself. One that needs `team` and another takes `team` first. */
type Subject =
  | "schema"
  | "roster"
  | "team"
  | "push"
  | `${"budget" | "chat" | "credentials" | "machine" | "names"} ${string}`;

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
