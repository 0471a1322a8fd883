import type { Kysely } from "kysely";
import { randomId } from "../../base/ids.ts";
import type { SessionKind } from "../../protocol/events.ts";
import type { ProviderType } from "../../protocol/model.ts";
import type { ChatAccess } from "../../protocol/records.ts";
import type { HubAuditEntry, LedgerEntry } from "../../protocol/routes/admin.ts";
import type { Occurrence, Routine, RoutineNotice } from "../../protocol/routes/routines.ts";
import type { DeviceScope } from "../../protocol/routes/sign-in.ts";
import type { RunStatus, RunSummary } from "../../protocol/runs.ts";

/** SQLite has no booleans. */
type Flag = 0 | 1;

export function flag(value: boolean | undefined): Flag {
  return value ? 1 : 0;
}

/** Times are milliseconds by the hub's clock. */
export interface Tables {
  settings: { name: string; value: string };
  users: {
    id: string;
    name: string;
    admin: Flag;
    /** A JSON array. */
    permissions: string;
    email: string | null;
    /** A `PasswordHash` in JSON. */
    password: string | null;
    /** The provider's issuer and its id for them, with a space between. */
    sso_subject: string | null;
    disabled: Flag;
    budget: number | null;
    created: number;
  };
  workspaces: { id: string; name: string; created: number };
  members: { workspace_id: string; user_id: string; admin: Flag };
  credentials: {
    id: string;
    /** SHA-256 of the secret, which is never stored. */
    hash: string;
    kind: "api" | "enrol" | "machine" | "cookie" | "link" | "invite";
    workspace_id: string;
    /** Null for a machine's credential. */
    user_id: string | null;
    machine_id: string | null;
    /** The credential that this one was made with, and ends with. */
    parent_id: string | null;
    /** The machines that it enrols have no owner. */
    shared: Flag;
    single_use: Flag;
    /** An API key that a device sign-in gave. It ends when its user signs out everywhere. */
    login: Flag;
    /** It is such a key or was made with one, so it can't manage the hub or its people, whoever its user is. */
    limited: Flag;
    name: string;
    expires: number | null;
    last_used: number | null;
    created: number;
  };
  /** What work on a machine runs under. Deleting a row ends that work: see `auth/leases.ts`. */
  leases: {
    id: string;
    workspace_id: string;
    user_id: string;
    /** The credential that the work was begun with. It may have been signed out since. */
    credential_id: string;
    /** That credential is a browser's or a device's sign-in, and not a key that was made on purpose. */
    sign_in: Flag;
    /** It is for shells, and also ends when its person may no longer open one. */
    shell: Flag;
    /** The key that the lease ends with. Null: none is behind it. */
    key_id: string | null;
    /** The lease that this one narrows: to shells, to onward calls from `via_id` or to driving the shared chat `chat_id`. */
    parent_id: string | null;
    via_id: string | null;
    chat_id: string | null;
  };
  /** Why the browser whose credential had this hash was signed out. */
  ended_sign_ins: { hash: string; reason: string; expires: number };
  attempts: { subject: string; count: number; resets: number };
  device_requests: {
    /** Of the device code. */
    hash: string;
    code: string;
    scope: DeviceScope;
    hostname: string;
    os: string;
    address: string;
    state: "pending" | "approved" | "refused";
    /** The credential that it was approved with. */
    approver_hash: string | null;
    polled: number;
    expires: number;
  };
  /** The hubs that are running. `secret` is the fingerprint of theirs. */
  hubs: { id: string; seen: number; pulse_ms: number; secret: string; on_bus: Flag };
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
    /** Null: it has not said. */
    build: string | null;
    /** The id of the key that it last enrolled with, which may have ended since. */
    enrolled_with: string | null;
    /** Rises with each link, so that only the latest speaks for the machine. */
    epoch: number;
    /** The hub that holds its link. Null: it is offline. */
    hub_id: string | null;
    /** When its link last opened or closed. */
    last_seen: number | null;
    audit_entries: number;
    audit_hash: string;
    /** Changes with its names, labels and owner, so that clients fetch it again. */
    revision: number;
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
    /** What the rest of the workspace may do, and the name of who said so. */
    access: ChatAccess | null;
    shared_by: string | null;
    kind: SessionKind;
    title: string;
    directory: string;
    /** The mirror is whole up to this `seq`. */
    head: number;
    /** `chat_words` has what was said up to this `seq`. */
    indexed: number;
    running: Flag;
    /** The `seq` at which the latest turn ended. */
    finished: number;
    diverged: Flag;
    deleted: Flag;
    /** It is one machine's part of a fan-out. */
    fan_out: Flag;
    /** Changes when it is renamed or shared, so that clients fetch it again. */
    revision: number;
    /** Its events were dropped for their age. If the chat goes on, they are copied again. */
    expired: Flag;
    created: number;
    updated: number;
  };
  /** Its column `words` is no longer used. To drop it, SQLite would rewrite every chat. */
  chat_events: { chat_id: string; seq: number; bytes: number; body: string };
  /** What was said in an event, in the form that is searched. It goes with its event. Only SQLite's index uses `id`. */
  chat_words: { id?: number; chat_id: string; seq: number; part: number; words: string };
  chats_seen: { chat_id: string; user_id: string; seq: number };
  /** One row for each person that a card waits for. */
  waiting_cards: { machine_id: string; card: string; user_id: string; session: string };
  /** It ends with the browser's sign-in. `keys` is JSON. */
  push_subscriptions: { credential_id: string; endpoint: string; keys: string };
  /** A rename, or with no title a deletion, that its machine has yet to apply. `caller` is a `CallerIdentity` in JSON. */
  chat_orders: {
    chat_id: string;
    machine_id: string;
    id: string;
    title: string | null;
    caller: string;
    /** When the person asked for it. Null: 0.1.0 queued it. */
    chosen: number | null;
  };
  runs: {
    id: string;
    workspace_id: string;
    user_id: string;
    /** The run ends with this lease, which is that of whoever last started or retried it. */
    lease_id: string;
    /** Where that call came from, in JSON. */
    origin: string;
    /** A `RunPlan` in JSON. It and `title` are encrypted, since a command can hold a secret. */
    plan: string;
    kind: RunSummary["kind"];
    title: string;
    /** A keyed hash of its input, or empty if that never ended. Null: none has come. */
    input: string | null;
    status: RunStatus;
    rolling_back: Flag;
    /** It came back with a backup, so what it has done since is not known. */
    restored: Flag;
    /** The hub that drives it. `round` rises with each retry and takeover, so that only the latest driver can write. */
    hub_id: string;
    round: number;
    /** Rises with each change of one of its machines. */
    version: number;
    /** These two are those of a `RunSummary`, in JSON. */
    counts: string;
    locked: string;
    /** The schedule or trigger that began it, which may have been removed since. Null: a person did. */
    routine_id: string | null;
    started: number;
    ended: number | null;
  };
  routines: {
    id: string;
    workspace_id: string;
    user_id: string;
    kind: "schedule" | "trigger";
    name: string;
    machines: string;
    /** A run's task in JSON. It and `notify`, the webhook's address, are encrypted. */
    task: string;
    notify: string | null;
    notify_host: string | null;
    /** How its author reached the hub, for the links in its notices. */
    hub_url: string;
    state: Routine["state"];
    /** As a run's. */
    lease_id: string;
    origin: string;
    /** These five are a schedule's. `planned_at` is when `next_at` was worked out, and `last_run` what the next is compared with. */
    cron: string;
    time_zone: string;
    next_at: number | null;
    planned_at: number;
    last_run: string | null;
    /** The ids of the machines that have left a schedule, in JSON. */
    departed: string;
    /** The SHA-256 of the secret in a trigger's URL. */
    secret_hash: string | null;
    created: number;
  };
  occurrences: Pick<Occurrence, "status" | "count" | "detail"> & {
    routine_id: string;
    number: number;
    at: number;
    run_id: string | null;
    /** The keys of a trigger's alerts, in JSON. */
    alerts: string;
    /** A schedule's trial, which gives no notice, or a further try at a trigger's alerts, whose failure gives none. */
    quiet: Flag;
  };
  notices: Pick<RoutineNotice, "id" | "title" | "body" | "page" | "session"> & {
    workspace_id: string;
    user_id: string;
    /** It outlasts its routine, among whose notices `number` rises. */
    routine_id: string;
    number: number;
    at: number;
    hub_url: string;
    run_id: string | null;
    dismissed: Flag;
    pushed: Flag;
    /** Its routine's `notify`. */
    webhook: string | null;
    /** It holds no findings, and so is posted even if its author has been disabled. */
    outlasts_access: Flag;
    attempts: number;
    /** When it is next to be posted. Null: never. */
    post_at: number | null;
    /** Why the last attempt failed. */
    problem: string | null;
  };
  /** `body` is a `RunTarget` in JSON, and `version` the run's at its last change. */
  run_targets: { run_id: string; position: number; version: number; body: string };
  /** An `UpgradeOrder` and its `UpgradeReport`, in JSON. `taken`: the machine may have it. */
  upgrades: {
    id: string;
    run_id: string;
    machine_id: string;
    body: string;
    ordered: number;
    taken: Flag;
    report: string | null;
  };
  models: {
    name: string;
    type: ProviderType;
    base_url: string;
    model: string;
    /** Encrypted. */
    api_key: string | null;
    api_key_env: string | null;
    /** `ProviderHeaders` in JSON, encrypted. */
    headers: string | null;
    /** In tokens, as is `max_output`. Null: it is looked up. */
    context: number | null;
    max_output: number | null;
    agent: Flag;
    /** `Prices` in JSON. */
    prices: string;
    created: number;
  };
  /** It holds names as well as ids, and no foreign key, since it outlives the machines and models that it names. */
  ledger: Omit<LedgerEntry, "at" | "workspace" | "user" | "machine" | "estimated"> & {
    at: number;
    workspace_id: string;
    user_id: string | null;
    payer: string;
    machine_id: string;
    /** The machine's given name at the time, if it had one. */
    hostname: string;
    estimated: Flag;
  };
  /** `once` names a call that may be sent again, so that it is recorded one time. */
  audit: Omit<HubAuditEntry, "at" | "detail"> & { at: number; detail: string; once: string | null };
  /** A machine's copy of its audit log. It has the machine's names and owner, since it outlasts the machine's row. */
  audit_copies: Pick<Tables["machines"], "workspace_id" | "hostname" | "name" | "labels" | "owner_id"> & {
    id: string;
    machine_id: string;
    /** The head of the chain as far as it has been copied. */
    entries: number;
    hash: string;
    /** How many entries have been checked against the machine's head, and when that last rose. Only those are read. */
    checked: number;
    updated: number;
    /** The size of all the entries that it has ever had. */
    bytes: number;
  };
  audit_entries: {
    copy_id: string;
    n: number;
    /** The first entry of the same call. Only that one has a `row_id`, its id in the timeline. */
    first_n: number;
    row_id: string | null;
    user_id: string;
    /** In lower case. */
    user_name: string;
    tool: string;
    /** The machine masked it after it was hashed, so its text is not the chain's. */
    unchecked: Flag;
    /** The copy's `bytes` once it had this entry. */
    end_byte: number;
    received: number;
    /** A JSON object. */
    entry: string;
  };
}

/** The database, or a transaction on it. */
export type Db = Kysely<Tables>;

/** Orders the entries of one millisecond. */
let counter = 0;

/** The id and time of a new entry in a log. Ids sort by age, so pages need no sequence that hubs would have to share. */
export function newEntry(): { id: string; at: number } {
  const at = Date.now();
  counter = (counter + 1) % 36 ** 4;
  return {
    id: at.toString(36).padStart(9, "0") + counter.toString(36).padStart(4, "0") + randomId().slice(0, 8),
    at,
  };
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}
