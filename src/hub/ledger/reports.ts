import { stringify } from "csv-stringify/sync";
import { sql } from "kysely";
import { FarhandError } from "../../base/errors.ts";
import { formatCredits } from "../../protocol/credits.ts";
import type { UsageQuery, UsageRow } from "../../protocol/routes/admin.ts";
import type { HandlersOf } from "../http/handlers.ts";
import { isoTime } from "../store/stamps.ts";
import type { Db } from "../store/tables.ts";
import { startOfMonth } from "./ledger.ts";

const DAY_MS = 86_400_000;
const MAX_DAYS = 400;

const SUBJECTS = {
  person: { id: sql<string>`coalesce(user_id, workspace_id)`, name: "payer" },
  model: { id: sql<string>`model`, name: "model" },
  machine: { id: sql<string>`machine_id`, name: "hostname" },
} as const;

async function usageRows(db: Db, { by, from, to }: UsageQuery): Promise<UsageRow[]> {
  const start = from ? Date.parse(from) : startOfMonth();
  const end = to ? Date.parse(to) + DAY_MS : Date.now() + 1;
  if (end <= start) throw new FarhandError("invalid", "The last day is before the first.");
  if (end - start > MAX_DAYS * DAY_MS)
    throw new FarhandError("too_large", `A report can cover ${MAX_DAYS} days.`);
  const day = sql<number>`at / ${sql.lit(DAY_MS)}`;
  const { id, name } = SUBJECTS[by];
  const rows = await db
    .selectFrom("ledger")
    .select(({ fn }) => [
      day.as("day"),
      id.as("subject"),
      fn.max(name).as("name"),
      fn.countAll().as("calls"),
      fn.sum("estimated").as("estimated"),
      fn.sum("input").as("input"),
      fn.sum("cached_input").as("cached_input"),
      fn.sum("cache_write").as("cache_write"),
      fn.sum("output").as("output"),
      fn.sum("cost").as("cost"),
    ])
    .where("at", ">=", start)
    .where("at", "<", end)
    .groupBy([day, id])
    .orderBy("day")
    .orderBy("name")
    .execute();
  return rows.map((row) => ({
    day: isoTime(Number(row.day) * DAY_MS).slice(0, 10),
    id: row.subject,
    name: row.name,
    calls: Number(row.calls),
    estimated_calls: Number(row.estimated),
    input: Number(row.input),
    cached_input: Number(row.cached_input),
    cache_write: Number(row.cache_write),
    output: Number(row.output),
    cost: Number(row.cost),
  }));
}

export const reportRoutes: HandlersOf<"usage." | "ledger."> = {
  "usage.get": (query, { db }) => usageRows(db, query),

  async "usage.csv"(query, { db, reply }) {
    const heading = [
      "day",
      query.by,
      "calls",
      "estimated_calls",
      "input_tokens",
      "cached_input_tokens",
      "output_tokens",
      "credits",
    ];
    const rows = (await usageRows(db, query)).map((row) => [
      row.day,
      row.name,
      row.calls,
      row.estimated_calls,
      row.input,
      row.cached_input,
      row.output,
      formatCredits(row.cost),
    ]);
    // The BOM makes Excel read it as UTF-8, and a name must never run as a formula.
    const csv = stringify([heading, ...rows], {
      bom: true,
      escape_formulas: true,
      record_delimiter: "windows",
    });
    return reply
      .type("text/csv; charset=utf-8")
      .header("content-disposition", `attachment; filename="farhand-usage-by-${query.by}.csv"`)
      .send(csv);
  },

  async "ledger.list"({ before, limit }, { db }) {
    const newest = db.selectFrom("ledger").selectAll().orderBy("id", "desc").limit(limit);
    return (await (before ? newest.where("id", "<", before) : newest).execute()).map((row) => ({
      ...row,
      at: isoTime(row.at),
      workspace: row.workspace_id,
      user: row.user_id,
      machine: row.machine_id,
      estimated: row.estimated === 1,
    }));
  },
};
