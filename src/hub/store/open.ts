import { type Dialect, Kysely, sql } from "kysely";
import { pause, untilAborted } from "../../base/async.ts";
import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { findDatabase, isLocked, type Lock, tryLock } from "../../platform/sqlite.ts";
import { migrate } from "./migrations.ts";
import { noteFullDisk } from "./room.ts";
import { readSetting } from "./settings.ts";
import { scrubDeletedChats, sqliteDialect } from "./sqlite.ts";
import type { Db, Tables } from "./tables.ts";

const PROBE_MS = 2_000;
/** How many of a hub's pulses to wait, to see whether it still lives. */
const PULSES_TO_WAIT = 2;

interface OpenOptions {
  isServed?(db: Db): Promise<boolean>;
  /** Hears that there is no hub's database there, before one is made. It may throw, and then nothing is made. */
  onAbsent?(where: string): void;
}

/** The PostgreSQL database at this URL or, with none, the SQLite file in the hub's folder. Its schema is brought up to date. */
export async function openStore(
  paths: Paths,
  url?: string,
  { isServed, onAbsent }: OpenOptions = {},
): Promise<Db> {
  const where = url ? nameOfPostgres(url) : paths.hubDatabase;
  if (!url && !findDatabase(where)) onAbsent?.(where);
  const db = url ? await connectPostgres(url) : connectSqlite(paths);
  try {
    if (url && !(await hasSchema(db))) onAbsent?.(where);
    await migrate(db, where, isServed);
    if (!url) await scrubDeletedChats(db);
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

async function hasSchema(postgres: Db): Promise<boolean> {
  const { rows } = await sql`SELECT 1 WHERE to_regclass('settings') IS NOT NULL`.execute(postgres);
  return rows.length > 0;
}

/** Opens the store for a command. A running hub would break if its schema changed, so only an idle one is upgraded. */
export function openBesideHub(paths: Paths, url?: string, onAbsent?: OpenOptions["onAbsent"]): Promise<Db> {
  const isServed = async (db: Db) =>
    url
      ? (await findLiving(db, await db.selectFrom("hubs").selectAll().execute())) !== undefined
      : isLocked(paths.hubLock);
  return openStore(paths, url, { isServed, onAbsent });
}

/** One of these hubs that goes on changing its entry. A hub that has crashed leaves an entry that stands still. */
export async function findLiving(db: Db, hubs: Tables["hubs"][]): Promise<Tables["hubs"] | undefined> {
  await pause(PULSES_TO_WAIT * Math.max(0, ...hubs.map(({ pulse_ms }) => pulse_ms)));
  const later = await db.selectFrom("hubs").selectAll().execute();
  return hubs.find((hub) => later.some(({ id, seen }) => id === hub.id && seen !== hub.seen));
}

/** Takes the folder's lock, or throws. Only one hub can serve a SQLite file, since its bus reaches no other. */
export function lockHubFolder(paths: Paths, advice: string): Lock {
  const lock = tryLock(paths.hubLock);
  if (lock) return lock;
  throw new FarhandError("conflict", `A hub is already running on ${paths.hubDatabase}. ${advice}`);
}

/** Opens the file, and leaves its schema as it is. */
export function connectSqlite(paths: Paths): Db {
  return connect(sqliteDialect(paths.hubDatabase));
}

function connect(dialect: Dialect): Db {
  const db: Db = new Kysely<Tables>({ dialect, log: (event) => noteFullDisk(db, event) });
  return db;
}

/** Connects, and changes nothing. */
export async function connectPostgres(url: string): Promise<Db> {
  const name = nameOfPostgres(url);
  const { postgresDialect } = await import("./postgres.ts");
  const db = connect(postgresDialect(url));
  try {
    await db.connection().execute(async () => undefined);
    return db;
  } catch (error) {
    const cause = isKind(error, "offline") ? error.cause : error;
    // A name with several addresses fails with an error for each.
    const why = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    throw new FarhandError("config", `Could not connect to ${name}: ${why}.`, { cause });
  }
}

/** A database's URL for messages. It leaves out the user and the query, either of which can hold a password. */
export function nameOfPostgres(given: string): string {
  const url = URL.parse(given);
  if (url && /^postgres(ql)?:$/.test(url.protocol)) return `${url.protocol}//${url.host}${url.pathname}`;
  throw new FarhandError(
    "config",
    "--database (FARHAND_DATABASE) must be a URL such as postgres://USER:PASSWORD@HOST/NAME, " +
      "with any / ? # or % in the password percent-encoded.",
  );
}

export function databaseAnswers(db: Db): Promise<boolean> {
  return untilAborted(readSetting(db, "id"), AbortSignal.timeout(PROBE_MS)).then(
    () => true,
    () => false,
  );
}
