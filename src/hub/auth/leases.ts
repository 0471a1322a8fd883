import { randomId } from "../../base/ids.ts";
import { type Bus, EVERYONE } from "../bus/bus.ts";
import { updateRows } from "../store/rows.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { type Credential, keyBehind, notAccepted, requireCredential } from "./credentials.ts";
import { requireMember } from "./users.ts";

/*
 * A call that sets a machine to work carries a lease, and the machine stops that work when the lease is gone. A lease is
 * apart from its credential because a plain sign-out ends only the credential. Foreign keys end a lease with its key, its
 * person's membership, and the machine or chat that it names, so no way of removing those can forget to.
 */

/** SQLite reads on the hub's only thread, and takes a limited number of parameters. */
const IDS_PER_QUERY = 500;

export type Lease = Tables["leases"];

/** The lease for work that is begun with a person's credential. It is made at first need. */
export function leaseOf(database: Db, credential: Credential): Promise<Lease> {
  const { id, hash, user_id, workspace_id } = credential;
  // A browser's sign-in moves between workspaces, and has a lease in each.
  return findOrMake(database, user_id, { credential_id: id, workspace_id, parent_id: null }, async (db) => {
    await requireCredential(db, hash);
    const { user, workspace } = await requireMember(db, credential);
    return {
      workspace_id: workspace.id,
      user_id: user.id,
      credential_id: id,
      sign_in: flag(credential.kind === "cookie" || credential.login === 1),
      shell: 0,
      key_id: keyBehind(credential) ?? null,
      parent_id: null,
    };
  });
}

/** A lease that ends with `parent`, and also when that machine is removed, that chat can no longer be driven, or shells are forbidden. */
export function narrowLease(
  database: Db,
  parent: Lease,
  to: { via_id: string } | { chat_id: string } | { shell: 1 },
): Promise<Lease> {
  return findOrMake(database, parent.user_id, { parent_id: parent.id, ...to }, (db) =>
    requireLease(db, parent.id),
  );
}

/** `base` checks the access, and gives a new lease's other fields. The lock keeps a sign-out everywhere from passing meanwhile. */
async function findOrMake(
  database: Db,
  user: string | null,
  wanted: Partial<Lease>,
  base: (db: Db) => Promise<Omit<Lease, "id" | "via_id" | "chat_id">>,
): Promise<Lease> {
  const find = (db: Db) =>
    db
      .selectFrom("leases")
      .selectAll()
      .where((row) => row.and(wanted))
      .executeTakeFirst();
  const make = async (db: Db) => {
    const lease = { ...(await base(db)), via_id: null, chat_id: null, ...wanted, id: randomId() };
    await db.insertInto("leases").values(lease).execute();
    return lease;
  };
  return (
    (await find(database)) ??
    exclusively(database, `credentials ${user}`, async (db) => (await find(db)) ?? make(db))
  );
}

/** The leases in force. A row is not enough: its key may have expired, or its share lapsed with its terminal. */
function inForce(db: Db) {
  return db
    .selectFrom("leases")
    .leftJoin("credentials", "credentials.id", "leases.key_id")
    .leftJoin("chats", "chats.id", "leases.chat_id")
    .where((row) => row.or([row("expires", "is", null), row("expires", ">", Date.now())]))
    .where((row) => row.or([row("chat_id", "is", null), row("access", "=", "drive")]));
}

export async function requireLease(db: Db, id: string): Promise<Lease> {
  const lease = await inForce(db).selectAll("leases").where("leases.id", "=", id).executeTakeFirst();
  if (!lease) throw notAccepted();
  return lease;
}

/** Those of these leases that are not in force. One that the hub doesn't know, as after a restore, has ended too. */
export async function endedAmong(db: Db, ids: readonly string[], workspace?: string): Promise<string[]> {
  const ended = new Set(ids);
  let living = inForce(db).select("leases.id");
  if (workspace) living = living.where("leases.workspace_id", "=", workspace);
  for (let from = 0; from < ids.length; from += IDS_PER_QUERY) {
    const batch = ids.slice(from, from + IDS_PER_QUERY);
    for (const { id } of await living.where("leases.id", "in", batch).execute()) ended.delete(id);
  }
  return [...ended];
}

/** Ends the leases that have these values, and so their work. `except` spares one credential's. */
export async function endLeases(
  { db, bus }: { db: Db; bus: Bus },
  which: Partial<Pick<Lease, "user_id" | "sign_in" | "chat_id" | "shell">>,
  except = "",
): Promise<void> {
  await db
    .deleteFrom("leases")
    .where((row) => row.and(which))
    .where("credential_id", "!=", except)
    .execute();
  bus.publish("leases", EVERYONE, null);
}

/** Lets the work of a device's login outlive that key. It still ends with a key behind it, and with a sign-out everywhere. */
export async function releaseLeases(db: Db, { id, parent_id }: Credential): Promise<void> {
  await updateRows(db, "leases", { key_id: id }, { key_id: parent_id });
}
