import { sql } from "kysely";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { readSetting, writeSetting } from "./settings.ts";
import type { Db } from "./tables.ts";
import { exclusively } from "./transactions.ts";
import { addWordIndex } from "./word-index.ts";

/** Entry N takes the database from version N to N + 1, in SQL that PostgreSQL takes too. A released entry never changes. */
const MIGRATIONS = [
  `
  CREATE TABLE users (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    admin INTEGER NOT NULL,
    permissions TEXT NOT NULL,
    email TEXT UNIQUE,
    password TEXT,
    sso_subject TEXT UNIQUE,
    disabled INTEGER NOT NULL,
    budget BIGINT,
    created BIGINT NOT NULL
  );
  CREATE UNIQUE INDEX users_by_name ON users (lower(name));

  CREATE TABLE workspaces (id TEXT PRIMARY KEY, name TEXT NOT NULL, created BIGINT NOT NULL);
  CREATE UNIQUE INDEX workspaces_by_name ON workspaces (lower(name));

  CREATE TABLE members (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    admin INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, user_id)
  );

  CREATE TABLE hubs (
    id TEXT PRIMARY KEY,
    seen BIGINT NOT NULL,
    pulse_ms INTEGER NOT NULL,
    secret TEXT NOT NULL,
    on_bus INTEGER NOT NULL
  );

  CREATE TABLE machines (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    owner_id TEXT REFERENCES users,
    proof_hash TEXT NOT NULL,
    hostname TEXT NOT NULL,
    name TEXT,
    labels TEXT NOT NULL,
    os TEXT,
    arch TEXT,
    version TEXT,
    epoch BIGINT NOT NULL,
    hub_id TEXT REFERENCES hubs,
    last_seen BIGINT,
    audit_entries BIGINT NOT NULL,
    audit_hash TEXT NOT NULL,
    created BIGINT NOT NULL
  );
  CREATE INDEX machines_by_workspace ON machines (workspace_id);
  CREATE INDEX machines_by_hub ON machines (hub_id, id);

  CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    user_id TEXT REFERENCES users ON DELETE CASCADE,
    machine_id TEXT REFERENCES machines ON DELETE CASCADE,
    parent_id TEXT REFERENCES credentials ON DELETE CASCADE,
    shared INTEGER NOT NULL,
    single_use INTEGER NOT NULL,
    login INTEGER NOT NULL,
    name TEXT NOT NULL,
    expires BIGINT,
    last_used BIGINT,
    created BIGINT NOT NULL
  );
  CREATE INDEX credentials_by_user ON credentials (user_id);
  CREATE INDEX credentials_by_machine ON credentials (machine_id);
  CREATE INDEX credentials_by_parent ON credentials (parent_id);
  CREATE INDEX credentials_by_expiry ON credentials (expires);

  CREATE TABLE attempts (subject TEXT PRIMARY KEY, count INTEGER NOT NULL, resets BIGINT NOT NULL);

  CREATE TABLE device_requests (
    hash TEXT PRIMARY KEY,
    code TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    hostname TEXT NOT NULL,
    os TEXT NOT NULL,
    address TEXT NOT NULL,
    state TEXT NOT NULL,
    approver_hash TEXT,
    polled BIGINT NOT NULL,
    expires BIGINT NOT NULL
  );

  CREATE TABLE chats (
    id TEXT PRIMARY KEY,
    machine_id TEXT NOT NULL REFERENCES machines ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    author_id TEXT NOT NULL,
    for_approvers INTEGER NOT NULL,
    sharer_id TEXT,
    access TEXT,
    shared_by TEXT,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    directory TEXT NOT NULL,
    head BIGINT NOT NULL,
    running INTEGER NOT NULL,
    finished BIGINT NOT NULL,
    diverged INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    expired INTEGER NOT NULL,
    created BIGINT NOT NULL,
    updated BIGINT NOT NULL
  );
  CREATE INDEX chats_by_author ON chats (author_id, created);
  CREATE INDEX chats_by_machine ON chats (machine_id);
  CREATE INDEX chats_by_age ON chats (expired, updated);

  CREATE TABLE chat_events (
    chat_id TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    bytes INTEGER NOT NULL,
    body TEXT NOT NULL,
    words TEXT,
    PRIMARY KEY (chat_id, seq)
  );

  CREATE TABLE chats_seen (
    chat_id TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    PRIMARY KEY (chat_id, user_id)
  );

  CREATE TABLE waiting_cards (
    machine_id TEXT NOT NULL REFERENCES machines ON DELETE CASCADE,
    card TEXT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    session TEXT NOT NULL,
    PRIMARY KEY (machine_id, card, user_id)
  );
  CREATE INDEX waiting_cards_by_user ON waiting_cards (user_id);

  CREATE TABLE push_subscriptions (
    credential_id TEXT PRIMARY KEY REFERENCES credentials ON DELETE CASCADE,
    endpoint TEXT NOT NULL UNIQUE,
    keys TEXT NOT NULL
  );

  CREATE TABLE chat_orders (
    chat_id TEXT PRIMARY KEY,
    machine_id TEXT NOT NULL REFERENCES machines ON DELETE CASCADE,
    id TEXT NOT NULL,
    title TEXT,
    caller TEXT NOT NULL
  );
  CREATE INDEX chat_orders_by_machine ON chat_orders (machine_id);

  CREATE TABLE models (
    name TEXT PRIMARY KEY,
    type TEXT NOT NULL,
    base_url TEXT NOT NULL,
    model TEXT NOT NULL,
    api_key TEXT,
    api_key_env TEXT,
    agent INTEGER NOT NULL,
    prices TEXT NOT NULL,
    created BIGINT NOT NULL
  );

  CREATE TABLE ledger (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    workspace_id TEXT NOT NULL,
    user_id TEXT,
    payer TEXT NOT NULL,
    machine_id TEXT NOT NULL,
    hostname TEXT NOT NULL,
    session TEXT,
    model TEXT NOT NULL,
    estimated INTEGER NOT NULL,
    input BIGINT NOT NULL,
    cached_input BIGINT NOT NULL,
    output BIGINT NOT NULL,
    cost BIGINT NOT NULL
  );
  CREATE INDEX ledger_by_user ON ledger (user_id, at, cost);
  CREATE INDEX ledger_by_time ON ledger (at);

  CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    address TEXT,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    detail TEXT NOT NULL,
    once TEXT UNIQUE
  );
  CREATE INDEX audit_by_kind ON audit (kind, id)`,
  `
  CREATE TABLE leases (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    credential_id TEXT NOT NULL,
    sign_in INTEGER NOT NULL,
    shell INTEGER NOT NULL,
    key_id TEXT REFERENCES credentials ON DELETE CASCADE,
    parent_id TEXT REFERENCES leases ON DELETE CASCADE,
    via_id TEXT REFERENCES machines ON DELETE CASCADE,
    chat_id TEXT REFERENCES chats ON DELETE CASCADE,
    FOREIGN KEY (workspace_id, user_id) REFERENCES members ON DELETE CASCADE
  );
  CREATE INDEX leases_by_user ON leases (user_id);
  CREATE INDEX leases_by_credential ON leases (credential_id, parent_id);
  CREATE INDEX leases_by_key ON leases (key_id);
  CREATE INDEX leases_by_parent ON leases (parent_id, via_id);
  CREATE INDEX leases_by_machine ON leases (via_id);
  CREATE INDEX leases_by_chat ON leases (chat_id);

  ALTER TABLE credentials ADD COLUMN limited INTEGER NOT NULL DEFAULT 0;
  WITH RECURSIVE family (id) AS (
    SELECT id FROM credentials WHERE login = 1
    UNION SELECT credentials.id FROM credentials JOIN family ON credentials.parent_id = family.id
  )
  UPDATE credentials SET limited = 1 WHERE id IN (SELECT id FROM family)`,
  `
  ALTER TABLE models ADD COLUMN headers TEXT;
  ALTER TABLE models ADD COLUMN context INTEGER;
  ALTER TABLE models ADD COLUMN max_output INTEGER;
  ALTER TABLE ledger ADD COLUMN cache_write BIGINT NOT NULL DEFAULT 0`,
  `
  CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    lease_id TEXT NOT NULL,
    origin TEXT NOT NULL,
    plan TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    input TEXT,
    status TEXT NOT NULL,
    rolling_back INTEGER NOT NULL,
    restored INTEGER NOT NULL,
    hub_id TEXT NOT NULL,
    round INTEGER NOT NULL,
    version INTEGER NOT NULL,
    counts TEXT NOT NULL,
    locked TEXT NOT NULL,
    routine_id TEXT,
    started BIGINT NOT NULL,
    ended BIGINT,
    FOREIGN KEY (workspace_id, user_id) REFERENCES members ON DELETE CASCADE
  );
  CREATE INDEX runs_by_person ON runs (user_id, workspace_id, started);
  CREATE INDEX runs_by_end ON runs (ended);

  CREATE TABLE run_targets (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run_id, position)
  );
  CREATE INDEX run_targets_by_version ON run_targets (run_id, version);

  CREATE TABLE upgrades (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    machine_id TEXT NOT NULL REFERENCES machines ON DELETE CASCADE,
    body TEXT NOT NULL,
    ordered BIGINT NOT NULL,
    taken INTEGER NOT NULL,
    report TEXT
  );
  CREATE INDEX upgrades_by_run ON upgrades (run_id);
  CREATE INDEX upgrades_by_machine ON upgrades (machine_id);
  ALTER TABLE machines ADD COLUMN build TEXT;

  ALTER TABLE chats ADD COLUMN fan_out INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE chats ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
  CREATE INDEX chats_in_order ON chats (workspace_id, deleted, fan_out, created);

  ALTER TABLE machines ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
  DROP INDEX machines_by_workspace;
  CREATE INDEX machines_in_order ON machines (workspace_id, hostname, id)`,

  `CREATE TABLE routines (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    machines TEXT NOT NULL,
    task TEXT NOT NULL,
    notify TEXT,
    notify_host TEXT,
    hub_url TEXT NOT NULL,
    state TEXT NOT NULL,
    lease_id TEXT NOT NULL,
    origin TEXT NOT NULL,
    cron TEXT NOT NULL,
    time_zone TEXT NOT NULL,
    next_at BIGINT,
    planned_at BIGINT NOT NULL,
    last_run TEXT,
    departed TEXT NOT NULL,
    secret_hash TEXT UNIQUE,
    created BIGINT NOT NULL,
    UNIQUE (user_id, workspace_id, kind, name),
    FOREIGN KEY (workspace_id, user_id) REFERENCES members ON DELETE CASCADE
  );

  CREATE TABLE occurrences (
    routine_id TEXT NOT NULL REFERENCES routines ON DELETE CASCADE,
    number INTEGER NOT NULL,
    at BIGINT NOT NULL,
    status TEXT NOT NULL,
    count INTEGER NOT NULL,
    detail TEXT NOT NULL,
    run_id TEXT REFERENCES runs ON DELETE SET NULL,
    alerts TEXT NOT NULL,
    quiet INTEGER NOT NULL,
    PRIMARY KEY (routine_id, number)
  );
  CREATE INDEX occurrences_by_status ON occurrences (status);
  CREATE INDEX occurrences_by_run ON occurrences (run_id);

  CREATE TABLE notices (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    routine_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    at BIGINT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    page TEXT NOT NULL,
    hub_url TEXT NOT NULL,
    run_id TEXT REFERENCES runs ON DELETE SET NULL,
    session TEXT,
    dismissed INTEGER NOT NULL,
    pushed INTEGER NOT NULL,
    webhook TEXT,
    outlasts_access INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    post_at BIGINT,
    problem TEXT,
    FOREIGN KEY (workspace_id, user_id) REFERENCES members ON DELETE CASCADE
  );
  CREATE INDEX notices_by_person ON notices (user_id, workspace_id, at);
  CREATE INDEX notices_by_routine ON notices (routine_id, number);
  CREATE INDEX notices_by_run ON notices (run_id);
  CREATE INDEX notices_to_push ON notices (pushed);
  CREATE INDEX notices_to_post ON notices (post_at)`,
  "ALTER TABLE chat_orders ADD COLUMN chosen BIGINT",
  addWordIndex,
  // Case is now judged in `auth/names.ts`. Names that SQLite told apart would break the old indexes in PostgreSQL.
  `
  DROP INDEX users_by_name;
  CREATE UNIQUE INDEX users_by_name ON users (name);
  DROP INDEX workspaces_by_name;
  CREATE UNIQUE INDEX workspaces_by_name ON workspaces (name);

  CREATE TABLE ended_sign_ins (hash TEXT PRIMARY KEY, reason TEXT NOT NULL, expires BIGINT NOT NULL);
  CREATE INDEX ended_sign_ins_by_expiry ON ended_sign_ins (expires)`,

  `ALTER TABLE machines ADD COLUMN enrolled_with TEXT;
  CREATE INDEX machines_by_hostname ON machines (workspace_id, lower(hostname));
  CREATE INDEX machines_by_name ON machines (workspace_id, lower(name));
  UPDATE machines SET name = substr(hostname, 1, 57) || '~' || substr(id, 1, 6)
  WHERE name IS NULL AND (workspace_id, lower(hostname)) IN (
    SELECT workspace_id, lower(hostname) FROM machines GROUP BY 1, 2 HAVING count(*) > 1
    UNION SELECT workspace_id, lower(name) FROM machines WHERE name IS NOT NULL
  )`,

  `
  CREATE TABLE audit_copies (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    machine_id TEXT NOT NULL,
    hostname TEXT NOT NULL,
    name TEXT,
    labels TEXT NOT NULL,
    owner_id TEXT,
    entries BIGINT NOT NULL,
    hash TEXT NOT NULL,
    checked BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    updated BIGINT NOT NULL
  );
  CREATE INDEX audit_copies_by_workspace ON audit_copies (workspace_id);

  CREATE TABLE audit_entries (
    copy_id TEXT NOT NULL REFERENCES audit_copies ON DELETE CASCADE,
    n BIGINT NOT NULL,
    first_n BIGINT NOT NULL,
    row_id TEXT,
    user_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    tool TEXT NOT NULL,
    unchecked INTEGER NOT NULL,
    end_byte BIGINT NOT NULL,
    received BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (copy_id, n)
  );
  CREATE INDEX audit_entries_by_row ON audit_entries (copy_id, row_id);
  CREATE INDEX audit_entries_by_call ON audit_entries (copy_id, first_n);
  CREATE INDEX audit_entries_by_byte ON audit_entries (copy_id, end_byte, received)`,
];

/**
 * One transaction, so that a crash or a second process finds the old version or the new, never a part.
 * An older schema is left as it is, and refused, while `isServed` says that a hub still runs on it.
 */
export function migrate(database: Db, where: string, isServed?: (db: Db) => Promise<boolean>): Promise<void> {
  return exclusively(database, "schema", async (db) => {
    await sql`CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)`.execute(db);
    const version = Number((await readSetting(db, "version")) ?? 0);
    if (version > MIGRATIONS.length) {
      throw new FarhandError(
        "unsupported",
        `${where} was written by a newer Farhand. Upgrade this one to open it.`,
      );
    }
    if (version === MIGRATIONS.length) return;
    if (version > 0 && (await isServed?.(db))) {
      throw new FarhandError(
        "conflict",
        `${where} is in use by a hub of an older Farhand. Restart the hub, which upgrades it.`,
      );
    }
    for (const migration of MIGRATIONS.slice(version)) {
      const statements = typeof migration === "string" ? migration : migration(db);
      // A semicolon inside a line is part of a trigger.
      for (const statement of statements.split(";\n")) await sql.raw(statement).execute(db);
    }
    if (version === 0) await writeSetting(db, "id", randomId());
    await writeSetting(db, "version", String(MIGRATIONS.length));
  });
}
