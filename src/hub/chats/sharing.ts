import { FarhandError } from "../../base/errors.ts";
import type { Method, Params } from "../../protocol/methods.ts";
import { type Acting, recordChange } from "../audit.ts";
import { endLeases } from "../auth/leases.ts";
import { requirePermission } from "../auth/switches.ts";
import type { Member } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { announceMachine } from "../machines/registry.ts";
import { exclusively } from "../store/locks.ts";
import type { Db } from "../store/tables.ts";
import { findLeftChat, findSharedChat, notTheirs, requireOwnChat } from "./chats.ts";

const FOR_A_DRIVER: Method[] = [
  "machine.describe",
  "files.search",
  "commands.list",
  "upload.put",
  "session.send",
  "session.cancel",
  "session.configure",
  "card.answer",
];

/** The hub keeps this, and not the machine, so that a chat can be made private while its machine is offline. */
export async function shareChat(
  hub: HubContext & Acting,
  member: Member,
  { session, access }: Params<"chats.share">,
): Promise<void> {
  const { machine_id, workspace_id } = await exclusively(hub.db, `chat ${session}`, async (db) => {
    const left = access === null && (await findLeftChat(db, member, session));
    const chat = left || (await requireOwnChat(db, member, session));
    // What was sent under one share must not run under a later one.
    if (access !== "drive" || chat.access !== "drive") await endLeases({ ...hub, db }, { chat_id: session });
    await db
      .updateTable("chats")
      .set({ access, shared_by: access && member.user.name })
      .where("id", "=", session)
      .execute();
    return chat;
  });
  await recordChange(hub, "chat.share", session, { access });
  if (!access) hub.bus.publish("narrowed", session, null);
  // Windows list their chats and subscribe again, and so learn what they may now do.
  announceMachine(hub, workspace_id, machine_id);
}

/** Whether this call comes from someone who has the chat only as a guest. Throws if the share doesn't cover it. */
export async function admitGuest(db: Db, member: Member, session: string, method: Method): Promise<boolean> {
  const chat = await findSharedChat(db, member, session);
  if (!chat) return false;
  if (method === "session.subscribe") return true;
  if (!FOR_A_DRIVER.includes(method)) throw notTheirs(chat);
  await requirePermission(db, member, "run");
  if (chat.access === "drive") return true;
  // They may be the machine's approver, which is for the machine to say.
  if (method === "card.answer") return false;
  throw new FarhandError("denied", `${chat.shared_by} has shared this chat to watch, not to drive.`);
}
