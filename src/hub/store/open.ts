import { Kysely } from "kysely";
import { untilAborted } from "../../base/async.ts";
import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { tryLock } from "../../platform/sqlite.ts";
import { migrate } from "./migrations.ts";
import { readSetting } from "./settings.ts";
import { scrubDeletedChats, sqliteDialect } from "./sqlite.ts";
import type { Db, Tables } from "./tables.ts";

const PROBE_MS = 2_000;

/** The PostgreSQL database at this URL or, with none, the SQLite file in the hub's folder. Its schema is brought up to date. */
export async function openStore(paths: Paths, url?: string): Promise<Db> {
  const db = url ? await reachPostgres(url) : reachSqlite(paths);
  try {
    await migrate(db, url ? nameOfPostgres(url) : paths.hubDatabase);
    if (!url) await scrubDeletedChats(db);
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

/** Takes the folder's lock, or throws. Only one hub can serve a SQLite file, since its bus reaches no other. */
export function lockHubFolder(paths: Paths, advice: string): { release(): void } {
  const lock = tryLock(paths.hubLock);
  if (lock) return lock;
  throw new FarhandError("conflict", `A hub is already running on ${paths.hubDatabase}. ${advice}`);
}

/** Opens the file, and leaves its schema as it is. */
export function reachSqlite(paths: Paths): Db {
  return new Kysely<Tables>({ dialect: sqliteDialect(paths.hubDatabase) });
}

/** Connects, and changes nothing. */
export async function reachPostgres(url: string): Promise<Db> {
  const name = nameOfPostgres(url);
  const { postgresDialect } = await import("./postgres.ts");
  const db = new Kysely<Tables>({ dialect: postgresDialect(url) });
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

export function reachesDatabase(db: Db): Promise<boolean> {
  return untilAborted(readSetting(db, "id"), AbortSignal.timeout(PROBE_MS)).then(
    () => true,
    () => false,
  );
}
