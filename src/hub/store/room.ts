import { randomBytes } from "node:crypto";
import type { LogEvent } from "kysely";
import { isKind } from "../../base/errors.ts";
import { removeSetting, writeSetting } from "./settings.ts";
import type { Db } from "./tables.ts";

/** A small write can fit in room that a file already has, while most others fail. */
const TRIAL_BYTES = 128 * 1024;

/** The databases whose disk has been found full, each with the trial write that is under way. */
const full = new WeakMap<Db, { trial?: Promise<boolean> }>();

/** Takes note if a statement has failed for lack of room. */
export function noteFullDisk(db: Db, event: LogEvent): void {
  if (event.level === "error" && isKind(event.error, "disk_full") && !full.has(db)) full.set(db, {});
}

/** False from when a write finds the disk full until a trial write fits. Only writing can tell that of PostgreSQL, or of a quota. */
export async function hasRoom(db: Db): Promise<boolean> {
  const state = full.get(db);
  if (!state) return true;
  state.trial ??= tryWriting(db).finally(() => {
    state.trial = undefined;
  });
  return state.trial;
}

async function tryWriting(db: Db): Promise<boolean> {
  try {
    // Random bytes, since PostgreSQL compresses.
    await writeSetting(db, "trial", randomBytes(TRIAL_BYTES).toString("base64"));
    await removeSetting(db, "trial");
  } catch (error) {
    if (isKind(error, "disk_full")) return false;
    throw error;
  }
  full.delete(db);
  return true;
}
