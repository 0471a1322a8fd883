import { randomInt } from "node:crypto";
import { type Expression, sql } from "kysely";
import { LIMITS } from "../../protocol/limits.ts";
import type { Part } from "../../protocol/lists.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Db } from "./tables.ts";

/* The hub's side of keeping a client's copy of a list level, as `protocol/lists.ts` describes it. */

export interface StampedList<Row> {
  /** A query of each row's `id` and `stamp`. */
  stamps: Expression<unknown>;
  /** The rows of these parts. */
  read(keys: string[]): Promise<{ row: Row; stamp: number }[]>;
}

/** A row's `revision` after a change. It is random, so that a restored hub can't reach an old sum by another way. */
export function newRevision(): number {
  return randomInt(2 ** 31);
}

/** The key of the part that the row with this id is in. */
export function partOf(id: string) {
  return sql<string>`substr(${sql.ref(id)}, length(${sql.ref(id)}) - 1)`;
}

export async function sumOf(db: Db, { stamps }: StampedList<unknown>): Promise<{ sum: number }> {
  const { rows } = await sql<{ sum: unknown }>`select sum(stamp) as sum from ${stamps} as list`.execute(db);
  return { sum: Number(rows[0]?.sum ?? 0) };
}

/** The next parts whose sums differ from those that a client holds, up to about a page of rows. */
export async function changedParts<Row extends { id: string }>(
  db: Db,
  list: StampedList<Row>,
  { held, from = "" }: Params<"machines.changes">,
): Promise<{ parts: Part<Row>[]; next?: string }> {
  const { rows: totals } = await sql<{ part: string; sum: unknown; size: unknown }>`
    select ${partOf("id")} as part, sum(stamp) as sum, count(*) as size from ${list.stamps} as list group by 1
  `.execute(db);
  const current = new Map(totals.map((total) => [total.part, total]));
  const differing = [...new Set([...current.keys(), ...Object.keys(held)])]
    .filter((key) => key >= from && Number(current.get(key)?.sum ?? 0) !== (held[key] ?? 0))
    .sort();

  const parts = new Map<string, Part<Row>>();
  let size = 0;
  for (const key of differing) {
    if (size >= LIMITS.listedRows) break;
    size += Math.max(1, Number(current.get(key)?.size ?? 0));
    parts.set(key, { key, sum: 0, rows: [] });
  }
  // The sums that are sent come from the very rows that are sent, which may have changed since the query above.
  for (const { row, stamp } of parts.size > 0 ? await list.read([...parts.keys()]) : []) {
    const part = parts.get(row.id.slice(-2));
    if (!part) continue;
    part.rows.push(row);
    part.sum += Number(stamp);
  }
  return { parts: [...parts.values()], next: differing[parts.size] };
}
