import { sql } from "kysely";
import { FarhandError } from "../../base/errors.ts";
import { toCsv } from "../../platform/csv.ts";
import { costOf, formatCredits, type Prices, wholeTokens } from "../../protocol/credits.ts";
import type { Usage } from "../../protocol/model.ts";
import { tagOf } from "../../protocol/records.ts";
import type { UsageQuery, UsageRow } from "../../protocol/routes/admin.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import { blocked } from "../auth/permissions.ts";
import { requireUser } from "../auth/users.ts";
import { updateRows } from "../store/rows.ts";
import { type Db, flag, isoTime, newEntry, type Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

const DAY_MS = 86_400_000;
const MAX_DAYS = 400;

export type Charge = Pick<
  Tables["ledger"],
  "workspace_id" | "user_id" | "payer" | "machine_id" | "hostname" | "session" | "model"
>;

function startOfMonth(): number {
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
    await updateRows(database, "ledger", { id: entry.id }, amended);
    return amended.cost;
  };
}

/** Throws if a call would pass the user's budget. Calls under way count at their estimates, so many at once can't slip under it. */
async function checkBudget(db: Db, user: string, cost: number): Promise<void> {
  const { name, budget } = await requireUser(db, user);
  if (budget === null) return;
  const spent = await spentThisMonth(db, user);
  if (spent < budget && spent + cost <= budget) return;
  const needs = spent < budget ? `, and this call needs about ${formatCredits(cost)}` : "";
  const what = `${name} has used ${formatCredits(spent)} of a monthly budget of ${formatCredits(budget)} credits${needs}. It starts afresh on the 1st, UTC.`;
  throw await blocked(db, what, "People", "user budget");
}

/** `name` is the column with the name at the time of the call, and `today` gives the present one, if there still is one. */
const SUBJECTS = {
  person: {
    id: sql<string>`coalesce(user_id, workspace_id)`,
    name: "payer",
    today: sql<string | null>`(select users.name from users where users.id = totals.id)`,
  },
  model: { id: sql<string>`model`, name: "model", today: sql<string | null>`totals.id` },
  machine: {
    id: sql<string>`machine_id`,
    name: "hostname",
    today: sql<
      string | null
    >`(select coalesce(machines.name, hostname) from machines where machines.id = totals.id)`,
  },
} as const;

const SUMMED = ["input", "cached_input", "cache_write", "output", "cost"] as const;

export async function usageRows(db: Db, { by, from, to }: UsageQuery): Promise<UsageRow[]> {
  const start = from ? Date.parse(from) : startOfMonth();
  const end = to ? Date.parse(to) + DAY_MS : Date.now() + 1;
  if (end <= start) throw new FarhandError("invalid", "The last day is before the first.");
  if (end - start > MAX_DAYS * DAY_MS)
    throw new FarhandError("too_large", `A report can cover ${MAX_DAYS} days.`);
  const day = sql<number>`at / ${sql.lit(DAY_MS)}`;
  const { id, name, today } = SUBJECTS[by];
  const totals = db
    .selectFrom("ledger")
    .select(({ fn }) => [
      day.as("day"),
      id.as("id"),
      fn.max(name).as("name"),
      fn.countAll<number>().as("calls"),
      fn.sum<number>("estimated").as("estimated_calls"),
      ...SUMMED.map((column) => fn.sum<number>(column).as(column)),
    ])
    .where("at", ">=", start)
    .where("at", "<", end)
    .groupBy([day, id]);
  const rows = await db
    .selectFrom(totals.as("totals"))
    .selectAll()
    .select(today.as("today"))
    .orderBy("day")
    .execute();
  const names = toldApart(new Map(rows.map((row) => [row.id, row.today ?? row.name])));
  return rows
    .map(({ today: _today, ...row }) => ({
      ...row,
      day: isoTime(row.day * DAY_MS).slice(0, 10),
      name: names.get(row.id) ?? row.name,
    }))
    .sort((a, b) => a.day.localeCompare(b.day) || a.name.localeCompare(b.name));
}

/** Names by id, with the start of the id added to each that several share, as a removed machine and its successor can. */
function toldApart(names: Map<string, string>): Map<string, string> {
  const holders = new Map<string, number>();
  for (const name of names.values()) holders.set(name, (holders.get(name) ?? 0) + 1);
  return new Map([...names].map(([id, name]) => [id, holders.get(name) === 1 ? name : name + tagOf(id)]));
}

export async function usageCsv(db: Db, query: UsageQuery): Promise<string> {
  const rows = (await usageRows(db, query)).map((row) => ({ ...row, cost: formatCredits(row.cost) }));
  const columns = {
    day: "day",
    name: query.by,
    calls: "calls",
    estimated_calls: "estimated_calls",
    input: "input_tokens",
    cached_input: "cached_input_tokens",
    output: "output_tokens",
    cost: "credits",
  };
  return toCsv(rows, columns);
}

export async function listLedger(db: Db, { before, limit }: Parsed<"ledger.list">) {
  const newest = db.selectFrom("ledger").selectAll().orderBy("id", "desc").limit(limit);
  return (await (before ? newest.where("id", "<", before) : newest).execute()).map((row) => ({
    ...row,
    at: isoTime(row.at),
    workspace: row.workspace_id,
    user: row.user_id,
    machine: row.machine_id,
    estimated: row.estimated === 1,
  }));
}
