import type { Kysely } from "kysely";
import type { SessionKind } from "../../protocol/events.ts";
import type { ProviderType } from "../../protocol/model.ts";

/** SQLite has no booleans. */
type Flag = 0 | 1;

export function flag(value: boolean | undefined): Flag {
  return value ? 1 : 0;
}

/** Times are milliseconds by the hub's clock. */
export interface Tables {
  settings: { name: string; value: string };
  /** `permissions` is a JSON array. */
  users: { id: string; name: string; admin: Flag; permissions: string; created: number };
  workspaces: { id: string; name: string; created: number };
  members: { workspace_id: string; user_id: string; admin: Flag };
  credentials: {
    id: string;
    /** SHA-256 of the secret, which is never stored. */
    hash: string;
    kind: "api" | "enrol" | "machine" | "cookie" | "link";
    workspace_id: string;
    /** Null for a machine's credential. */
    user_id: string | null;
    machine_id: string | null;
    /** The credential that this one was made with, and ends with. */
    parent_id: string | null;
    /** The machines that it enrols have no owner. */
    shared: Flag;
    single_use: Flag;
    expires: number | null;
    created: number;
  };
  machines: {
    id: string;
    workspace_id: string;
    owner_id: string | null;
    proof_hash: string;
    hostname: string;
    name: string | null;
    /** A JSON object. */
    labels: string;
    os: string | null;
    arch: string | null;
    version: string | null;
    /** Rises with each link, so that only the latest speaks for the machine. */
    epoch: number;
    online: Flag;
    last_seen: number | null;
    audit_entries: number;
    audit_hash: string;
    created: number;
  };
  chats: {
    id: string;
    machine_id: string;
    workspace_id: string;
    author_id: string;
    /** The audience of a terminal session, as its machine last gave it. */
    for_approvers: Flag;
    sharer_id: string | null;
    kind: SessionKind;
    title: string;
    directory: string;
    /** The mirror is whole up to this `seq`. */
    head: number;
    running: Flag;
    diverged: Flag;
    deleted: Flag;
    created: number;
    updated: number;
  };
  chat_events: { chat_id: string; seq: number; bytes: number; body: string };
  /** A rename, or with no title a deletion, that its machine has yet to apply. `caller` is a `Stamp` in JSON. */
  chat_orders: { chat_id: string; machine_id: string; id: string; title: string | null; caller: string };
  models: {
    name: string;
    type: ProviderType;
    base_url: string;
    model: string;
    /** Encrypted. */
    api_key: string | null;
    api_key_env: string | null;
    agent: Flag;
    created: number;
  };
}

/** The database, or a transaction on it. */
export type Db = Kysely<Tables>;
