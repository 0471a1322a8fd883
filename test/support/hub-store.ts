import { existsSync } from "node:fs";
import { join } from "node:path";
import { openDatabase } from "../../src/platform/sqlite.ts";
import { everythingIn } from "./scratch.ts";
import { queryPostgres } from "./services.ts";

export function querySqlite(path, sql) {
  const database = openDatabase(path);
  try {
    return database.prepare(sql).all();
  } finally {
    database.close();
  }
}

/** A look into a hub's database, whichever kind it has. */
export function hubStore({ environment: { FARHAND_DATABASE: url }, farhandHome }) {
  const folder = join(farhandHome, "hub");
  const query = async (sql) => (url ? queryPostgres(url, sql) : querySqlite(join(folder, "hub.db"), sql));
  return {
    query,
    /** All that the hub keeps, as text, for showing that something is not among it. */
    async everythingStored() {
      const tables = url ? await query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") : [];
      const rows = await Promise.all(tables.map(({ tablename }) => query(`SELECT * FROM ${tablename}`)));
      return (existsSync(folder) ? everythingIn(folder) : "") + JSON.stringify(rows);
    },
  };
}
