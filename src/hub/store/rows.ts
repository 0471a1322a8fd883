import type { DeleteResult, Kysely, UpdateResult } from "kysely";
import type { Db, Tables } from "./tables.ts";

/* The statements that only match columns against values. Any other is written out with Kysely. */

const ROWS_PER_INSERT = 500;

type Table = keyof Tables;
/** No value may be undefined, since Kysely would leave that column out and match more rows. */
type Match<T extends Table, Column extends keyof Tables[T]> = Pick<Tables[T], Column>;

/** Kysely can't follow a table's name through a type parameter, so the signatures here do the checking. */
function untyped(db: Db) {
  return db as unknown as Kysely<Record<string, Record<string, unknown>>>;
}

export function findRows<T extends Table, C extends keyof Tables[T]>(
  db: Db,
  table: T,
  match: Match<T, C>,
): Promise<Tables[T][]> {
  const query = untyped(db).selectFrom<string>(table).selectAll();
  return query.where((row) => row.and(match)).execute() as Promise<Tables[T][]>;
}

export async function findRow<T extends Table, C extends keyof Tables[T]>(
  db: Db,
  table: T,
  match: Match<T, C>,
) {
  return (await findRows(db, table, match)).at(0);
}

/** A column that is undefined in `change` stays as it is. */
export function updateRows<T extends Table, C extends keyof Tables[T]>(
  db: Db,
  table: T,
  match: Match<T, C>,
  change: Partial<Tables[T]>,
): Promise<UpdateResult> {
  const query = untyped(db).updateTable<string>(table).set(change);
  return query.where((row) => row.and(match)).executeTakeFirst();
}

export function deleteRows<T extends Table, C extends keyof Tables[T]>(
  db: Db,
  table: T,
  match: Match<T, C>,
): Promise<DeleteResult> {
  return untyped(db)
    .deleteFrom<string>(table)
    .where((row) => row.and(match))
    .executeTakeFirst();
}

/** Splits rows into parts that each fit one insert, since a statement takes only so many values. */
export function* insertBatches<Row>(rows: readonly Row[], size = ROWS_PER_INSERT): Generator<Row[]> {
  for (let from = 0; from < rows.length; from += size) yield rows.slice(from, from + size);
}
