import type { MachineFacts } from "../../protocol/records.ts";
import type { Address } from "../relay/bus.ts";
import { type Db, flag } from "../store/tables.ts";

/** Marks a machine online under a new epoch, which puts every earlier link out of date. */
export async function openEpoch(db: Db, machine: string, facts: MachineFacts): Promise<Address> {
  const { epoch } = await db
    .updateTable("machines")
    .set((row) => ({ ...facts, epoch: row("epoch", "+", 1), online: 1, last_seen: Date.now() }))
    .where("id", "=", machine)
    .returning("epoch")
    .executeTakeFirstOrThrow();
  return { machine, epoch };
}

/** False, and nothing changes, if a later link has taken over. */
export async function recordPresence(db: Db, { machine, epoch }: Address, online: boolean): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable("machines")
    .set({ online: flag(online), last_seen: Date.now() })
    .where("id", "=", machine)
    .where("epoch", "=", epoch)
    .executeTakeFirst();
  return numUpdatedRows > 0;
}

/** A hub that was killed had no time to say that its links had closed. */
export async function forgetPresence(db: Db): Promise<void> {
  await db.updateTable("machines").set({ online: 0 }).execute();
}
