import { setImmediate } from "node:timers/promises";
import { pause } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import type { Log } from "../platform/log.ts";
import { deleteRows, updateRows } from "./store/rows.ts";
import type { Db } from "./store/tables.ts";
import { exclusively, StoreError } from "./store/transactions.ts";

/** The work that a hub repeats for as long as it runs. */
export class Chores {
  private readonly stopping = new AbortController();
  private readonly loops: Promise<void>[] = [];

  constructor(private readonly log: Log) {}

  /**
   * Runs now, and then this long after each run has ended. A failure that lasts is logged once.
   * Gives a function that brings the next run forward.
   */
  repeat(what: string, everyMs: number, work: (stopping: AbortSignal) => Promise<void>): () => void {
    const { signal } = this.stopping;
    let waiting = new AbortController();
    const hurry = () => waiting.abort();
    signal.addEventListener("abort", hurry);
    const loop = async () => {
      for (let failing = false; !signal.aborted; await pause(everyMs, waiting.signal)) {
        if (waiting.signal.aborted) waiting = new AbortController();
        try {
          await work(signal);
          if (failing) this.log.info(`The hub can ${what} again.`);
          failing = false;
        } catch (error) {
          if (!failing) this.report(`Could not ${what}`, error);
          failing = true;
        }
      }
    };
    this.loops.push(loop());
    return hurry;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
  }

  private report(message: string, error: unknown): void {
    if (error instanceof StoreError)
      this.log.warn(`${message}. ${error.message} (${messageOf(error.cause)})`);
    else this.log.error(message, error);
  }
}

export const SWEEP_MS = 60 * 60 * 1000;

/** How long an expired device code is kept, so that a machine which polls late is told that it has expired. */
const DEVICE_GRACE_MS = 10 * 60 * 1000;
const KEPT_RUNS_MS = 90 * 24 * 60 * 60 * 1000;
const CHATS_PER_QUERY = 200;

/** Only frees room: whoever reads such a row checks its time anyway. */
export async function removeExpiredRows(db: Db): Promise<void> {
  const now = Date.now();
  await db.deleteFrom("credentials").where("expires", "<", now).execute();
  await db.deleteFrom("ended_sign_ins").where("expires", "<", now).execute();
  await db.deleteFrom("attempts").where("resets", "<=", now).execute();
  await db
    .deleteFrom("runs")
    .where("ended", "<", now - KEPT_RUNS_MS)
    .where("id", "not in", db.selectFrom("routines").select("last_run").where("last_run", "is not", null))
    .execute();
  await db
    .deleteFrom("notices")
    .where("at", "<", now - KEPT_RUNS_MS)
    .execute();
  await db
    .deleteFrom("device_requests")
    .where("expires", "<", now - DEVICE_GRACE_MS)
    .execute();
}

/** Drops the events of chats that have been idle this long. The row stays, or the next link would copy them again. */
export async function expireCopies(database: Db, keepMs: number, stopping: AbortSignal): Promise<void> {
  const cutoff = Date.now() - keepMs;
  const idle = (db: Db) =>
    db.selectFrom("chats").select("id").where("expired", "=", 0).where("updated", "<", cutoff);
  while (!stopping.aborted) {
    const chats = await idle(database).limit(CHATS_PER_QUERY).execute();
    if (chats.length === 0) return;
    for (const { id } of chats) {
      await exclusively(database, `chat ${id}`, async (db) => {
        if (!(await idle(db).where("id", "=", id).executeTakeFirst())) return;
        await deleteRows(db, "chat_events", { chat_id: id });
        await updateRows(db, "chats", { id }, { expired: 1 });
      });
      // SQLite never yields by itself, and sockets are waiting.
      await setImmediate();
    }
  }
}
