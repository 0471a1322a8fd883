import { costOf, formatCredits, type Prices, wholeTokens } from "../../protocol/credits.ts";
import type { Usage } from "../../protocol/model.ts";
import { blocked } from "../auth/switches.ts";
import { requireUser } from "../auth/users.ts";
import { exclusively } from "../store/locks.ts";
import { newEntry } from "../store/stamps.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";

export type Charge = Pick<
  Tables["ledger"],
  "workspace_id" | "user_id" | "payer" | "machine_id" | "hostname" | "session" | "model"
>;

export function startOfMonth(): number {
  const now = new Date();
  return Date.UTC(now.getUTCFullYear(), now.getUTCMonth());
}

export async function spentThisMonth(db: Db, user: string): Promise<number> {
  const { spent } = await db
    .selectFrom("ledger")
    .select(({ fn }) => fn.sum("cost").as("spent"))
    .where("user_id", "=", user)
    .where("at", ">=", startOfMonth())
    .executeTakeFirstOrThrow();
  return Number(spent);
}

/**
 * Writes a call's one entry before the provider hears of it, as an estimate, and gives the function that amends it.
 * So a hub that dies mid-call has nothing to recover: the entry is there, and still marked.
 */
export async function openEntry(database: Db, charge: Charge, prices: Prices, estimate: Usage) {
  const entry = newEntry();
  const amounts = (usage: Usage, estimated: boolean) => ({
    ...wholeTokens(usage),
    cost: costOf(usage, prices),
    estimated: flag(estimated),
  });
  const insert = (db: Db) =>
    db
      .insertInto("ledger")
      .values({ ...entry, ...charge, ...amounts(estimate, true) })
      .execute();
  const { user_id: user } = charge;
  if (user && Object.values(prices).some(Boolean)) {
    await exclusively(database, `budget ${user}`, async (db) => {
      await checkBudget(db, user, costOf(estimate, prices));
      await insert(db);
    });
  } else await insert(database);
  return async (usage: Usage, { estimated }: { estimated: boolean }): Promise<number> => {
    const amended = amounts(usage, estimated);
    await database.updateTable("ledger").set(amended).where("id", "=", entry.id).execute();
    return amended.cost;
  };
}

/** Calls that are under way count with their estimates, so that many at once can't all slip under the budget. */
async function checkBudget(db: Db, user: string, cost: number): Promise<void> {
  const { name, budget } = await requireUser(db, user);
  if (budget === null) return;
  const spent = await spentThisMonth(db, user);
  if (spent < budget && spent + cost <= budget) return;
  const needs = spent < budget ? `, and this call needs about ${formatCredits(cost)}` : "";
  const what = `${name} has used ${formatCredits(spent)} of a monthly budget of ${formatCredits(budget)} credits${needs}. It starts afresh on the 1st, UTC.`;
  throw await blocked(db, what, "People", "user budget");
}
