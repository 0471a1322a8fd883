import { type Database, openDatabase } from "../../platform/sqlite.ts";
import {
  type Earlier,
  type LoggedEvent,
  PAGE_CANDIDATES,
  type Page,
  pageEnd,
} from "../../protocol/events.ts";
import { requireCurrentVersion } from "./migrations.ts";
import { IS_CHAT, type SessionRow } from "./session-row.ts";

const RECENT_TURNS = 30;
const KINDS = {
  chats: IS_CHAT,
  commands: "kind = 'exec'",
  /** The chats of schedules and triggers, in which no person has written. */
  unattended: `fan_out AND EXISTS (SELECT 1 FROM events WHERE session = id AND seq = 2 AND machine_only ->> '$.terms.unattended')`,
};

/** The queries on the sessions' SQLite file. `SessionStore` adds the writes. */
export class SessionReader {
  private readonly statements = new Map<string, ReturnType<Database["prepare"]>>();

  protected constructor(protected readonly database: Database) {}

  /** Opens the file without migrating or scrubbing it, which is safe beside a running daemon. Throws `unsupported` for another version's. */
  static open(path: string): SessionReader {
    const database = openDatabase(path);
    try {
      database.exec("PRAGMA query_only = ON");
      requireCurrentVersion(database, path);
    } catch (error) {
      database.close();
      throw error;
    }
    return new SessionReader(database);
  }

  close(): void {
    this.database.close();
  }

  /** Finds deleted sessions too. */
  find(id: string): SessionRow | undefined {
    return this.sql("SELECT * FROM sessions WHERE id = ?").get(id);
  }

  list(): SessionRow[] {
    return this.sql(`SELECT * FROM sessions WHERE NOT deleted AND ${IS_CHAT} ORDER BY rowid DESC`).all();
  }

  /** The chats with this id, or with these digits at the end of theirs. */
  named(given: string): SessionRow[] {
    const named = "(id = ? OR substr(id, ?) = ?)";
    const query = `SELECT * FROM sessions WHERE NOT deleted AND ${IS_CHAT} AND ${named}`;
    return this.sql(query).all(given, -given.length - 1, `_${given}`);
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
  idleSince(which: keyof typeof KINDS, time: number): SessionRow[] {
    const idle = "NOT deleted AND turn_seq IS NULL AND queued = 0 AND updated < ?";
    return this.sql(`SELECT * FROM sessions WHERE ${KINDS[which]} AND ${idle}`).all(time);
  }

  /** The sessions that have an open turn or a queued message. */
  unfinished(): SessionRow[] {
    return this.sql(
      "SELECT * FROM sessions WHERE NOT deleted AND (turn_seq IS NOT NULL OR queued > 0)",
    ).all();
  }

  /** A page of the chats that a hub may mirror: its workspace's own, and terminal sessions. */
  mirrorable(workspace: string, afterId: string): SessionRow[] {
    const query = `SELECT * FROM sessions WHERE id > ? AND (workspace = ? OR workspace IS NULL) AND ${IS_CHAT} ORDER BY id LIMIT 1000`;
    return this.sql(query).all(afterId, workspace);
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

  /** The first page of the latest turns, with what a client must know of those before. */
  recentPage(row: SessionRow): Page & { earlier?: Earlier } {
    const start = this.sql(
      "SELECT seq, usage_before FROM events WHERE session = ? AND landmark = 'idle' ORDER BY seq DESC LIMIT 1 OFFSET ?",
    );
    // A log that has no turns before the recent ones is read from its start.
    if (!start.get(row.id, RECENT_TURNS)) return this.page(row, 0);
    const { seq, usage_before } = start.get(row.id, RECENT_TURNS - 1);
    const { body } = this.sql("SELECT body FROM events WHERE session = ? AND seq = 1").get(row.id);
    const { title, mode, model, effort } = row;
    const usage = JSON.parse(usage_before);
    const earlier = { session: JSON.parse(body), title, mode, model, effort, usage };
    return { ...this.page(row, seq - 1), earlier };
  }

  /** Whole events, from a `seq` on. */
  read(id: string, from = 0): LoggedEvent[] {
    return this.sql("SELECT body, machine_only FROM events WHERE session = ? AND seq >= ? ORDER BY seq")
      .all(id, from)
      .map(toEvent);
  }

  /** The events after what the latest summary covers, and the few before that it retains. */
  readSinceSummary(id: string): LoggedEvent[] {
    const latest = this.sql(
      "SELECT body ->> 'through' AS through, machine_only ->> 'carried' AS carried FROM events WHERE session = ? AND landmark = 'summary' ORDER BY seq DESC LIMIT 1",
    ).get(id);
    if (!latest) return this.read(id);
    const retained = this.sql(
      "SELECT body, machine_only FROM events WHERE session = ? AND seq IN (SELECT value FROM json_each(?)) ORDER BY seq",
    ).all(id, latest.carried);
    return [...retained.map(toEvent), ...this.read(id, latest.through + 1)];
  }

  /** When the session's title was chosen. Undefined: it was never renamed. */
  titleChosen(id: string): number | undefined {
    return this.sql(
      "SELECT coalesce(machine_only ->> 'chosen', body ->> 'at') AS at FROM events WHERE session = ? AND body ->> 'type' = 'title' ORDER BY seq DESC LIMIT 1",
    ).get(id)?.at;
  }

  timeOf(id: string, seq: number): number | undefined {
    return this.sql("SELECT body ->> 'at' AS at FROM events WHERE session = ? AND seq = ?").get(id, seq)?.at;
  }

  protected sql(text: string) {
    const statement = this.statements.get(text) ?? this.database.prepare(text);
    this.statements.set(text, statement);
    return statement;
  }
}

function toEvent({ body, machine_only }: { body: string; machine_only: string | null }): LoggedEvent {
  const event = JSON.parse(body);
  return machine_only ? { ...event, machineOnly: JSON.parse(machine_only) } : event;
}
