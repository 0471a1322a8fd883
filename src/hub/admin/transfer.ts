import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { sql } from "kysely";
import { FarhandError, messageOf } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { openDatabase } from "../../platform/sqlite.ts";
import { migrate } from "../store/migrations.ts";
import { connectPostgres, connectSqlite, lockHubFolder, nameOfPostgres, openStore } from "../store/open.ts";
import { type Db, isoTime, type Tables } from "../store/tables.ts";
import { exclusively, isOutage } from "../store/transactions.ts";

type Table = keyof Tables;

/** Every table, each after those that it refers to. The type keeps a new table from being left out. */
const ROWS_PER_INSERT: Record<Table, number> = {
  settings: 1_000,
  hubs: 1_000,
  users: 1_000,
  workspaces: 1_000,
  members: 1_000,
  machines: 1_000,
  credentials: 1_000,
  ended_sign_ins: 1_000,
  attempts: 1_000,
  device_requests: 1_000,
  chats: 1_000,
  leases: 1_000,
  // One event can be megabytes long.
  chat_events: 100,
  chat_words: 500,
  chats_seen: 1_000,
  waiting_cards: 1_000,
  push_subscriptions: 1_000,
  chat_orders: 1_000,
  runs: 100,
  run_targets: 500,
  routines: 100,
  occurrences: 500,
  notices: 500,
  upgrades: 1_000,
  models: 1_000,
  ledger: 1_000,
  audit: 1_000,
  audit_copies: 1_000,
  audit_entries: 500,
};
const TABLES = Object.keys(ROWS_PER_INSERT) as Table[];

/**
 * Copies a SQLite hub, running or not, as it is at one moment. The folder appears whole or not at all.
 * Gives whether the hub's secret is in it.
 */
export async function backUp(paths: Paths, folder: string): Promise<{ hasSecret: boolean }> {
  requireSqliteHub(paths);
  const hasSecret = existsSync(paths.hubSecret);
  // A backup is often the step before an upgrade, and must not be the upgrade.
  const db = connectSqlite(paths);
  let staged: string | undefined;
  try {
    if (existsSync(folder) && readdirSync(folder).length > 0) throw new Error("it is not empty");
    mkdirSync(dirname(folder), { recursive: true });
    staged = mkdtempSync(`${folder}.partial-`);
    const copy = join(staged, basename(paths.hubDatabase));
    writeFileSync(copy, "", { mode: 0o600 });
    await sql`VACUUM INTO ${copy}`.execute(db);
    markAsBackup(copy);
    if (hasSecret) copyFileSync(paths.hubSecret, join(staged, basename(paths.hubSecret)));
    renameSync(staged, folder);
    return { hasSecret };
  } catch (error) {
    if (staged) rmSync(staged, { recursive: true, force: true });
    // It is the backup's disk that is full, and not the hub's.
    const cause = isOutage(error) ? error.cause : error;
    throw new FarhandError("config", `Could not back up to ${folder}: ${messageOf(cause)}.`, { cause });
  } finally {
    await db.destroy();
  }
}

/** Marks the copy, so that a hub which is started on it knows that access may have been ended since. */
function markAsBackup(path: string): void {
  const database = openDatabase(path);
  try {
    database.prepare("REPLACE INTO settings (name, value) VALUES ('backed_up', ?)").run(isoTime(Date.now()));
    // One file, which can be read where nothing can be written.
    database.exec("PRAGMA journal_mode = DELETE");
  } finally {
    database.close();
  }
}

/** Copies a stopped SQLite hub to an empty PostgreSQL database, in one transaction. Gives the number of rows. */
export async function copyToPostgres(paths: Paths, url: string): Promise<number> {
  requireSqliteHub(paths);
  const lock = lockHubFolder(paths, "Stop it first, or what it did from now on would be left behind.");
  const target = await connectPostgres(url);
  const source = await openStore(paths);
  try {
    // The source's transaction keeps the other `hub` commands from writing meanwhile.
    return await source.transaction().execute((from) =>
      exclusively(target, "schema", async (to) => {
        await migrate(to, nameOfPostgres(url));
        await requireEmpty(to, nameOfPostgres(url));
        await to.deleteFrom("settings").execute();
        let rows = 0;
        for (const table of TABLES) rows += await copyTable(from, to, table);
        return rows;
      }),
    );
  } finally {
    await Promise.all([source.destroy(), target.destroy()]);
    lock.release();
  }
}

function requireSqliteHub({ hubDatabase }: Paths): void {
  if (existsSync(hubDatabase)) return;
  throw new FarhandError("not_found", `There is no hub at ${hubDatabase}. Is FARHAND_HOME the hub's own?`);
}

/** A schema with nothing in it counts as empty. */
async function requireEmpty(db: Db, name: string): Promise<void> {
  for (const table of TABLES) {
    const rows =
      table === "settings"
        ? db.selectFrom(table).where("name", "not in", ["version", "id"])
        : db.selectFrom(table);
    if (!(await sql`select 1 where exists ${rows.selectAll()}`.execute(db)).rows[0]) continue;
    throw new FarhandError(
      "conflict",
      `${name} is not empty: it has rows in "${table}". Give a new database. Nothing was changed.`,
    );
  }
}

/** Copies rows in the order that they were made, so that a key comes after the one that it was made with. */
async function copyTable(from: Db, to: Db, table: Table): Promise<number> {
  const rowid = sql<number>`rowid`;
  const all = from.selectFrom(table).selectAll().select(rowid.as("row_number")).orderBy(rowid);
  for (let copied = 0, after = 0; ; ) {
    const rows = await all.where(rowid, ">", after).limit(ROWS_PER_INSERT[table]).execute();
    const last = rows.at(-1);
    if (!last) return copied;
    await to
      .insertInto(table)
      .values(rows.map(({ row_number: _number, ...row }) => row))
      .execute();
    copied += rows.length;
    after = last.row_number;
  }
}
