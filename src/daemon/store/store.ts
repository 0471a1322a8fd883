import { rmSync } from "node:fs";
import { join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { removeFromHistory } from "../../config/prompt-history.ts";
import { isDiskFull, openDatabase, Scrubber, transaction } from "../../platform/sqlite.ts";
import type { EventOf, LoggedEvent, NewEvent, SessionEvent } from "../../protocol/events.ts";
import { migrate } from "./migrations.ts";
import { SessionReader } from "./reader.ts";
import { Reserve } from "./reserve.ts";
import { afterEvent, isChat, type SessionRow } from "./session-row.ts";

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

/** Where a session was started from. */
type Origin = Pick<SessionRow, "workspace" | "via"> & { enrolment?: string | null };

export interface Appended {
  row: SessionRow;
  after: number;
  events: LoggedEvent[];
}

/** Every session's log, in one SQLite file. Only the holder of the home's lock may open it, since opening migrates it. */
export class SessionStore extends SessionReader {
  private readonly scrubber: Scrubber;
  private syncing = true;
  /** The row as the last write left it, kept because reading it takes as long as storing an event. */
  private latest?: SessionRow;
  readonly reserve: Reserve;

  constructor(path: string) {
    const reserve = new Reserve(`${path}-reserve`);
    // Even opening the file takes some room.
    reserve.review();
    super(openDatabase(path));
    this.reserve = reserve;
    this.scrubber = new Scrubber(this.database);
    // Earlier versions left what they deleted in the file.
    if (migrate(this.database, path).upgraded) this.scrubber.schedule();
    this.scrubber.finish();
  }

  override close(): void {
    this.scrubber.finish();
    super.close();
  }

  override find(id: string): SessionRow | undefined {
    return this.latest?.id === id ? this.latest : super.find(id);
  }

  create(
    id: string,
    { workspace, via, enrolment = null }: Origin,
    first: Omit<EventOf<"session">, "seq" | "at">,
  ): Appended {
    const { author, kind, directory, mode } = first;
    // A command's session needs no sync yet, since nothing comes of it until its call has been synced.
    const appended = this.write({ sync: isChat(first) }, () => {
      this.sql(
        `INSERT INTO sessions (id, workspace, via, enrolment, author, kind, directory, mode, created, updated)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      ).run(id, workspace, via, enrolment, author.id, kind, directory, mode, Date.now(), Date.now());
      return this.insert(id, this.find(id), [first]);
    });
    this.latest = appended.row;
    return appended;
  }

  /**
   * Deltas survive the death of the process. Everything else survives a power cut too, since a mirror may hold it.
   * A command's session has no mirror. It is synced before its command can start, so a log without that call shows
   * that it never did. Past that, a power cut only makes its outcome unknown.
   */
  append(id: string, events: NewEvent[], options: AppendOptions = {}): Appended {
    const streamed = events.every(({ type }) => type === "delta");
    const row = this.find(id);
    const letsItStart = () => events.some(({ type }) => type === "tool_start" || type === "card_end");
    const sync = row && !isChat(row) ? letsItStart() : !streamed;
    const appended = this.write({ sync }, () => this.insert(id, row, events, options));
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
      const row = this.find(id);
      if (!row || isChat(row)) this.scrubber.schedule();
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

  private insert(id: string, row: SessionRow | undefined, newEvents: NewEvent[], options?: AppendOptions) {
    const { receipt, skip = 0 } = options ?? {};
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
    const { title, mode, model, effort, head, turn_seq, queued, usage, fan_out, updated } = row;
    this.sql(
      "UPDATE sessions SET title = ?, mode = ?, model = ?, effort = ?, head = ?, turn_seq = ?, queued = ?, usage = ?, fan_out = ?, updated = ? WHERE id = ?",
    ).run(title, mode, model, effort, head, turn_seq, queued, usage, fan_out, updated, id);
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
        // The reserve is reviewed too, since SQLite reports a quota, or shared memory that can't grow, as other errors.
        if (error instanceof FarhandError || (!isDiskFull(error) && this.reserve.review())) throw error;
        this.reserve.spend();
        if (attempt === 2) throw this.reserve.fullError;
      }
    }
  }
}

/** A place from which a log can be read without what came before. `row` is as it was before the event. */
function landmarkOf({ type }: SessionEvent, row: SessionRow): "summary" | "idle" | null {
  if (type === "compacted") return "summary";
  return type === "message" && row.turn_seq === null && row.queued === 0 ? "idle" : null;
}

function itemFinishedBy(event: SessionEvent): string | undefined {
  if (event.type === "text" || event.type === "thinking" || event.type === "reset") return event.item;
  return event.type === "tool_end" ? event.id : undefined;
}

/** Where a session's saved output and attachments are kept. */
export function filesOf(session: string, paths: Paths): string {
  return join(paths.sessionFiles, session);
}

/** Removes a session's log, files, undo journal and prompts. */
export function eraseSession(session: string, store: SessionStore, paths: Paths): void {
  for (const folder of [filesOf(session, paths), join(paths.undo, session)])
    rmSync(folder, { recursive: true, force: true });
  store.delete(session);
  try {
    removeFromHistory(paths.promptHistory, session);
  } catch {
    // Deleting is how a full disk gets room, so a history that can't be rewritten must not make it fail.
  }
}
