import { sql } from "kysely";
import type { Database } from "../../platform/sqlite.ts";
import type { Db } from "./tables.ts";
import { isSqlite } from "./transactions.ts";

/*
 * The full-text index of `chat_words`: FTS5 in SQLite, and a GIN index of lexemes in PostgreSQL. The words come folded
 * and with spaces between them, and neither database is given anything more to decide.
 */

/** Unlike `to_tsvector`, this uses no parser, dictionary or locale. */
const LEXEMES = "array_to_tsvector(string_to_array(btrim(words), ' '))";

/** About 2 MB of the index. */
const PAGES_PER_MERGE = 500;

/** The migration. It reads no chat: they all start as not indexed, and the hub catches up while it serves. */
export function addWordIndex(db: Db): string {
  const table = (id: string, key: string) => `
    ALTER TABLE chats ADD COLUMN indexed BIGINT NOT NULL DEFAULT 0;
    CREATE INDEX chats_to_index ON chats (id) WHERE indexed < head;
    CREATE TABLE chat_words (
      id ${id},
      chat_id TEXT NOT NULL,
      seq BIGINT NOT NULL,
      part INTEGER NOT NULL,
      words TEXT NOT NULL,
      ${key} (chat_id, seq, part),
      FOREIGN KEY (chat_id, seq) REFERENCES chat_events ON DELETE CASCADE
    )`;
  if (!isSqlite(db))
    return `${table("BIGINT", "PRIMARY KEY")};
    CREATE INDEX chat_index ON chat_words USING gin (${LEXEMES})`;
  return `${table("INTEGER PRIMARY KEY", "UNIQUE")};
    CREATE VIRTUAL TABLE chat_index
      USING fts5 (words, content = chat_words, content_rowid = id, tokenize = ascii, detail = none, columnsize = 0);
    CREATE TRIGGER index_words AFTER INSERT ON chat_words
      BEGIN INSERT INTO chat_index (rowid, words) VALUES (new.id, new.words); END;
    CREATE TRIGGER unindex_words AFTER DELETE ON chat_words
      BEGIN INSERT INTO chat_index (chat_index, rowid, words) VALUES ('delete', old.id, old.words); END`;
}

/**
 * The chat of each passage that has these whole words, and one that begins with `start`, up to `limit` passages.
 * The words must be folded ones, which hold no quote or backslash.
 */
export async function lookUp(db: Db, whole: string[], start: string | undefined, limit: number) {
  const query = (quote: string, prefix: string, and: string) =>
    [...whole.map((word) => quote + word + quote), ...(start ? [quote + start + quote + prefix] : [])].join(
      and,
    );
  // Without `materialized`, PostgreSQL may read the whole table in the hope of reaching the limit early.
  const found = isSqlite(db)
    ? sql<{ chat_id: string }>`
        select chat_id from chat_index cross join chat_words on chat_words.id = chat_index.rowid
        where chat_index match ${query('"', "*", " AND ")} limit ${limit}`
    : sql<{ chat_id: string }>`
        with found as materialized (
          select chat_id from chat_words where ${sql.raw(LEXEMES)} @@ ${query("'", ":*", " & ")}::tsquery
        ) select chat_id from found limit ${limit}`;
  return (await found.execute(db)).rows.map(({ chat_id }) => chat_id);
}

/**
 * Removes deleted words from FTS5's index, which only marks them until its segments are merged. Its own `secure-delete`
 * would not do: it takes seconds for a long chat, and leaves the words that head the index's pages.
 */
export class IndexPurge {
  private owed = true;
  private merging = false;

  constructor(private readonly database: Database) {}

  /** Says that text has been deleted. */
  schedule(): void {
    this.owed = true;
  }

  /** Does all of the work or, for a file too large for that, one step of it. True: none is left. */
  run(atOnce: boolean): boolean {
    const { database } = this;
    // The file may not have been migrated.
    if (!database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'chat_index'").get()) return true;
    if (atOnce) {
      database.exec("INSERT INTO chat_index (chat_index) VALUES ('optimize')");
      this.owed = this.merging = false;
    } else if (this.merging) {
      this.merging = this.merge(PAGES_PER_MERGE);
    } else if (this.owed) {
      // A negative number starts a merge of all the segments that there are now.
      this.merging = this.merge(-PAGES_PER_MERGE);
      this.owed = false;
    }
    return !this.owed && !this.merging;
  }

  /** False: there was nothing to merge, which FTS5 shows by changing fewer than two rows. */
  private merge(pages: number): boolean {
    const changes = () => this.database.prepare("SELECT total_changes() AS count").get().count;
    const before = changes();
    this.database.exec(`INSERT INTO chat_index (chat_index, rank) VALUES ('merge', ${pages})`);
    return changes() - before >= 2;
  }
}
