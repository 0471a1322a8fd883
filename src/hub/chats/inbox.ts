import { machineOf } from "../../base/ids.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Peer } from "../../protocol/peer.ts";
import { nameOf } from "../../protocol/records.ts";
import type { Member } from "../auth/users.ts";
import type { HubContext } from "../context/context.ts";
import { approversOf, requireMachine } from "../machines/registry.ts";
import { deleteRows, findRows } from "../store/rows.ts";
import type { Db } from "../store/tables.ts";
import type { Source } from "./copies.ts";
import { notifyOfInbox } from "./push.ts";

const NEEDS: Record<string, string> = {
  approval: "needs an approval",
  question: "has a question",
  plan: "proposes a plan",
  password: "needs a password",
  sudo: "needs a password for sudo",
};

export function listInbox(db: Db, { user, workspace }: Member): Promise<Result<"inbox.list">> {
  return db
    .selectFrom("waiting_cards")
    .innerJoin("machines", "machines.id", "waiting_cards.machine_id")
    .select(["session", "card"])
    .where("user_id", "=", user.id)
    .where("workspace_id", "=", workspace.id)
    .where("hub_id", "is not", null)
    .execute();
}

/** Updates the inbox from a machine's open cards. Rows outlast links and restarts, so each card is pushed once. */
export async function syncCards(hub: HubContext, { machine, workspace }: Source, peer: Peer): Promise<void> {
  const { db, bus } = hub;
  const open = (await peer.call("mirror.cards", {})).filter(({ session }) => machineOf(session) === machine);
  const stale = await findRows(db, "waiting_cards", { machine_id: machine });
  if (open.length + stale.length === 0) return;
  const name = nameOf(await requireMachine(db, workspace, machine));
  const approvers = await approversOf(db, machine);
  const members = await findRows(db, "members", { workspace_id: workspace });
  const changed = (user: string, session: string) =>
    bus.publish("user", user, { name: "chats.changed", params: { session } });

  for (const { session, card, kind, person, ...rest } of open) {
    const people = members.filter(
      ({ user_id }) => user_id === person || (rest.approvers && approvers.includes(user_id)),
    );
    for (const { user_id } of people) {
      const known = stale.findIndex((row) => row.card === card && row.user_id === user_id);
      if (known >= 0) {
        stale.splice(known, 1);
        continue;
      }
      const { numInsertedOrUpdatedRows } = await db
        .insertInto("waiting_cards")
        .values({ machine_id: machine, card, user_id, session })
        .onConflict((conflict) => conflict.doNothing())
        .executeTakeFirst();
      // The machine's last link, on another hub, may have got there first.
      if (!numInsertedOrUpdatedRows) continue;
      changed(user_id, session);
      const title = `${name} ${Object.hasOwn(NEEDS, kind) ? NEEDS[kind] : "is waiting"}`;
      notifyOfInbox(hub, { user: user_id, workspace }, title);
    }
  }
  for (const { card, user_id, session } of stale) {
    await deleteRows(db, "waiting_cards", { machine_id: machine, card, user_id });
    changed(user_id, session);
  }
}
