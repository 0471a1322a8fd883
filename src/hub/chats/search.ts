import { setImmediate } from "node:timers/promises";
import { sql } from "kysely";
import { knownEvents, PAGE_CANDIDATES, pageEnd } from "../../protocol/events.ts";
import type { Match } from "../../protocol/records.ts";
import { findRow, insertBatches, updateRows } from "../store/rows.ts";
import type { Db, Tables } from "../store/tables.ts";
import { exclusively, unsynced } from "../store/transactions.ts";
import { lookUp } from "../store/word-index.ts";
import { passagesOf, snippetOf, type Term, termsOf } from "./words.ts";

/* SQLite works on the hub's only thread, where a long query would hold up every socket. So all of this goes in small steps. */

export const INDEXING_MS = 60_000;
const CHATS_PER_STEP = 100;
/** A term that is in this many passages is common: reading the newest chats finds it sooner than the index would. */
const COMMON = 5_000;

type Candidate = Pick<Tables["chats"], "id" | "title" | "head" | "indexed">;

/** What a person or the agent said in a stored event. */
function saidIn(body: string): string {
  const [event] = knownEvents([JSON.parse(body)]);
  switch (event?.type) {
    case "message":
    case "text":
      return event.text;
    case "card":
      return event.kind === "plan" ? event.plan : event.kind === "question" ? event.question : "";
    case "card_end":
      return event.note ?? "";
    case "tool_end":
      return event.answer ?? "";
    default:
      return "";
  }
}

/** Indexes what has been said since the last time, which after an upgrade is everything. */
export async function indexChats(db: Db, stopping: AbortSignal): Promise<void> {
  const behind = db.selectFrom("chats").select("id").whereRef("indexed", "<", "head").orderBy("id");
  for (let after: string | undefined = ""; after !== undefined && !stopping.aborted; ) {
    const chats: { id: string }[] = await behind.where("id", ">", after).limit(CHATS_PER_STEP).execute();
    for (const { id } of chats) await indexChat(db, id, stopping);
    after = chats.at(-1)?.id;
  }
}

async function indexChat(database: Db, id: string, stopping?: AbortSignal): Promise<void> {
  for (let more = true; more && !stopping?.aborted; await setImmediate())
    more = await unsynced(database, (db) => exclusively(db, `chat ${id}`, (db) => indexPage(db, id)));
}

/** Indexes a chat's next page of events. True: there are more. */
async function indexPage(db: Db, chat_id: string): Promise<boolean> {
  const chat = await findRow(db, "chats", { id: chat_id });
  if (!chat || chat.indexed >= chat.head) return false;
  const later = db
    .selectFrom("chat_events")
    .where("chat_id", "=", chat_id)
    .where("seq", ">", chat.indexed)
    .orderBy("seq");
  const sizes = await later.select(["seq", "bytes"]).limit(PAGE_CANDIDATES).execute();
  const { through, more } = pageEnd(sizes, chat.head);
  const events = await later.select(["seq", "body"]).where("seq", "<=", through).execute();
  const rows = events.flatMap(({ seq, body }) =>
    passagesOf(saidIn(body)).map((words, part) => ({ chat_id, seq, part, words })),
  );
  for (const batch of insertBatches(rows)) await db.insertInto("chat_words").values(batch).execute();
  await updateRows(db, "chats", { id: chat_id }, { indexed: through });
  return more;
}

/**
 * The first `limit` of these chats that have every term of the query, each in the title or in something said.
 * The index rules chats out, and the stored words decide about the rest.
 */
export async function searchChats(db: Db, chats: Candidate[], query: string, limit = Infinity) {
  const found = new Map<string, Match | undefined>();
  const terms = termsOf(query);
  if (terms.length === 0) return found;
  const possible = new Map<Term, Set<string> | undefined>();
  for (const term of terms) possible.set(term, await chatsWith(db, term));

  for (const [position, chat] of chats.entries()) {
    if (found.size >= limit) break;
    if (position % CHATS_PER_STEP === 0) await setImmediate();
    // The index has not been asked about what is only indexed now.
    const behind = chat.indexed < chat.head;
    if (behind) await indexChat(db, chat.id);
    const [title = ""] = passagesOf(chat.title);
    const missing = terms.filter(({ text }) => !title.includes(text));
    if (!behind && missing.some((term) => possible.get(term)?.has(chat.id) === false)) continue;
    if (await saysAll(db, chat.id, missing)) found.set(chat.id, await bestMatch(db, chat.id, terms));
    await setImmediate();
  }
  return found;
}

/** The chats that may have a term. Undefined: any may. */
async function chatsWith(db: Db, { whole, start }: Term): Promise<Set<string> | undefined> {
  if (whole.length === 0 && !start) return undefined;
  await setImmediate();
  const chats = await lookUp(db, whole, start, COMMON);
  return chats.length < COMMON ? new Set(chats) : undefined;
}

function holds({ text }: Term) {
  return sql<boolean>`words like ${`%${text}%`}`;
}

async function saysAll(db: Db, chat: string, terms: Term[]): Promise<boolean> {
  const passages = db.selectFrom("chat_words").select("seq").where("chat_id", "=", chat).limit(1);
  for (const term of terms) if (!(await passages.where(holds(term)).executeTakeFirst())) return false;
  return true;
}

/** The latest of the things said that have the most terms. Undefined: only the title has any. */
async function bestMatch(db: Db, chat_id: string, terms: Term[]): Promise<Match | undefined> {
  const points = terms.map((term) => sql`case when ${holds(term)} then 1 else 0 end`);
  const best = await db
    .selectFrom("chat_words")
    .select(["seq", sql<number>`${sql.join(points, sql` + `)}`.as("score")])
    .where("chat_id", "=", chat_id)
    .orderBy("score", "desc")
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  const event = best?.score ? await findRow(db, "chat_events", { chat_id, seq: best.seq }) : undefined;
  return event && { seq: event.seq, ...snippetOf(saidIn(event.body), terms) };
}
