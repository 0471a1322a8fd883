import { FarhandError } from "../../base/errors.ts";
import { LOCAL_PERSON, machineOf } from "../../base/ids.ts";
import { knownEvents, type SessionEvent, type Span, WireEvent } from "../../protocol/events.ts";
import { isFollowUp, titleAfter } from "../../protocol/messages.ts";
import type { Audience } from "../../protocol/records.ts";
import type { HubContext } from "../context/context.ts";
import { announceMachine } from "../machines/registry.ts";
import { deleteRows, findRow, findRows, insertBatches, updateRows } from "../store/rows.ts";
import { newRevision } from "../store/stamps.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import { exclusively, unsynced } from "../store/transactions.ts";
import { readersOf } from "./chats.ts";
import { notify } from "./push.ts";

type Chat = Tables["chats"];

/** The machine that copies come from, and the workspace that it is in. */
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
    return findRow(db, "chats", { id: session });
  }

  /** The copies that are not deleted, by id. Those of a machine that this one replaced are left out. */
  async all(): Promise<Map<string, Chat>> {
    const rows = await findRows(this.hub.db, "chats", {
      machine_id: this.source.machine,
      workspace_id: this.source.workspace,
      deleted: 0,
    });
    const own = rows.filter(({ id }) => machineOf(id) === this.source.machine);
    return new Map(own.map((chat) => [chat.id, chat]));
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
    if (span.events.some(({ seq }, index) => seq <= (span.events[index - 1]?.seq ?? 0)))
      throw new FarhandError("invalid", `The events of ${span.session} are out of order.`);
    const outcome = await unsynced(this.hub.db, (database) =>
      exclusively(database, `chat ${span.session}`, (db) => this.append(db, span)),
    );
    if (!outcome?.after) return outcome !== undefined;
    const { before, after } = outcome;
    const turnEnded = before && after.finished !== before.finished;
    const looksSame =
      after.title === before?.title && after.running === before.running && after.fan_out === before.fan_out;
    // No list shows a fan-out's chats, and there may be thousands at once.
    if (!after.fan_out && (turnEnded || !looksSame)) await this.announce(after);
    if (turnEnded && !after.running) this.pushFinished(after);
    return true;
  }

  async delete(session: string): Promise<void> {
    await eraseCopy(this.hub.db, session);
    await this.announce(await this.find(session));
  }

  async rename(session: string, title: string): Promise<void> {
    await exclusively(this.hub.db, `chat ${session}`, (db) =>
      updateRows(db, "chats", { id: session, deleted: 0 }, { title, revision: newRevision() }),
    );
    await this.announce(await this.find(session));
  }

  /** Puts back the log's own title, unless a rename still waits. One that the machine had applied before adds no event. */
  async settleTitle(session: string): Promise<void> {
    const { db } = this.hub;
    if (await findRow(db, "chat_orders", { chat_id: session })) return;
    const rows = await db
      .selectFrom("chat_events")
      .select("body")
      .where("chat_id", "=", session)
      .where("body", "like", '%"type":"title"%')
      .orderBy("seq")
      .execute();
    const events = knownEvents(rows.map(({ body }) => WireEvent.parse(JSON.parse(body))));
    const latest = events.findLast((event) => event.type === "title");
    if (latest) await this.rename(session, latest.title);
  }

  /** Sets who may see a terminal session. With no audience its copy is removed whole, and may be made again. */
  async setAudience(before: Chat | undefined, audience: Audience | undefined): Promise<void> {
    const change = { for_approvers: flag(audience?.approvers), sharer_id: audience?.sharer ?? null };
    if (before?.author_id !== LOCAL_PERSON || before.deleted) return;
    if (audience && before.for_approvers === change.for_approvers && before.sharer_id === change.sharer_id)
      return;
    const unshared = before.sharer_id !== null && before.sharer_id !== change.sharer_id;
    // Whoever opened it to the workspace may no longer be able to close it.
    const closed = unshared && { access: null, shared_by: null };
    await exclusively(this.hub.db, `chat ${before.id}`, async (db) => {
      if (audience) await updateRows(db, "chats", { id: before.id }, { ...change, ...closed });
      else await deleteRows(db, "chats", { id: before.id, deleted: 0 });
    });
    if (unshared || !audience || before.for_approvers > change.for_approvers)
      this.hub.bus.publish("narrowed", before.id, null);
    await this.announce(before, { ...before, ...change });
    // Clients that follow it ask the machine again, and learn whether they still may.
    announceMachine(this.hub, this.source.workspace, this.source.machine);
  }

  async markDiverged(session: string): Promise<void> {
    await updateRows(this.hub.db, "chats", { id: session }, { diverged: 1, running: 0 });
    this.hub.log.warn(
      `The machine lacks part of ${session}. Was its disk restored? The hub's copy is kept as it is.`,
    );
    await this.announce(await this.find(session));
  }

  /** Gives the chat before and, if it changed, after. Undefined: there is a gap. */
  private async append(db: Db, span: Span): Promise<{ before?: Chat; after?: Chat } | undefined> {
    const before = await this.find(span.session, db);
    if (before && (before.deleted || before.diverged || span.through <= heldThrough(before)))
      return { before };
    const head = heldThrough(before);
    const events = span.events.filter(({ seq }) => seq > head && seq <= span.through);
    const known = knownEvents(events);
    const start = before ?? this.newChat(span.session, known[0]);
    if (!start || span.after > head) return undefined;

    const after = {
      ...known.reduce(afterEvent, start),
      head: span.through,
      // An expired copy starts again, and its words went with its events.
      indexed: Math.min(start.indexed, head),
      expired: flag(false),
      updated: Date.now(),
    };
    if (before) await updateRows(db, "chats", { id: after.id }, changeable(after));
    else await db.insertInto("chats").values(after).execute();
    for (const batch of insertBatches(events)) {
      const rows = batch.map((event) => toRow(span.session, event));
      await db.insertInto("chat_events").values(rows).execute();
    }
    return { before, after };
  }

  /** Pushes the end of a turn to its author, unless they are at a command line or the machine's terminal. */
  private pushFinished({ id, kind, author_id, workspace_id, title }: Chat): void {
    if (kind === "ask" || author_id === LOCAL_PERSON) return;
    notify(
      this.hub,
      { user: author_id, workspace: workspace_id },
      { title: "The agent has finished", body: title, page: `chats/${id}`, tag: id },
    );
  }

  private newChat(id: string, first: SessionEvent | undefined): Chat | undefined {
    if (first?.type !== "session") return undefined;
    return {
      id,
      machine_id: this.source.machine,
      workspace_id: this.source.workspace,
      author_id: first.author.id,
      for_approvers: 0,
      sharer_id: null,
      access: null,
      shared_by: null,
      kind: first.kind,
      title: "",
      directory: first.directory,
      head: 0,
      indexed: 0,
      running: 0,
      finished: 0,
      diverged: 0,
      deleted: 0,
      fan_out: flag(first.fan_out),
      revision: newRevision(),
      expired: 0,
      created: Date.now(),
      updated: 0,
    };
  }

  private async announce(...versions: (Chat | undefined)[]): Promise<void> {
    for (const chat of versions.filter((version) => version !== undefined)) {
      const notice = { name: "chats.changed", params: { session: chat.id } } as const;
      if (chat.access) this.hub.bus.publish("workspace", chat.workspace_id, notice);
      else
        for (const reader of new Set(await readersOf(this.hub.db, chat)))
          this.hub.bus.publish("user", reader, notice);
    }
  }
}

/** Deletes a chat's events and title. Its row stays, so that the chat is never copied again. */
export async function eraseCopy(database: Db, session: string): Promise<void> {
  await exclusively(database, `chat ${session}`, async (db) => {
    await deleteRows(db, "chat_events", { chat_id: session });
    await updateRows(db, "chats", { id: session }, { deleted: 1, title: "", directory: "" });
  });
}

/** The `seq` up to which the hub holds a chat's events. */
export function heldThrough(chat: Chat | undefined): number {
  return chat && !chat.expired ? chat.head : 0;
}

function afterEvent(chat: Chat, event: SessionEvent): Chat {
  const running = event.type === "turn" ? 1 : event.type === "done" ? 0 : chat.running;
  return {
    ...chat,
    running,
    finished: event.type === "done" ? Math.max(event.seq, chat.finished) : chat.finished,
    title: titleAfter(chat.title, event),
    fan_out: isFollowUp(chat.title, event) ? 0 : chat.fan_out,
  };
}

function changeable({ title, head, indexed, running, finished, fan_out, expired, updated }: Chat) {
  return { title, head, indexed, running, finished, fan_out, expired, updated };
}

function toRow(chat_id: string, event: WireEvent): Tables["chat_events"] {
  const body = JSON.stringify(event);
  return { chat_id, seq: event.seq, bytes: Buffer.byteLength(body), body };
}
