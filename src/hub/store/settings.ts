import { deleteRows, findRow } from "./rows.ts";
import type { Db } from "./tables.ts";

/**
 * `version` is the schema's, `id` tells this hub from others, and `first_admin` is the user that `up` made.
 * `backed_up` is only in a backup, and says when it was taken. `address` is where the hub that started last was reached.
 * `trial` is there only for a moment, to find out whether a full disk has room again.
 */
type Setting =
  | "version"
  | "id"
  | "backed_up"
  | "agents"
  | "first_admin"
  | "default_model"
  | "sso"
  | "push_keys"
  | "webhook_hosts"
  | "address"
  | "trial";

export async function readSetting(db: Db, name: Setting): Promise<string | undefined> {
  return (await findRow(db, "settings", { name }))?.value;
}

export async function writeSetting(db: Db, name: Setting, value: string): Promise<void> {
  await db
    .insertInto("settings")
    .values({ name, value })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
    .execute();
}

export async function removeSetting(db: Db, name: Setting): Promise<void> {
  await deleteRows(db, "settings", { name });
}
