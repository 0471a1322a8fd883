import { closeSync, existsSync, openSync, rmSync, statfsSync, statSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { FarhandError, messageOf } from "../base/errors.ts";
import { clearWay, Damage, isAnothersFile, obstacleAt } from "./damage.ts";
import { makeParentFolder, moveUnlessThere } from "./files.ts";

export type Database = DatabaseSyncInstance;

const FULL = "database or disk is full";
const CORRUPT = /disk image is malformed|file is not a database|malformed database schema/;
const SMALLEST_DATABASE_BYTES = 512;
/** With less room than this, a failure to write is put down to a full disk. */
const NO_ROOM_BYTES = 64 * 1024;

/** Opens a database, making it if there is none. Damage is named as such, by whichever statement comes upon it. */
export function openDatabase(path: string): Database {
  let database: Database | undefined;
  try {
    if (!findDatabase(path)) createDatabase(path);
    database = connect(path);
    database.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = FULL;
      PRAGMA foreign_keys = ON`);
    return database;
  } catch (error) {
    database?.close();
    throw cannotOpen(path, error);
  }
}

/** Reads a whole database, if there is one, and then lets `more` look into it. Throws if it is damaged, and changes nothing. */
export function inspectDatabase(path: string, more?: (database: Database) => void): void {
  let database: Database | undefined;
  try {
    if (!findDatabase(path)) return;
    database = connect(path, { readOnly: true });
    if (database.prepare("PRAGMA quick_check(1)").get().quick_check !== "ok")
      throw new Damage(path, "is damaged: it fails SQLite's check");
    more?.(database);
  } catch (error) {
    throw cannotOpen(path, error);
  } finally {
    database?.close();
  }
}

/** Whether there is a database. Throws for the remains of one, since SQLite would begin a new one and delete the old log. */
export function findDatabase(path: string): boolean {
  const log = `${path}-wal`;
  const obstacle = [path, log, `${path}-shm`].map((file) => obstacleAt(file, "write")).find(Boolean);
  if (obstacle) throw obstacle;
  // The log is looked at first, since a process that is making the database makes that second.
  const [logged, found] = [log, path].map((file) => statSync(file, { throwIfNoEntry: false }));
  if (!found && logged?.size) throw new Damage(path, "is missing, though its log is there");
  if (found && found.size < SMALLEST_DATABASE_BYTES)
    throw new Damage(path, found.size === 0 ? "is empty" : "is not a database: it is too short");
  return found !== undefined;
}

/** A database appears with its header in place, so an empty file is always one that has lost its content. */
function createDatabase(path: string): void {
  const staged = `${path}.${process.pid}.tmp`;
  try {
    const database = openPrivately(staged);
    try {
      database.exec("PRAGMA journal_mode = WAL");
    } finally {
      database.close();
    }
    moveUnlessThere(staged, path);
  } finally {
    rmSync(staged, { force: true });
  }
}

function openPrivately(path: string): Database {
  makeParentFolder(path);
  // SQLite gives its journals the mode of the database. Closing a file drops its locks, so only a new one is touched.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  return new DatabaseSync(path);
}

function connect(path: string, options = {}): Database {
  const database = new DatabaseSync(path, options);
  const explainErrors = <Target extends object>(target: Target, ...names: string[]): Target => {
    for (const name of names) {
      const call = Reflect.get(target, name) as (...args: unknown[]) => object;
      const value = (...args: unknown[]) => {
        try {
          const result = call.apply(target, args);
          return name === "prepare" ? explainErrors(result, "run", "get", "all") : result;
        } catch (error) {
          throw explain(path, error);
        }
      };
      // The driver's methods are read-only, so they can't be assigned to.
      Object.defineProperty(target, name, { value });
    }
    return target;
  };
  explainErrors(database, "exec", "prepare");
  database.exec("PRAGMA busy_timeout = 5000");
  return database;
}

function explain(path: string, cause: unknown): unknown {
  const message = messageOf(cause);
  if (CORRUPT.test(message)) return new Damage(path, `is damaged: ${message}`, { cause });
  // SQLite reports a full disk in these ways too, when it is a file beside the database that can't be made or grow.
  if (!/disk I\/O error|unable to open database/.test(message)) return cause;
  const { blocks, bavail, bsize } = statfsSync(dirname(path));
  return blocks > 0 && bavail * bsize < NO_ROOM_BYTES ? new Error(FULL, { cause }) : cause;
}

function cannotOpen(path: string, cause: unknown): FarhandError {
  if (cause instanceof FarhandError) return cause;
  return isDiskFull(cause)
    ? new FarhandError("disk_full", `The disk that holds ${path} is full. Make room there.`, { cause })
    : new FarhandError("config", `Could not open ${path}: ${messageOf(cause)}`, { cause });
}

export function isDiskFull(error: unknown): boolean {
  return messageOf(error).includes(FULL);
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
  const obstacle = lockObstacle(path);
  if (obstacle) throw obstacle;
  clearWay(path, "write");
  const database = openPrivately(path);
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { release: () => database.close() };
  } catch (error) {
    database.close();
    if (/locked|busy/i.test(messageOf(error))) return undefined;
    if (!CORRUPT.test(messageOf(error))) throw cannotOpen(path, error);
  }
  // A lock has no content. It is emptied in place, since a new file could be locked beside the old one.
  truncateSync(path);
  return tryLock(path);
}

/** What `tryLock` can't mend. Another account's file is left alone, since that account may be holding it. */
export function lockObstacle(path: string): Damage | undefined {
  return (
    obstacleAt(dirname(path), "folder") ?? (isAnothersFile(path) ? obstacleAt(path, "write") : undefined)
  );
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

  /** `purge` removes deleted text that a table still holds, at once or else a step at a time. False: there is more. */
  constructor(
    private readonly database: Database,
    private readonly purge = (_atOnce: boolean) => true,
  ) {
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
      if (!this.purge(this.bytes <= maxBytes)) return false;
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
