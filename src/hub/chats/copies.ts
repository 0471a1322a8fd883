import { knownEvents, type SessionEvent, type Span, WireEvent } from "../../protocol/events.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { HubContext } from "../context.ts";
import type { Db, Tables } from "../store/tables.ts";

type Chat = Tables["chats"];

/** SQLite takes a limited number of parameters in one statement. */
const ROWS_PER_INSERT = 500;

export interface Source {
  machine: string;
  workspace: string;
}

/** Writes the hub's copies of one machine's sessions. */
export class Copies {
  constructor(
    private readonly hub: HubContext,
    private readonly source: Source,
  ) {}

  find(session: string, db: Db = this.hub.db): Promise<Chat | undefined> {
    return db.selectFrom("chats").selectAll().where("id", "=", session).executeTakeFirst();
  }

  /** How far each copy goes, for those that are still followed. */
  async heads(): Promise<Map<string, number>> {
    const rows = await this.hub.db
      .selectFrom("chats")
      .select(["id", "head"])
      .where("machine_id", "=", this.source.machine)
      .where("workspace_id", "=", this.source.workspace)
      .where("deleted", "=", 0)
      .where("diverged", "=", 0)
      .execute();
    return new Map(rows.map(({ id, head }) => [id, head]));
  }

  async lastEvent(session: string): Promise<{ seq: number; at: number } | undefined> {
    const query = this.hub.db.selectFrom("chat_events").select("body").where("chat_id", "=", session);
    const row = await query.orderBy("seq", "desc").limit(1).executeTakeFirst();
    if (!row) return undefined;
    const { seq, at } = WireEvent.parse(JSON.parse(row.body));
    return { seq, at };
  }

  /** Stores a span that has no deltas. False if events before it are missing. */
  async extend(span: Span): Promise<boolean> {
    const outcome = await this.hub.db.transaction().execute(async (db) => {
      const before = await this.find(span.session, db);
      if (before && (before.deleted || before.diverged || span.through <= before.head)) return { before };
      const head = before?.head ?? 0;
      const events = span.events.filter(({ seq }) => seq > head && seq <= span.through);
      const known = knownEvents(events);
      const start = before ?? this.newChat(span.session, known[0]);
      if (!start || span.after > head) return undefined;

      const after = { ...known.reduce(afterEvent, start), head: span.through, updated: Date.now() };
      if (before) await db.updateTable("chats").set(changeable(after)).where("id", "=", after.id).execute();
      else await db.insertInto("chats").values(after).execute();
      for (let from = 0; from < events.length; from += ROWS_PER_INSERT) {
        const rows = events.slice(from, from + ROWS_PER_INSERT).map((event) => toRow(span.session, event));
        await db.insertInto("chat_events").values(rows).execute();
      }
      return { before, after };
    });
    const { before, after } = outcome ?? {};
    if (after && (after.title !== before?.title || after.running !== before.running)) this.announce(after);
    return outcome !== undefined;
  }

  /** The row stays, so that the chat never comes back. */
  async delete(session: string): Promise<void> {
    await this.hub.db.transaction().execute(async (db) => {
      await db.deleteFrom("chat_events").where("chat_id", "=", session).execute();
      await db
        .updateTable("chats")
        .set({ deleted: 1, title: "", directory: "" })
        .where("id", "=", session)
        .execute();
    });
    this.announce(await this.find(session));
  }

  async markDiverged(session: string): Promise<void> {
    await this.hub.db
      .updateTable("chats")
      .set({ diverged: 1, running: 0 })
      .where("id", "=", session)
      .execute();
    this.hub.log.warn(
      `The machine lacks part of ${session}. Was its disk restored? The hub's copy is kept as it is.`,
    );
    this.announce(await this.find(session));
  }

  private newChat(id: string, first: SessionEvent | undefined): Chat | undefined {
    if (first?.type !== "session") return undefined;
    const { machine: machine_id, workspace: workspace_id } = this.source;
    const { kind, directory, author } = first;
    const blank = { title: "", head: 0, running: 0, diverged: 0, deleted: 0, updated: 0 } as const;
    return {
      id,
      machine_id,
      workspace_id,
      author_id: author.id,
      kind,
      directory,
      created: Date.now(),
      ...blank,
    };
  }

  private announce(chat: Chat | undefined): void {
    if (chat)
      this.hub.bus.publish("user", chat.author_id, { name: "chats.changed", params: { session: chat.id } });
  }
}

function afterEvent(chat: Chat, event: SessionEvent): Chat {
  if (event.type === "message") return { ...chat, title: chat.title || titleOf(event.text) };
  if (event.type === "turn") return { ...chat, running: 1 };
  return event.type === "done" ? { ...chat, running: 0 } : chat;
}

function changeable({ title, head, running, updated }: Chat) {
  return { title, head, running, updated };
}

function toRow(chat_id: string, event: WireEvent): Tables["chat_events"] {
  const body = JSON.stringify(event);
  return { chat_id, seq: event.seq, bytes: Buffer.byteLength(body), body };
}
