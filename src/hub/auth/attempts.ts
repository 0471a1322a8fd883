import { FarhandError } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import { deleteRows } from "../store/rows.ts";
import type { Db } from "../store/tables.ts";

const WINDOW_MS = 15 * 60 * 1000;

/** How many attempts of each kind one subject may make in a window. */
const ALLOWED = { "password for": 10, "password from": 50, "device from": 60, "code by": 20 };

export type Attempt = [kind: keyof typeof ALLOWED, who: string];

/** Counts an attempt before it is checked, so that guesses sent all at once gain nothing. The count is in SQL, which every hub shares. */
export async function countAttempt(db: Db, attempt: Attempt): Promise<void> {
  const now = Date.now();
  const subject = subjectOf(attempt);
  await db.deleteFrom("attempts").where("subject", "=", subject).where("resets", "<=", now).execute();
  const { count, resets } = await db
    .insertInto("attempts")
    .values({ subject, count: 1, resets: now + WINDOW_MS })
    .onConflict((conflict) =>
      conflict.column("subject").doUpdateSet((row) => ({ count: row("attempts.count", "+", 1) })),
    )
    .returning(["count", "resets"])
    .executeTakeFirstOrThrow();
  if (count <= ALLOWED[attempt[0]]) return;
  throw new FarhandError(
    "rate_limited",
    `There were too many attempts. Try again in ${Math.ceil((resets - now) / 60_000)} min.`,
  );
}

/** Takes back an attempt that turned out to be right. */
export async function forgiveAttempt(db: Db, attempt: Attempt): Promise<void> {
  await db
    .updateTable("attempts")
    .set((row) => ({ count: row("count", "-", 1) }))
    .where("subject", "=", subjectOf(attempt))
    .execute();
}

export async function clearAttempts(db: Db, attempt: Attempt): Promise<void> {
  await deleteRows(db, "attempts", { subject: subjectOf(attempt) });
}

/** The subject is hashed, because people type passwords where the name goes. */
function subjectOf(attempt: Attempt): string {
  return sha256(attempt.join(" "));
}
