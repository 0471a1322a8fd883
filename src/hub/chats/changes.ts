import { isKind } from "../../base/errors.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Peer } from "../../protocol/peer.ts";
import { CallerIdentity } from "../../protocol/records.ts";
import { recordChange } from "../auth/audit.ts";
import { endLeases } from "../auth/leases.ts";
import { type CallContext, identityOf } from "../auth/principal.ts";
import type { HubContext } from "../context/context.ts";
import { announceMachine } from "../machines/registry.ts";
import { deleteRows, findRows, updateRows } from "../store/rows.ts";
import { newRevision } from "../store/stamps.ts";
import { exclusively } from "../store/transactions.ts";
import { findAbandonedChat, requireOwnChat } from "./chats.ts";
import { Copies } from "./copies.ts";
import type { Mirror } from "./mirror.ts";

/** Sets who else may use a chat. The hub keeps this, so that a chat can be made private while its machine is offline. */
export async function shareChat(hub: CallContext, { session, access }: Params<"chats.share">): Promise<void> {
  const { machine_id, workspace_id } = await exclusively(hub.db, `chat ${session}`, async (db) => {
    const abandoned = access === null && (await findAbandonedChat(db, hub.actor, session));
    const chat = abandoned || (await requireOwnChat(db, hub.actor, session));
    // What was sent under one share must not run under a later one.
    if (access !== "drive" || chat.access !== "drive") await endLeases({ ...hub, db }, { chat_id: session });
    const change = { access, shared_by: access && hub.actor.name, revision: newRevision() };
    // A fan-out's chat that is shared has to be listed, or nobody else would find it.
    await updateRows(db, "chats", { id: session }, { ...change, fan_out: access ? 0 : chat.fan_out });
    return chat;
  });
  await recordChange(hub, "chat.share", session, { access });
  if (!access) hub.bus.publish("narrowed", session, null);
  // Clients list their chats and subscribe again, and so learn what they may now do.
  announceMachine(hub, workspace_id, machine_id);
}

/** Renames a chat, or with no title deletes it: on the hub now, and on its machine when that is online. */
export async function renameOrDelete(
  hub: CallContext,
  { session, id, title, age = 0 }: { session: string; id: string; title?: string; age?: number },
) {
  const { db } = hub;
  const { machine_id, workspace_id } = await requireOwnChat(db, hub.actor, session, {
    deleted: title === undefined,
  });
  const chosen = Math.round(Date.now() - Math.min(age, Date.now()));
  const change = { id, title: title ?? null, caller: JSON.stringify(identityOf(hub.actor)), chosen };
  const queued = await db
    .insertInto("chat_orders")
    .values({ chat_id: session, machine_id, ...change })
    // The rename that was chosen last wins, but not over a deletion.
    .onConflict((conflict) => {
      const replace = conflict
        .column("chat_id")
        .doUpdateSet(change)
        .where("chat_orders.title", "is not", null);
      if (title === undefined) return replace;
      return replace.where((row) => row(row.fn.coalesce("chat_orders.chosen", row.lit(0)), "<=", chosen));
    })
    .returning("id")
    .executeTakeFirst();
  if (!queued && title !== undefined) return;
  const copies = new Copies(hub, { machine: machine_id, workspace: workspace_id });
  await (title === undefined ? copies.delete(session) : copies.rename(session, titleOf(title)));
  hub.bus.publish("orders", machine_id, null);
}

/** Passes a machine its waiting renames and deletions. Each is kept until it is answered, and a repeat is harmless. */
export async function deliverChanges(
  { db }: HubContext,
  machine: string,
  peer: Peer,
  mirror: Mirror,
): Promise<void> {
  const waiting = await findRows(db, "chat_orders", { machine_id: machine });
  for (const { chat_id: session, id, title, caller, chosen } of waiting) {
    // With its age, the machine can tell whether the chat was renamed there since, whatever the two clocks say.
    const age = chosen === null ? undefined : Math.max(0, Date.now() - chosen);
    const [method, params] =
      title === null ? ["session.delete", { session }] : ["session.rename", { session, id, title, age }];
    const outcome = await peer.forward(method, params, CallerIdentity.parse(JSON.parse(caller))).then(
      () => "taken",
      (error) => (isKind(error, "not_found", "invalid", "conflict") ? "refused" : "waits"),
    );
    if (outcome === "waits") continue;
    await deleteRows(db, "chat_orders", { chat_id: session, id });
    if (outcome === "taken" && title !== null) mirror.renamed(session);
  }
}
