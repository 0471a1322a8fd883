import { findRow } from "../store/rows.ts";
import type { Db, Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

/* Why a browser was signed out. It is stored, since the browser may be closed, or the change made from the hub's shell. */

const KEPT_MS = 30 * 24 * 60 * 60 * 1000;

/** Keeps `reason` for the browser sign-ins among these credentials, which are about to end. */
export async function noteEnding(db: Db, ids: string[], reason: string): Promise<void> {
  for (const id of ids) {
    const signIn = await findRow(db, "credentials", { id, kind: "cookie" });
    if (!signIn) continue;
    // `whyEnded` takes the same lock, and so waits for the transaction that has already closed the browser's socket.
    await lockedFor(db, signIn, (db) =>
      db
        .insertInto("ended_sign_ins")
        .values({ hash: signIn.hash, reason, expires: Date.now() + KEPT_MS })
        .onConflict((conflict) => conflict.doNothing())
        .execute(),
    );
  }
}

/** What to tell the browser whose cookie has this hash. Null: its sign-in is in force. */
export async function whyEnded(db: Db, hash: string): Promise<string | null> {
  const signIn = await findRow(db, "credentials", { hash });
  const read = (db: Db) => findRow(db, "ended_sign_ins", { hash });
  const ended = await (signIn ? lockedFor(db, signIn, read) : read(db));
  if (ended) return ended.reason;
  return signIn && (signIn.expires ?? Infinity) > Date.now() ? null : "Your sign-in has expired.";
}

function lockedFor<T>(db: Db, { user_id }: Tables["credentials"], work: (db: Db) => Promise<T>): Promise<T> {
  return exclusively(db, `credentials ${user_id}`, work);
}
