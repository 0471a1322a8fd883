import { FarhandError, FieldError } from "../../base/errors.ts";
import type { Db } from "../store/tables.ts";

/*
 * The names of users and of workspaces. They are compared here and not in SQL, whose `lower` knows only ASCII in
 * SQLite and depends on the locale in PostgreSQL. So whoever writes a name or an address holds the `team` lock.
 */

const NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N} ._@+'-]{0,63}$/u;

type Table = "users" | "workspaces";

function tidy(name: string): string {
  return name.trim().normalize();
}

/** What names that differ only in case share. Going by way of capitals also joins ß with ss, and ς with σ. */
function fold(name: string): string {
  const visible = name.normalize("NFKC").replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  // In lower case, the Turkish İ is an i with a second dot.
  return visible.trim().toLowerCase().toUpperCase().toLowerCase().replaceAll("i\u0307", "i").normalize();
}

/** The ids that a name could mean. An older database can hold names that differ only in case, so an exact one wins. */
export async function idsNamed(db: Db, table: Table, name: string): Promise<string[]> {
  const all = db.selectFrom(table).select(["id", "name"]);
  const exact = await all.where("name", "=", tidy(name)).executeTakeFirst();
  if (exact) return [exact.id];
  const wanted = fold(name);
  return (await all.execute()).filter((row) => fold(row.name) === wanted).map(({ id }) => id);
}

export async function findNamed(db: Db, table: Table, name: string): Promise<string | undefined> {
  const [id, twin] = await idsNamed(db, table, name);
  if (!twin) return id;
  throw new FarhandError("ambiguous", `Several ${table} are named "${name}" but for case. Write it exactly.`);
}

/** Why this can't be a name, if it can't. `own` is the id of the user or workspace that would have it. */
export async function nameRefusal(db: Db, table: Table, name: string, own?: string) {
  if (!NAME.test(tidy(name))) {
    const rule = "Use up to 64 letters, digits, spaces and . _ @ + ' -";
    return new FieldError("invalid", "name", `"${name}" can't be a name. ${rule}`);
  }
  const taken =
    table === "users" ? await otherKnownAs(db, name, own) : (await idsNamed(db, table, name)).length > 0;
  return taken ? new FieldError("conflict", "name", `The name "${tidy(name)}" is taken.`) : undefined;
}

/** Gives the name as it is to be stored, or throws. */
export async function requireFreeName(db: Db, table: Table, name: string, own?: string): Promise<string> {
  const refusal = await nameRefusal(db, table, name, own);
  if (refusal) throw refusal;
  return tidy(name);
}

export async function requireFreeEmail(db: Db, email: string, own: string): Promise<void> {
  const rival = await otherKnownAs(db, email, own);
  if (rival) throw new FieldError("conflict", "email", `${email} already belongs to ${rival.name}.`);
}

/** Another user with this as their name, address or id. Each of those finds a user, so no two may share one. */
async function otherKnownAs(db: Db, text: string, own?: string) {
  const wanted = fold(text);
  const users = await db.selectFrom("users").select(["id", "name", "email"]).execute();
  return users.find(
    ({ id, name, email }) => id !== own && [id, name, email].some((known) => known && fold(known) === wanted),
  );
}
