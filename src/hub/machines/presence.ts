import type { Expression, ExpressionBuilder, SqlBool } from "kysely";
import { isKind } from "../../base/errors.ts";
import { LOCAL_PERSON } from "../../base/ids.ts";
import type { MachineFacts } from "../../protocol/records.ts";
import type { Address } from "../bus/bus.ts";
import type { HubContext } from "../context/context.ts";
import { updateRows } from "../store/rows.ts";
import type { Db, Tables } from "../store/tables.ts";
import { unsynced } from "../store/transactions.ts";
import { announceMachine } from "./registry.ts";

const MACHINES_PER_TRANSACTION = 500;

type Which = (row: ExpressionBuilder<Tables, "machines">) => Expression<SqlBool>;

/**
 * Marks a machine online at this hub under the epoch after `seen`, which puts every earlier link out of date.
 * Undefined, and nothing changes: another link has come since, or the other hubs have given this one up for dead.
 */
export async function openEpoch(
  { db: database, id: hub }: HubContext,
  { id: machine, epoch: seen }: Pick<Tables["machines"], "id" | "epoch">,
  facts: MachineFacts,
): Promise<Address | undefined> {
  const online = {
    ...facts,
    build: facts.build ?? null,
    epoch: seen + 1,
    hub_id: hub,
    last_seen: Date.now(),
  };
  const updated = await unsynced(database, (db) =>
    updateRows(db, "machines", { id: machine, epoch: seen }, online),
  ).catch((error) => (isKind(error, "conflict") ? undefined : Promise.reject(error)));
  return updated?.numUpdatedRows ? { hub, machine, epoch: seen + 1 } : undefined;
}

/** Marks a machine offline, unless a later link has taken over. */
export async function closeEpoch(hub: HubContext, { machine, epoch }: Address): Promise<void> {
  await markOffline(hub, Date.now(), (row) => row.and({ id: machine, epoch }));
}

/** Marks all of a hub's machines offline, when it stops or has died. */
export async function closeEpochsOf(hub: HubContext, gone: string, lastSeen: number): Promise<void> {
  const linked = hub.db.selectFrom("machines").select("id").where("hub_id", "=", gone);
  const batch = linked.orderBy("id").limit(MACHINES_PER_TRANSACTION);
  while (await linked.limit(1).executeTakeFirst())
    await markOffline(hub, lastSeen, (row) => row("hub_id", "=", gone).and("id", "in", batch));
}

/** This is one transaction, so that the machine's next link waits for it and can't have its shares ended too. */
async function markOffline(hub: HubContext, last_seen: number, which: Which): Promise<void> {
  const { machines, unshared } = await unsynced(hub.db, (database) =>
    database.transaction().execute(async (db) => {
      const machines = await db
        .updateTable("machines")
        .set({ hub_id: null, last_seen })
        .where(which)
        .returning(["id", "workspace_id"])
        .execute();
      const ids = machines.map(({ id }) => id);
      return { machines, unshared: ids.length > 0 ? await endShares(db, ids) : [] };
    }),
  );
  for (const { id } of unshared) hub.bus.publish("narrowed", id, null);
  for (const { id, workspace_id } of machines) announceMachine(hub, workspace_id, id);
}

/** Ends the shares of terminal sessions, since the hub can't see a terminal exit without a link. The next link renews them. */
async function endShares(db: Db, machines: string[]): Promise<{ id: string }[]> {
  const removed = await db
    .deleteFrom("chats")
    .where("machine_id", "in", machines)
    .where((row) => row.and({ author_id: LOCAL_PERSON, for_approvers: 0, deleted: 0 }))
    .returning("id")
    .execute();
  const closed = await db
    .updateTable("chats")
    .set({ sharer_id: null, access: null, shared_by: null })
    .where("machine_id", "in", machines)
    .where("sharer_id", "is not", null)
    .returning("id")
    .execute();
  return [...removed, ...closed];
}
