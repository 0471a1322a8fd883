import { closeSync, existsSync, openSync } from "node:fs";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { FarhandError, messageOf } from "../base/errors.ts";
import { makeParentFolder } from "./files.ts";

export type Database = DatabaseSyncInstance;

function openFile(path: string): Database {
  makeParentFolder(path);
  // SQLite gives its journals the mode of the database. Closing a file drops its locks, so only a new one is touched.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  return new DatabaseSync(path);
}

export function openDatabase(path: string): Database {
  try {
    const database = openFile(path);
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

export interface Lock {
  release(): void;
}

export function isLocked(path: string): boolean {
  const lock = tryLock(path);
  lock?.release();
  return !lock;
}

/** Takes a lock that the OS releases when the process ends, however it ends. Gives `undefined` if it is held. */
export function tryLock(path: string): Lock | undefined {
  const database = openFile(path);
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { release: () => database.close() };
  } catch (error) {
    database.close();
    if (/locked|busy/i.test(messageOf(error))) return undefined;
    throw error;
  }
}

/** Rewriting a file holds up its process, so a larger one waits until it is closed. */
const LIVE_REWRITE_BYTES = 64 * 1024 * 1024;
/** The rest after a scrub is this many times as long as it took, so that many deletions share one. */
const REST_FACTOR = 20;
const RETRY_MS = 5_000;
/** A mark in the file's header from a deletion until its scrub, so that a crash between them doesn't cancel the scrub. */
const OWED = 1;

/**
 * Removes deleted text from a SQLite file and its write-ahead log. `secure_delete` zeroes a row where it lies, but not the
 * copies that are left when pages are rebalanced. Only rewriting the file removes those.
 */
export class Scrubber {
  private owed = false;
  private notBefore = 0;
  private timer?: NodeJS.Timeout;
  /** Prepared once, since a trigger may call `schedule` for every row that it deletes. */
  private readonly mark;

  constructor(private readonly database: Database) {
    database.exec("PRAGMA secure_delete = ON");
    this.mark = database.prepare("PRAGMA application_id");
    // A large file waits for its next deletion, since a short command must not rewrite it under a running hub.
    if (this.mark.get().application_id === OWED && this.bytes <= LIVE_REWRITE_BYTES) this.schedule();
  }

  /** Says that text has been deleted. Call it inside the transaction that does so. */
  schedule(): void {
    if (this.mark.get().application_id !== OWED) this.pragma(`application_id = ${OWED}`);
    this.owed = true;
    this.startTimer();
  }

  /** Runs a pending scrub now, whatever the file's size. Call it when nothing waits on the database. */
  finish(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.owed) this.scrub(Infinity);
  }

  private startTimer(): void {
    this.timer ??= setTimeout(() => this.run(), Math.max(0, this.notBefore - performance.now())).unref();
  }

  private run(): void {
    this.timer = undefined;
    const started = performance.now();
    const done = this.scrub(LIVE_REWRITE_BYTES);
    const now = performance.now();
    this.notBefore = now + Math.max((now - started) * REST_FACTOR, done ? 0 : RETRY_MS);
    if (!done) this.startTimer();
  }

  /** False if it must be tried again: a transaction or another process's read is under way, or the disk is full. */
  private scrub(maxBytes: number): boolean {
    const { database } = this;
    if (database.isTransaction) return false;
    const { timeout } = this.pragma("busy_timeout");
    const emptyLog = () => this.pragma("wal_checkpoint(TRUNCATE)").busy === 0;
    let emptied: boolean;
    try {
      this.pragma("busy_timeout = 0");
      // While a reader holds the log, each rewrite would only add to it.
      if (!emptyLog()) return false;
      if (this.bytes > maxBytes) return true;
      try {
        database.exec("VACUUM");
      } finally {
        // A rewrite that filled the disk must give the room back.
        emptied = emptyLog();
      }
      if (emptied) this.pragma("application_id = 0");
      this.owed = !emptied;
      return emptied;
    } catch {
      return false;
    } finally {
      this.pragma(`busy_timeout = ${timeout}`);
    }
  }

  private get bytes(): number {
    return this.pragma("page_count").page_count * this.pragma("page_size").page_size;
  }

  private pragma(text: string) {
    return this.database.prepare(`PRAGMA ${text}`).get();
  }
}
