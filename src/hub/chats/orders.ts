import { isKind } from "../../base/errors.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Peer } from "../../protocol/peer.ts";
import { CallerIdentity } from "../../protocol/records.ts";
import { identityOf, type Member } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { requireOwnChat } from "./chats.ts";
import { Copies } from "./copies.ts";
import type { Mirror } from "./mirror.ts";

/** Renames a chat, or with no title deletes it: on the hub now, and on its machine when that is in reach. */
export async function placeOrder(
  hub: HubContext,
  member: Member,
  { session, id, title }: { session: string; id: string; title?: string },
) {
  const { db } = hub;
  const { machine_id, workspace_id } = await requireOwnChat(db, member, session, {
    deleted: title === undefined,
  });
  const order = { id, title: title ?? null, caller: JSON.stringify(identityOf(member)) };
  await db
    .insertInto("chat_orders")
    .values({ chat_id: session, machine_id, ...order })
    // The latest rename wins, but not over a deletion.
    .onConflict((conflict) =>
      conflict.column("chat_id").doUpdateSet(order).where("chat_orders.title", "is not", null),
    )
    .execute();
  const copies = new Copies(hub, { machine: machine_id, workspace: workspace_id });
  await (title === undefined ? copies.delete(session) : copies.rename(session, titleOf(title)));
  hub.bus.publish("orders", machine_id, null);
}

/** An order is forgotten only once its machine has answered, and the machine applies a repeat once. */
export async function deliverOrders(
  { db }: HubContext,
  machine: string,
  peer: Peer,
  mirror: Mirror,
): Promise<void> {
  const orders = await db.selectFrom("chat_orders").selectAll().where("machine_id", "=", machine).execute();
  for (const { chat_id: session, id, title, caller } of orders) {
    const [method, params] =
      title === null ? ["session.delete", { session }] : ["session.rename", { session, id, title }];
    const outcome = await peer.forward(method, params, CallerIdentity.parse(JSON.parse(caller))).then(
      () => "taken",
      (error) => (isKind(error, "not_found", "invalid", "conflict") ? "refused" : "waits"),
    );
    if (outcome === "waits") continue;
    await db.deleteFrom("chat_orders").where("chat_id", "=", session).where("id", "=", id).execute();
    if (outcome === "taken" && title !== null) mirror.renamed(session);
  }
}
