import { FarhandError } from "../../base/errors.ts";
import { type Database, transaction } from "../../platform/sqlite.ts";

/** Entry N takes the file from version N to N + 1. A released entry never changes. */
const MIGRATIONS = [
  `
  -- A summary of each log. A deleted session keeps its row, so that it never comes back.
  CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    workspace TEXT,
    via TEXT,
    author TEXT NOT NULL,
    kind TEXT NOT NULL,
    directory TEXT NOT NULL,
    mode TEXT NOT NULL,
    model TEXT,
    effort TEXT,
    title TEXT NOT NULL DEFAULT '',
    head INTEGER NOT NULL DEFAULT 0,
    turn_seq INTEGER,
    queued INTEGER NOT NULL DEFAULT 0,
    usage TEXT NOT NULL DEFAULT '{"input":0,"output":0}',
    deleted INTEGER NOT NULL DEFAULT 0,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL
  ) STRICT;

  -- Each command leaves a deleted row in the end, and the others must be found without reading those.
  CREATE INDEX undeleted ON sessions (kind) WHERE NOT deleted;

  -- Counting the chats at each new one would take longer the more there are.
  CREATE TABLE tally (chats INTEGER NOT NULL) STRICT;
  INSERT INTO tally VALUES (0);
  CREATE TRIGGER chat_made AFTER INSERT ON sessions WHEN new.kind != 'exec'
    BEGIN UPDATE tally SET chats = chats + 1; END;
  CREATE TRIGGER chat_deleted AFTER UPDATE OF deleted ON sessions WHEN new.kind != 'exec' AND NOT old.deleted
    BEGIN UPDATE tally SET chats = chats - 1; END;

  CREATE TABLE events (
    session TEXT NOT NULL REFERENCES sessions,
    seq INTEGER NOT NULL,
    delta_of TEXT,
    landmark TEXT,
    usage_before TEXT,
    machine_only TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (session, seq)
  ) STRICT;
  CREATE INDEX deltas ON events (session, delta_of) WHERE delta_of IS NOT NULL;
  CREATE INDEX landmarks ON events (session, landmark, seq) WHERE landmark IS NOT NULL;

  CREATE TABLE receipts (
    caller TEXT NOT NULL,
    id TEXT NOT NULL,
    subject TEXT NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (caller, id)
  ) STRICT;
  `,
  "ALTER TABLE sessions ADD COLUMN enrolment TEXT",
  "ALTER TABLE sessions ADD COLUMN fan_out INTEGER NOT NULL DEFAULT 0",
];

/** Brings the file up to this version. `upgraded`: an earlier version had written it. */
export function migrate(database: Database, path: string): { upgraded: boolean } {
  if (versionOf(database, path) === MIGRATIONS.length) return { upgraded: false };
  return transaction(database, () => {
    const from = versionOf(database, path);
    for (const migration of MIGRATIONS.slice(from)) database.exec(migration);
    database.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
    return { upgraded: from > 0 };
  });
}

export function requireCurrentVersion(database: Database, path: string): void {
  if (versionOf(database, path) === MIGRATIONS.length) return;
  throw new FarhandError(
    "unsupported",
    `${path} was written by an older Farhand. Restart the daemon, which upgrades it.`,
  );
}

/** Throws if a newer Farhand wrote the file. */
function versionOf(database: Database, path: string): number {
  const version = Number(database.prepare("PRAGMA user_version").get().user_version);
  if (version <= MIGRATIONS.length) return version;
  throw new FarhandError(
    "unsupported",
    `${path} was written by a newer Farhand. Upgrade this one to open it.`,
  );
}
