import { constants, copyFileSync, existsSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { deferred } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { Connection } from "../../client/connection.ts";
import { readCredentials } from "../../config/credentials.ts";
import type { Paths } from "../../config/paths.ts";
import { Pending, upgradeFiles } from "../../config/upgrade-files.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import { readJson } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import { dialHub } from "../../platform/network/dial.ts";
import { openDatabase } from "../../platform/sqlite.ts";
import { checkLinkProtocol } from "../../protocol/frames.ts";
import { ROUTES } from "../../protocol/http.ts";

/*
 * How sessions.db survives a new build that is taken back. The old build copies the file as it stops. The new one leaves
 * it alone until the hub has shown that it would take its link, so it has nothing to record that the copy lacks. If it
 * migrates the file and fails even so, the old build puts the copy back, and keeps the migrated file beside it.
 */

/** A database is one file, and its write-ahead log if a reader kept that from being emptied. */
const PARTS = ["", "-wal"];

const copyOf = ({ sessions }: Paths) => `${sessions}.before-upgrade`;
const asideOf = ({ sessions }: Paths) => `${sessions}.rolled-back`;

export function readPending(paths: Paths): Pending | undefined {
  return readJson(upgradeFiles(dirname(paths.sessions)).pending, Pending);
}

/** Waits, in a build that is on trial, until its hub would take its link. False: it was stopped first. */
export async function awaitHubOnTrial(
  { paths, log }: { paths: Paths; log: Log },
  stopped: Promise<void>,
): Promise<boolean> {
  const [pending, credentials] = [readPending(paths), readCredentials(paths)];
  const { hub, machine } = credentials ?? {};
  if (
    !pending ||
    pending.from === OWN_BUILD ||
    !machine ||
    existsSync(upgradeFiles(dirname(paths.sessions)).linked)
  )
    return true;
  const accepted = deferred<boolean>();
  const connection = new Connection({
    dial: (signal) => dialHub(new URL(ROUTES.machineLink, hub), machine.credential, signal),
    onHello: (hello) => checkLinkProtocol(hello, "hub"),
    introduce: (peer) => peer.call("leases.check", { leases: [] }),
  });
  const stopListening = connection.onStatus((status) => {
    if (status.state === "open") accepted.resolve(true);
    else if (status.state === "closed") accepted.reject(status.problem);
    else log.warn(`${status.problem?.message} Dialling again.`);
  });
  return Promise.race([accepted.promise, stopped.then(() => false)]).finally(() => {
    stopListening();
    connection.close();
  });
}

/** Copies the closed database, if this build is stopping for an upgrade. */
export function copySessions(paths: Paths, log: Log): void {
  const staged = `${copyOf(paths)}.new`;
  try {
    if (readPending(paths)?.from !== OWN_BUILD) return;
    for (const part of PARTS.filter((part) => existsSync(paths.sessions + part)))
      copyFileSync(paths.sessions + part, staged + part, constants.COPYFILE_FICLONE);
    moveDatabase(staged, copyOf(paths));
  } catch (error) {
    log.warn(`Could not copy ${paths.sessions} before the upgrade: ${messageOf(error)}`);
    removeDatabase(staged);
  }
}

/** Puts the copy back, if this build has been gone back to and the other has migrated the database. */
export function restoreSessions(paths: Paths, log: Log): void {
  const [live, copy, aside] = [paths.sessions, copyOf(paths), asideOf(paths)];
  if (!existsSync(copy) || readPending(paths)?.from !== OWN_BUILD) return;
  if (existsSync(live) && schemaOf(live) !== schemaOf(copy)) {
    moveDatabase(live, aside);
    log.warn(
      `The new build had migrated ${live}, so it is put back as it was. ${aside} is the migrated one.`,
    );
  }
  if (existsSync(live)) removeDatabase(copy);
  else moveDatabase(copy, live);
}

/** Removes what an upgrade that has ended no longer needs, since deleting a chat would not reach these files. */
export function dropCopies(paths: Paths, { succeeded }: { succeeded: boolean }): void {
  removeDatabase(copyOf(paths));
  if (succeeded) removeDatabase(asideOf(paths));
}

/** Undefined: it can't be read. */
function schemaOf(path: string): string | undefined {
  try {
    const database = openDatabase(path);
    try {
      const queries = ["PRAGMA user_version", "SELECT sql FROM sqlite_master ORDER BY name"];
      return JSON.stringify(queries.map((query) => database.prepare(query).all()));
    } finally {
      database.close();
    }
  } catch {
    return undefined;
  }
}

/** The main file moves last, so that it is never in its new place without its log. */
function moveDatabase(from: string, to: string): void {
  removeDatabase(to);
  for (const part of PARTS.toReversed()) if (existsSync(from + part)) renameSync(from + part, to + part);
}

function removeDatabase(path: string): void {
  for (const part of [...PARTS, "-shm"]) rmSync(path + part, { force: true });
}
