import { FarhandError } from "../../base/errors.ts";
import { Scrubber } from "../../platform/scrubber.ts";
import { type Database, isDiskFull, openDatabase, transaction } from "../../platform/sqlite.ts";
import type { Earlier, EventOf, LoggedEvent, NewEvent, Page, SessionEvent } from "../../protocol/events.ts";
import { PAGE_CANDIDATES, pageEnd } from "../../protocol/events.ts";
import { migrate } from "./migrations.ts";
import { Reserve } from "./reserve.ts";
import { afterEvent, type SessionRow } from "./summary.ts";

const RECENT_TURNS = 30;

/** Names a command, so that it is carried out once. `subject` says what it was about. */
export interface Receipt {
  caller: string;
  id: string;
  subject: string;
}

export interface AppendOptions {
  /** Stored in the same transaction as the events. */
  receipt?: Receipt;
  /** How many numbers to leave unused before the first event. */
  skip?: number;
}

export interface Appended {
  row: SessionRow;
  after: number;
  events: LoggedEvent[];
}

/** Every session's log, in one SQLite file. */
export class SessionStore {
  private readonly database: Database;
  private readonly statements = new Map<string, ReturnType<Database["prepare"]>>();
  private readonly scrubber: Scrubber;
  private syncing = true;
  /** As the last append left it. Reading it again takes as long as storing a delta. */
  private latest?: SessionRow;
  readonly reserve: Reserve;

  constructor(path: string) {
    this.reserve = new Reserve(`${path}-reserve`);
    // Even opening the file takes some room.
    this.reserve.review();
    this.database = openDatabase(path);
    this.scrubber = new Scrubber(this.database);
    // Earlier versions left what they deleted in the file.
    if (migrate(this.database, path).upgraded) this.scrubber.schedule();
    this.scrubber.finish();
  }

  close(): void {
    this.scrubber.finish();
    this.database.close();
  }

  /** Finds deleted sessions too. */
  find(id: string): SessionRow | undefined {
    return this.sql("SELECT * FROM sessions WHERE id = ?").get(id);
  }

  list(): SessionRow[] {
    return this.sql("SELECT * FROM sessions WHERE NOT deleted AND kind != 'exec' ORDER BY rowid DESC").all();
  }

  /** Whether its author has started afresh since this direct chat. */
  hasSuccessor({ id, author }: SessionRow): boolean {
    const later = "rowid > (SELECT rowid FROM sessions WHERE id = ?)";
    return !!this.sql(
      `SELECT 1 FROM sessions WHERE kind = 'direct' AND NOT deleted AND author = ? AND ${later}`,
    ).get(author, id);
  }

  /** How many sessions `list` would give. */
  count(): number {
    return this.sql("SELECT chats FROM tally").get().chats;
  }

  /** The sessions in which nothing has happened since then, and nothing waits to. */
  idleSince(which: "chats" | "commands", time: number): SessionRow[] {
    const idle = "NOT deleted AND turn_seq IS NULL AND queued = 0 AND updated < ?";
    const kind = which === "commands" ? "kind = 'exec'" : "kind != 'exec'";
    return this.sql(`SELECT * FROM sessions WHERE ${kind} AND ${idle}`).all(time);
  }

  /** The sessions that have an open turn or a queued message. */
  unfinished(): SessionRow[] {
    return this.sql(
      "SELECT * FROM sessions WHERE NOT deleted AND (turn_seq IS NOT NULL OR queued > 0)",
    ).all();
  }

  /** Those that a hub may have: its workspace's own, and terminal sessions. */
  mirrorable(workspace: string, afterId: string): SessionRow[] {
    const query =
      "SELECT * FROM sessions WHERE id > ? AND (workspace = ? OR workspace IS NULL) AND kind != 'exec' ORDER BY id LIMIT 1000";
    return this.sql(query).all(afterId, workspace);
  }

  create(
    id: string,
    {
      workspace,
      via,
      enrolment = null,
    }: Pick<SessionRow, "workspace" | "via"> & { enrolment?: string | null },
    first: Omit<EventOf<"session">, "seq" | "at">,
  ): Appended {
    // Nobody is told of a command's session until its message has been synced too.
    return this.write({ sync: first.kind !== "exec" }, () => {
      this.sql(
        `INSERT INTO sessions (id, workspace, via, enrolment, author, kind, directory, mode, created, updated)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      ).run(
        id,
        workspace,
        via,
        enrolment,
        first.author.id,
        first.kind,
        first.directory,
        first.mode,
        Date.now(),
        Date.now(),
      );
      return this.insert(id, [first], {});
    });
  }

  /**
   * Deltas survive the death of the process. Everything else survives a power cut too, since a mirror may hold it.
   * A command's session has no mirror, and past its acknowledgements a power cut only makes its outcome unknown.
   */
  append(id: string, events: NewEvent[], options: AppendOptions = {}): Appended {
    const streamed = events.every(({ type }) => type === "delta");
    const row = streamed && this.latest?.id === id ? this.latest : this.find(id);
    const sync = row?.kind === "exec" ? !!options.receipt : !streamed;
    const appended = this.write({ sync }, () => this.insert(id, events, options, row));
    this.latest = appended.row;
    return appended;
  }

  setEnrolment(id: string, enrolment: string | null): void {
    this.latest = undefined;
    this.write({ sync: true }, () =>
      this.sql("UPDATE sessions SET enrolment = ? WHERE id = ?").run(enrolment, id),
    );
  }

  delete(id: string): void {
    this.latest = undefined;
    this.write({ sync: true }, () => {
      this.sql("DELETE FROM events WHERE session = ?").run(id);
      this.sql("UPDATE sessions SET deleted = 1, title = '', directory = '' WHERE id = ?").run(id);
      if (this.find(id)?.kind !== "exec") this.scrubber.schedule();
    });
  }

  /** The `seq` of a command's first effect, if it has been carried out. */
  recall({ caller, id, subject }: Receipt): number | undefined {
    const known = this.sql("SELECT subject, seq FROM receipts WHERE caller = ? AND id = ?").get(caller, id);
    if (known && known.subject !== subject) {
      throw new FarhandError("conflict", `The id "${id}" was already used for another command.`);
    }
    return known?.seq;
  }

  forgetReceiptsBefore(time: number): void {
    this.write({ sync: false }, () => this.sql("DELETE FROM receipts WHERE at < ?").run(time));
  }

  /** The next events as they may be sent: bounded in size, and without their machine-only parts. */
  page({ id, head }: SessionRow, after: number): Page {
    const sizes = this.sql(
      "SELECT seq, octet_length(body) AS bytes FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT ?",
    ).all(id, after, PAGE_CANDIDATES);
    const { through, more } = pageEnd(sizes, head);
    const events = this.sql("SELECT body FROM events WHERE session = ? AND seq > ? AND seq <= ? ORDER BY seq")
      .all(id, after, through)
      .map(({ body }) => JSON.parse(body));
    return { session: id, after, through, events, more };
  }

  /** The first page of the latest turns, with what a window must know of those before. */
  recentPage(row: SessionRow): Page & { earlier?: Earlier } {
    const start = this.sql(
      "SELECT seq, usage_before FROM events WHERE session = ? AND landmark = 'idle' ORDER BY seq DESC LIMIT 1 OFFSET ?",
    );
    // With no turn before it, nothing would be saved.
    if (!start.get(row.id, RECENT_TURNS)) return this.page(row, 0);
    const { seq, usage_before } = start.get(row.id, RECENT_TURNS - 1);
    const { body } = this.sql("SELECT body FROM events WHERE session = ? AND seq = 1").get(row.id);
    const { title, mode, model, effort } = row;
    const earlier = {
      session: JSON.parse(body),
      title,
      mode,
      model,
      effort,
      usage: JSON.parse(usage_before),
    };
    return { ...this.page(row, seq - 1), earlier };
  }

  /** Whole events, from a `seq` on. */
  read(id: string, from = 0): LoggedEvent[] {
    return this.sql("SELECT body, machine_only FROM events WHERE session = ? AND seq >= ? ORDER BY seq")
      .all(id, from)
      .map(toEvent);
  }

  /** The events after what the latest summary covers, and the few before that it carries. */
  readSinceSummary(id: string): LoggedEvent[] {
    const latest = this.sql(
      "SELECT body ->> 'through' AS through, machine_only ->> 'carried' AS carried FROM events WHERE session = ? AND landmark = 'summary' ORDER BY seq DESC LIMIT 1",
    ).get(id);
    if (!latest?.carried) return this.read(id);
    const carried = this.sql(
      "SELECT body, machine_only FROM events WHERE session = ? AND seq IN (SELECT value FROM json_each(?)) ORDER BY seq",
    ).all(id, latest.carried);
    return [...carried.map(toEvent), ...this.read(id, latest.through + 1)];
  }

  timeOf(id: string, seq: number): number | undefined {
    return this.sql("SELECT body ->> 'at' AS at FROM events WHERE session = ? AND seq = ?").get(id, seq)?.at;
  }

  private insert(
    id: string,
    newEvents: NewEvent[],
    { receipt, skip = 0 }: AppendOptions,
    row = this.find(id),
  ): Appended {
    if (!row || row.deleted) throw new FarhandError("not_found", `The session ${id} was deleted.`);
    const after = row.head;
    const first = after + skip + 1;
    const at = Date.now();
    const events: LoggedEvent[] = [];
    for (const { machineOnly, ...fields } of newEvents) {
      const event: SessionEvent = { seq: first + events.length, at, ...fields };
      const landmark = landmarkOf(event, row);
      this.sql(
        "INSERT INTO events (session, seq, delta_of, landmark, usage_before, machine_only, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
      ).run(
        id,
        event.seq,
        event.type === "delta" ? event.item : null,
        landmark,
        landmark && row.usage,
        machineOnly ? JSON.stringify(machineOnly) : null,
        JSON.stringify(event),
      );
      const finished = itemFinishedBy(event);
      if (finished) this.sql("DELETE FROM events WHERE session = ? AND delta_of = ?").run(id, finished);
      events.push(machineOnly ? { ...event, machineOnly } : event);
      row = afterEvent(row, event);
    }
    this.sql(
      "UPDATE sessions SET title = ?, mode = ?, model = ?, effort = ?, head = ?, turn_seq = ?, queued = ?, usage = ?, updated = ? WHERE id = ?",
    ).run(
      row.title,
      row.mode,
      row.model,
      row.effort,
      row.head,
      row.turn_seq,
      row.queued,
      row.usage,
      row.updated,
      id,
    );
    if (receipt) {
      const values = [receipt.caller, receipt.id, receipt.subject, first, at];
      this.sql("INSERT INTO receipts (caller, id, subject, seq, at) VALUES (?, ?, ?, ?, ?)").run(...values);
    }
    return { row, after, events };
  }

  private write<T>({ sync }: { sync: boolean }, work: () => T): T {
    if (sync !== this.syncing) this.database.exec(`PRAGMA synchronous = ${sync ? "FULL" : "NORMAL"}`);
    this.syncing = sync;
    for (let attempt = 1; ; attempt++) {
      try {
        return transaction(this.database, work);
      } catch (error) {
        // SQLite has other words for a quota, and for its shared memory failing to grow.
        if (error instanceof FarhandError || (!isDiskFull(error) && this.reserve.review())) throw error;
        this.reserve.spend();
        if (attempt === 2) throw this.reserve.fullError;
      }
    }
  }

  private sql(text: string) {
    const statement = this.statements.get(text) ?? this.database.prepare(text);
    this.statements.set(text, statement);
    return statement;
  }
}

function toEvent({ body, machine_only }: { body: string; machine_only: string | null }): LoggedEvent {
  const event = JSON.parse(body);
  return machine_only ? { ...event, machineOnly: JSON.parse(machine_only) } : event;
}

/** A place from which a log can be read without what came before. `row` is as it was before the event. */
function landmarkOf({ type }: SessionEvent, row: SessionRow): "summary" | "idle" | null {
  if (type === "compacted") return "summary";
  return type === "message" && row.turn_seq === null && row.queued === 0 ? "idle" : null;
}

function itemFinishedBy(event: SessionEvent): string | undefined {
  if (event.type === "tool_end") return event.id;
  return event.type === "text" || event.type === "thinking" || event.type === "reset"
    ? event.item
    : undefined;
}
