import type { Params } from "../../protocol/api.ts";
import { FarhandError } from "../../protocol/errors.ts";
import type { Page } from "../../protocol/events.ts";
import { PAGE_CANDIDATES, pageEnd } from "../../protocol/paging.ts";
import type { SessionSummary } from "../../protocol/records.ts";
import type { Member } from "../auth/users.ts";
import type { Db } from "../store/tables.ts";

const MAX_LISTED = 1_000;

/** A chat is private to its author. */
function chatsOf(db: Db, { user, workspace }: Member) {
  return db
    .selectFrom("chats")
    .selectAll()
    .where("author_id", "=", user.id)
    .where("workspace_id", "=", workspace.id)
    .where("deleted", "=", 0);
}

export async function listChats(
  db: Db,
  member: Member,
  filter: Params<"chats.list">,
): Promise<SessionSummary[]> {
  let query = chatsOf(db, member).orderBy("created", "desc").orderBy("id").limit(MAX_LISTED);
  if (filter.machine) query = query.where("machine_id", "=", filter.machine);
  if (filter.kind) query = query.where("kind", "=", filter.kind);
  return (await query.execute()).map(({ id, kind, title, directory, ...row }) => ({
    id,
    machine: row.machine_id,
    kind,
    title,
    directory,
    running: row.running === 1,
    created: new Date(row.created).toISOString(),
    updated: new Date(row.updated).toISOString(),
    ...(row.diverged === 1 && { diverged: true }),
  }));
}

export async function readChat(
  db: Db,
  member: Member,
  { session, after }: Params<"chats.read">,
): Promise<Page> {
  const chat = await chatsOf(db, member).where("id", "=", session).executeTakeFirst();
  if (!chat) throw new FarhandError("not_found", `The hub has no session ${session} of yours.`);
  const later = db
    .selectFrom("chat_events")
    .where("chat_id", "=", session)
    .where("seq", ">", after)
    .orderBy("seq");
  const sizes = await later.select(["seq", "bytes"]).limit(PAGE_CANDIDATES).execute();
  const { through, more } = pageEnd(sizes, chat.head);
  const rows = await later.select("body").where("seq", "<=", through).execute();
  return { session, after, through, more, events: rows.map(({ body }) => JSON.parse(body)) };
}
