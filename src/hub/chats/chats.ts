import { expressionBuilder, sql } from "kysely";
import { FarhandError } from "../../base/errors.ts";
import { LOCAL_PERSON } from "../../base/ids.ts";
import { PAGE_CANDIDATES, type Page, pageEnd } from "../../protocol/events.ts";
import type { Params } from "../../protocol/methods.ts";
import type { SessionSummary } from "../../protocol/records.ts";
import type { Member } from "../auth/users.ts";
import { approversOf } from "../machines/registry.ts";
import { partOf, type StampedList } from "../store/stamps.ts";
import { type Db, isoTime, type Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { searchChats } from "./search.ts";

const IDS_PER_QUERY = 1_000;

/** Whether a chat is the person's own: they began it, or it is a terminal session and they are in its audience. */
function isOwn(db: Db, { user, workspaceAdmin }: Member) {
  const approved = db
    .selectFrom("machines")
    .select("id")
    .where((row) =>
      row.or([row("owner_id", "=", user.id), ...(workspaceAdmin ? [row("owner_id", "is", null)] : [])]),
    );
  const row = expressionBuilder<Tables, "chats">();
  return row.or([
    row("author_id", "=", user.id),
    row(row.fn.coalesce("sharer_id", row.val("")), "=", user.id),
    row.and([row("for_approvers", "=", 1), row("machine_id", "in", approved)]),
  ]);
}

/** Whether whoever shared a chat is disabled or out of the workspace, and so can't make it private again. */
function isAbandoned(db: Db, { workspace }: Member) {
  const present = db
    .selectFrom("members")
    .innerJoin("users", "users.id", "members.user_id")
    .select("users.name")
    .where("members.workspace_id", "=", workspace.id)
    .where("users.disabled", "=", 0);
  return expressionBuilder<Tables, "chats">()("shared_by", "not in", present);
}

/** A person's own chats, and those that others have shared with the workspace. */
function chatsOf(db: Db, member: Member) {
  const own = isOwn(db, member);
  return db
    .selectFrom("chats")
    .selectAll()
    .select(own.as("own"))
    .where("workspace_id", "=", member.workspace.id)
    .where((row) => row.or([own, row("access", "is not", null)]));
}

/** Those of these sessions that the hub has a copy of which the person may read. */
export async function visibleAmong(db: Db, member: Member, sessions: string[]): Promise<string[]> {
  if (sessions.length === 0) return [];
  return (await chatsOf(db, member).where("id", "in", sessions).execute()).map(({ id }) => id);
}

async function requireChat(db: Db, member: Member, session: string, { deleted = false } = {}) {
  const chat = await chatsOf(db, member).where("id", "=", session).executeTakeFirst();
  if (chat && (deleted || !chat.deleted)) return chat;
  throw new FarhandError("not_found", `The hub has no session ${session} of yours.`);
}

export async function requireOwnChat(db: Db, member: Member, session: string, { deleted = false } = {}) {
  const chat = await requireChat(db, member, session, { deleted });
  if (!chat.own) throw notTheirs(chat);
  return chat;
}

/** The chat, if the person sees it only because it was shared with the workspace. */
export async function findSharedChat(db: Db, member: Member, session: string) {
  const chat = await chatsOf(db, member)
    .where("id", "=", session)
    .where("access", "is not", null)
    .executeTakeFirst();
  return chat?.own ? undefined : chat;
}

/** The chat, if the person is an admin of its workspace and whoever shared it has gone. */
export async function findAbandonedChat(db: Db, member: Member, session: string) {
  if (!member.workspaceAdmin) return undefined;
  return chatsOf(db, member).where("id", "=", session).where(isAbandoned(db, member)).executeTakeFirst();
}

export function notTheirs({ shared_by }: Tables["chats"]): FarhandError {
  return new FarhandError("denied", `Only ${shared_by} can rename, share or delete this chat.`);
}

/** The ids of the people who can see a chat. */
export async function readersOf(db: Db, chat: Tables["chats"]): Promise<string[]> {
  const own = [chat.author_id, chat.sharer_id ?? []].flat();
  return chat.for_approvers ? [...own, ...(await approversOf(db, chat.machine_id))] : own;
}

export async function markSeen(
  db: Db,
  member: Member,
  { session, seq }: Params<"chats.seen">,
): Promise<void> {
  await requireChat(db, member, session);
  await db
    .insertInto("chats_seen")
    .values({ chat_id: session, user_id: member.user.id, seq })
    .onConflict((conflict) =>
      conflict.columns(["chat_id", "user_id"]).doUpdateSet({ seq }).where("chats_seen.seq", "<", seq),
    )
    .execute();
}

export async function listChats(
  db: Db,
  member: Member,
  filter: Params<"chats.list">,
): Promise<SessionSummary[]> {
  const { search, limit } = filter;
  const listing = listingOf(db, member, filter);
  // One question to a fleet makes a chat on each machine, and those would bury all else that a search finds.
  const query = (search ? listing.orderBy("fan_out") : listing).orderBy("created", "desc").orderBy("id");
  if (!search)
    return (await (limit ? query.limit(limit) : query).execute()).map((row) => summarise(member, row));

  const readable = await query.clearSelect().select(["id", "title", "head", "indexed"]).execute();
  const matches = await searchChats(db, readable, search, limit);
  const ids = [...matches.keys()];
  const found: SessionSummary[] = [];
  // The rows are read anew, since a chat may have been deleted or made private during the search.
  for (let from = 0; from < ids.length; from += IDS_PER_QUERY) {
    const rows = await query.where("id", "in", ids.slice(from, from + IDS_PER_QUERY)).execute();
    found.push(...rows.map((row) => ({ ...summarise(member, row), match: matches.get(row.id) })));
  }
  return found;
}

/** The chats that are listed by default. A stamp covers all that `summarise` reads. */
export function stampedChats(db: Db, member: Member): StampedList<SessionSummary> {
  const rows = db.selectFrom(listingOf(db, member, {}).as("listed"));
  // The flags are weighted by the chat, so that one set here and cleared there don't cancel out.
  const stamp =
    sql<number>`revision + head + coalesce(seen, 0) + (1 + created % 100000007) * (1 + 2 * diverged
    + case when access is null then 0 else 4 end
    + case when own then 8 else 0 end
    + case when sharer_gone then 16 else 0 end)`.as("stamp");
  return {
    stamps: rows.select(["id", stamp]),
    async read(keys) {
      const found = await rows.selectAll().select(stamp).where(partOf("id"), "in", keys).execute();
      return found.map((row) => ({ row: summarise(member, row), stamp: row.stamp }));
    },
  };
}

type Listed = Awaited<ReturnType<ReturnType<typeof listingOf>["execute"]>>[number];

function summarise(member: Member, { id, kind, title, directory, finished, ...row }: Listed): SessionSummary {
  // A chat that was never opened is unread only for its author, and not if they asked from a command line.
  const seen = row.seen ?? (row.author_id === member.user.id && kind !== "ask" ? 0 : finished);
  return {
    id,
    machine: row.machine_id,
    kind,
    title,
    directory,
    running: row.running === 1,
    created: isoTime(row.created),
    updated: isoTime(row.updated),
    ...(row.author_id === LOCAL_PERSON && { terminal: true }),
    ...(row.fan_out === 1 && { fan_out: true }),
    ...(finished > seen && { unread: true }),
    ...(row.access && { access: row.access }),
    ...(!row.own && { shared_by: row.shared_by ?? "" }),
    ...(row.sharer_gone ? { sharer_gone: true } : {}),
    ...(row.diverged === 1 && { diverged: true }),
  };
}

function listingOf(db: Db, member: Member, { machine, kind, search, id, all, after }: Params<"chats.list">) {
  let query = chatsOf(db, member)
    .select(({ selectFrom }) =>
      selectFrom("chats_seen")
        .select("seq")
        .whereRef("chat_id", "=", "chats.id")
        .where("user_id", "=", member.user.id)
        .as("seen"),
    )
    .select(isAbandoned(db, member).as("sharer_gone"))
    .where("deleted", "=", 0);
  if (!(all || id || search)) query = query.where("fan_out", "=", 0);
  if (machine) query = query.where("machine_id", "=", machine);
  if (kind) query = query.where("kind", "=", kind);
  if (id)
    query = /^[\da-f]+$/.test(id)
      ? query.where(sql<boolean>`id like ${`%!_${id}`} escape '!'`)
      : query.where("id", "=", id);
  return after ? query.where(comesAfter(after, member, Boolean(search))) : query;
}

/** Whether a chat is listed later than the one that a cursor names. */
function comesAfter(cursor: string, { workspace }: Member, fanOutsLast: boolean) {
  const [time = "", last = ""] = cursor.split(",");
  const created = Date.parse(time);
  const row = expressionBuilder<Tables, "chats">();
  const older = row.and([
    row("created", "<=", created),
    row.or([row("created", "<", created), row("id", ">", last)]),
  ]);
  if (!fanOutsLast) return older;
  // A deleted chat keeps its row. If even that has gone, chats may come twice, but none is left out.
  const group = sql<0 | 1>`coalesce(
    (select fan_out from chats as named where named.id = ${last} and named.workspace_id = ${workspace.id}), 0)`;
  return row.or([row("fan_out", ">", group), row.and([row("fan_out", "=", group), older])]);
}

export function readChat(database: Db, member: Member, { session, after }: Params<"chats.read">) {
  return exclusively(database, `chat ${session}`, async (db): Promise<Page> => {
    const chat = await requireChat(db, member, session);
    if (chat.expired)
      throw new FarhandError(
        "not_found",
        "The hub no longer keeps a copy of this chat. Its machine has to be online.",
      );
    const later = db
      .selectFrom("chat_events")
      .where("chat_id", "=", session)
      .where("seq", ">", after)
      .orderBy("seq");
    const sizes = await later.select(["seq", "bytes"]).limit(PAGE_CANDIDATES).execute();
    const { through, more } = pageEnd(sizes, chat.head);
    const rows = await later.select("body").where("seq", "<=", through).execute();
    return { session, after, through, more, events: rows.map(({ body }) => JSON.parse(body)) };
  });
}
