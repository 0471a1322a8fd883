import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { pause } from "../base/async.ts";
import { errorCode } from "../platform/files.ts";
import type { Log } from "../platform/log.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { DaemonParts } from "./methods.ts";
import { deleteSession, terminalsOf } from "./sessions/deletion.ts";

/** Soon enough for a daemon that only a short chat has started, and after that chat's first answer. */
const FIRST_SWEEP_MS = 1_000;
const HOUR_MS = 60 * 60 * 1000;
const DAY_MS = 24 * HOUR_MS;

/** Removes what is past its time, now and then, until the signal aborts. */
export async function enforceRetention(parts: DaemonParts, log: Log, signal: AbortSignal): Promise<void> {
  for (await pause(FIRST_SWEEP_MS, signal); !signal.aborted; await pause(HOUR_MS, signal)) {
    await sweep(parts, log, signal).catch((error) => {
      if (!signal.aborted) log.error("Could not remove what is past its retention", error);
    });
  }
}

async function sweep(parts: DaemonParts, log: Log, signal: AbortSignal): Promise<void> {
  const { machine, store } = parts;
  const { transcripts, saved_output, snapshots } = machine.config().retention;
  const { sessionFiles, undo, undone, snapshots: copies } = machine.paths;
  const daysAgo = (days: number) => Date.now() - days * DAY_MS;

  // Files go first, since that takes no room on a disk that is full.
  for (const folder of [undo, undone, copies])
    await removeOlder(await entriesOf(folder), daysAgo(snapshots), signal);
  for (const folder of await entriesOf(sessionFiles)) {
    signal.throwIfAborted();
    const outputs = (await entriesOf(folder)).filter((path) => path.endsWith(".log"));
    await removeOlder(outputs, daysAgo(saved_output), signal);
  }

  const forgotten = Date.now() - LIMITS.commandMemoryMs;
  await deleteIdle(parts, "commands", forgotten, signal);
  const chats = await deleteIdle(parts, "chats", daysAgo(transcripts), signal);
  if (chats > 0) log.info(`Deleted the sessions that were idle for ${transcripts} days: ${chats}.`);
  store.forgetReceiptsBefore(forgotten);
}

async function deleteIdle(
  parts: DaemonParts,
  which: "chats" | "commands",
  since: number,
  signal: AbortSignal,
): Promise<number> {
  const { store, jobs } = parts;
  let deleted = 0;
  for (const { id, head } of store.idleSince(which, since)) {
    await nextPass(undefined, { signal });
    const row = store.find(id);
    // Someone may have written to it while the others were being deleted.
    if (row?.head !== head || jobs.of(id).some((job) => job.running)) continue;
    if (terminalsOf(parts, row).length > 0) continue;
    deleteSession(parts, row);
    deleted++;
  }
  return deleted;
}

async function removeOlder(paths: string[], time: number, signal: AbortSignal): Promise<void> {
  for (const path of paths) {
    signal.throwIfAborted();
    const stats = await stat(path).catch(unlessGone);
    if (stats && stats.mtimeMs < time) await rm(path, { recursive: true, force: true });
  }
}

async function entriesOf(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(unlessGone);
  return names?.map((name) => join(folder, name)) ?? [];
}

/** A session can be deleted, files and all, in the middle of a sweep. */
function unlessGone(error: unknown): undefined {
  if (errorCode(error) !== "ENOENT" && errorCode(error) !== "ENOTDIR") throw error;
}
