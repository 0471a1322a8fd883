import { setImmediate } from "node:timers/promises";
import { exclusively } from "./store/locks.ts";
import type { Db } from "./store/tables.ts";

export const SWEEP_MS = 60 * 60 * 1000;

/** A machine that polls late is told that its code has expired, and not that there never was one. */
const DEVICE_GRACE_MS = 10 * 60 * 1000;
const CHATS_PER_QUERY = 200;

/** Nothing depends on this having run: whoever reads such a row checks its time. */
export async function removeExpiredRows(db: Db): Promise<void> {
  const now = Date.now();
  await db.deleteFrom("credentials").where("expires", "<", now).execute();
  await db.deleteFrom("attempts").where("resets", "<=", now).execute();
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
        await db.deleteFrom("chat_events").where("chat_id", "=", id).execute();
        await db.updateTable("chats").set({ expired: 1 }).where("id", "=", id).execute();
      });
      // SQLite never yields by itself, and sockets are waiting.
      await setImmediate();
    }
  }
}
