import { chmodSync, copyFileSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { sql } from "kysely";
import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { Damage } from "../../platform/damage.ts";
import { realPath } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import { type Actor, recordChange } from "../auth/audit.ts";
import {
  connectPostgres,
  connectSqlite,
  lockHubFolder,
  nameOfPostgres,
  openBesideHub,
  openStore,
} from "../store/open.ts";
import { readSetting, removeSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { type Closed, carryOver, closeAll, type ToCheck, whyNotComparable } from "./carry-over.ts";

/** What was closed since the backup or, if the replaced database can't say, why not. */
export type Outcome = { closed: Closed } | { because: string; check: ToCheck };

/** SQLite's own files beside a database. */
const SUFFIXES = ["", "-wal", "-shm"];

/**
 * Puts a backup in place of a stopped SQLite hub's database. All the work is done on a copy, so a failure changes nothing.
 * `kept` is where the replaced database now is.
 */
export async function restoreFolder(
  paths: Paths,
  folder: string,
  actor: Actor,
): Promise<Outcome & { kept?: string }> {
  const backup = join(folder, basename(paths.hubDatabase));
  if (!existsSync(backup))
    throw new FarhandError(
      "not_found",
      `There is no ${backup}. Give a folder that "farhand hub backup" made.`,
    );
  if (realPath(backup) === realPath(paths.hubDatabase))
    throw new FarhandError("invalid", `${folder} is the hub's own folder. Give a backup's.`);
  const lock = lockHubFolder(paths, "Stop it first.");
  const staged = { ...paths, hubDatabase: `${paths.hubDatabase}.restoring` };
  const removeStaged = () => {
    for (const suffix of SUFFIXES) rmSync(staged.hubDatabase + suffix, { force: true });
  };
  try {
    removeStaged();
    // A folder that was copied from a hub by hand may have its last writes in the log.
    for (const suffix of ["", "-wal"].filter((suffix) => existsSync(backup + suffix)))
      copyPrivately(backup + suffix, staged.hubDatabase + suffix);
    const db = await openSound(staged).catch((cause) => {
      const why = isKind(cause, "unsupported") ? "it was written by a newer Farhand" : faultOf(cause);
      throw new FarhandError("config", `Could not restore ${backup}: ${why}. Nothing was changed.`, {
        cause,
      });
    });
    const outcome = await reconcile(db, () => openSound(paths), actor)
      .then(async (outcome) => {
        // Only the file is put in place, and closing doesn't empty its log while the driver still has statements.
        await sql`PRAGMA wal_checkpoint(TRUNCATE)`.execute(db);
        return outcome;
      })
      .finally(() => db.destroy());
    return { ...outcome, kept: swapIn(paths, staged.hubDatabase, join(folder, basename(paths.hubSecret))) };
  } finally {
    removeStaged();
    lock.release();
  }
}

/** Closes access again in a database that PostgreSQL's tools have restored. `replaces` is the URL of the one that was in use. */
export async function restorePostgres(
  paths: Paths,
  url: string,
  replaces: string | undefined,
  actor: Actor,
): Promise<Outcome> {
  if (replaces && nameOfPostgres(replaces) === nameOfPostgres(url))
    throw new FarhandError(
      "invalid",
      "--replaces must be the database that was in use, and not the restored one.",
    );
  // A mistyped URL must not be taken for a database that is lost.
  if (replaces) await (await connectPostgres(replaces)).destroy();
  const db = await openBesideHub(paths, url);
  const openReplaced = async () => {
    if (!replaces) throw new Error("--replaces names none");
    return openBesideHub(paths, replaces);
  };
  return reconcile(db, openReplaced, actor).finally(() => db.destroy());
}

/** Closes all shares and sign-ins in a backup that was put in place by hand, since nothing says which have ended since. */
export async function closeIfBackup(db: Db, log: Log): Promise<void> {
  const taken = await readSetting(db, "backed_up");
  if (taken === undefined) return;
  const { keys, people } = await exclusively(db, "team", async (db) => {
    await noteRestore(db, { name: "hub" }, false);
    return closeAll(db);
  });
  const listed = keys.map(({ id, user }) => `${id} (${user.name})`).join(", ");
  log.warn(
    `This database is a backup from ${taken}, so its shares and sign-ins have been closed. ` +
      `Check that these people may still come in: ${people.join(", ")}. Check that these keys have not been revoked since: ${listed || "none"}.`,
  );
}

async function reconcile(restored: Db, openReplaced: () => Promise<Db>, actor: Actor): Promise<Outcome> {
  // A database that an older hub still serves is not lost, so it is no reason to close everything.
  const later = await openReplaced().catch((error) =>
    isKind(error, "conflict") ? Promise.reject(error) : faultOf(error),
  );
  const closeAgain = async (db: Db): Promise<Outcome> => {
    if (typeof later === "string") return { because: later, check: await closeAll(db) };
    const because = await whyNotComparable(db, later);
    return because ? { because, check: await closeAll(db) } : { closed: await carryOver(db, later) };
  };
  return exclusively(restored, "team", async (db) => {
    const outcome = await closeAgain(db);
    await noteRestore(db, actor, "closed" in outcome);
    return outcome;
  }).finally(() => typeof later === "string" || later.destroy());
}

/** What is wrong with a database, without the advice to restore it. */
function faultOf(error: unknown): string {
  return error instanceof Damage ? `it ${error.state}` : messageOf(error);
}

async function noteRestore(db: Db, actor: Actor, carried_over: boolean): Promise<void> {
  await recordChange({ db, actor }, "hub.restore", "hub", {
    backed_up: await readSetting(db, "backed_up"),
    carried_over,
  });
  await removeSetting(db, "backed_up");
}

/** Opens a SQLite hub only if it is there and whole. `openStore` alone would make a new hub of an empty file. */
async function openSound(paths: Paths): Promise<Db> {
  if (!existsSync(paths.hubDatabase)) throw new Error("there is none");
  const db = connectSqlite(paths);
  try {
    const { rows } = await sql<{ quick_check: string }>`PRAGMA quick_check(1)`.execute(db);
    if (rows[0]?.quick_check !== "ok") throw new Error("it is damaged");
    const tables = await db.introspection.getTables();
    if (!tables.some(({ name }) => name === "credentials")) throw new Error("it is not a hub's database");
  } finally {
    await db.destroy();
  }
  return openStore(paths);
}

/** Puts the staged database in place, and gives the old one's new name. It stays in the hub's folder, which agents can't read. */
function swapIn({ hubDatabase, hubSecret }: Paths, staged: string, secret: string): string | undefined {
  const mark = `.replaced-${new Date().toISOString().replace(/\D/g, "")}`;
  const kept = existsSync(hubDatabase) ? hubDatabase + mark : undefined;
  if (existsSync(secret)) {
    if (existsSync(hubSecret) && !readFileSync(hubSecret).equals(readFileSync(secret)))
      renameSync(hubSecret, hubSecret + mark);
    copyPrivately(secret, hubSecret);
  }
  // The old log would damage the new file.
  for (const suffix of SUFFIXES.filter((suffix) => existsSync(hubDatabase + suffix)))
    renameSync(hubDatabase + suffix, hubDatabase + mark + suffix);
  renameSync(staged, hubDatabase);
  return kept;
}

function copyPrivately(from: string, to: string): void {
  copyFileSync(from, to);
  chmodSync(to, 0o600);
}
