import { isDeepStrictEqual } from "node:util";
import type { Key } from "../../protocol/routes/account.ts";
import { listKeys } from "../auth/keys.ts";
import { deleteMachine } from "../machines/registry.ts";
import { deleteRows, findRow, findRows, updateRows } from "../store/rows.ts";
import { readSetting, removeSetting, writeSetting } from "../store/settings.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";

/*
 * A backup holds access that may have been ended since. These functions close it again in a restored database: exactly, if
 * the database that it replaces can be read, and otherwise wholesale. They never give anyone more than the backup did.
 */

const ROWS_PER_INSERT = 500;

/** How many of each were closed again. */
export type Closed = Record<"keys and sign-ins" | "people" | "memberships" | "machines" | "chats", number>;

/** What may have been ended since the backup, and that only an admin can know. */
export interface ToCheck {
  keys: Key[];
  people: string[];
}

/** Why `later` can't say what has been closed since `restored` was backed up. Undefined: it can. */
export async function whyNotComparable(restored: Db, later: Db): Promise<string | undefined> {
  if ((await readSetting(later, "id")) !== (await readSetting(restored, "id"))) return "it is another hub's";
  const last = await lastId(restored, "audit");
  const knowsLast = !last || (await findRow(later, "audit", { id: last }));
  if (!knowsLast) return "it is older than the backup";
  return (await readSetting(later, "backed_up")) ? "it is itself a copy of a backup" : undefined;
}

/** Leaves only the access that both databases give. */
export async function carryOver(db: Db, later: Db): Promise<Closed> {
  await db.deleteFrom("device_requests").execute();
  await closeRuns(db);
  const closed = {
    "keys and sign-ins": await carryCredentials(db, later),
    people: await carryUsers(db, later),
    memberships: await carryMembers(db, later),
    machines: await carryMachines(db, later),
    chats: await carryChats(db, later),
  };
  await carryDeletions(db, later);
  await carryLeases(db, later);
  await carrySwitches(db, later);
  // The audit log says who closed what, and the ledger holds people to their budgets.
  for (const log of ["audit", "ledger"] as const) await carryLog(db, later, log);
  return closed;
}

/** A run may have gone on after the backup was taken, so one that is driven or retried from there could repeat itself. */
async function closeRuns(db: Db): Promise<void> {
  await db
    .updateTable("runs")
    .set({ status: "stopped", ended: Date.now(), locked: "[]" })
    .where("ended", "is", null)
    .execute();
  await db.updateTable("runs").set({ restored: 1 }).execute();
  // A schedule or a trigger may have been removed since, so each waits for its author. Its notices may have been sent.
  await db.updateTable("routines").set({ lease_id: "" }).execute();
  await db.updateTable("notices").set({ pushed: 1, post_at: null }).execute();
}

/** Ends every share and sign-in, and all work under way. Keys that were made on purpose stay, since scripts depend on them. */
export async function closeAll(db: Db): Promise<ToCheck> {
  await db.deleteFrom("device_requests").execute();
  await db.deleteFrom("leases").execute();
  await closeRuns(db);
  await db
    .deleteFrom("credentials")
    .where((row) => row.or([row("kind", "in", ["cookie", "link", "invite"]), row("login", "=", 1)]))
    .execute();
  await db.updateTable("chats").set({ access: null, shared_by: null, sharer_id: null }).execute();
  const people = await db
    .selectFrom("users")
    .select("name")
    .where("disabled", "=", 0)
    .orderBy("name")
    .execute();
  return { keys: await listKeys(db), people: people.map(({ name }) => name) };
}

/** Each row of the restored table, beside the same row as it was later, if it was still there. */
async function paired<Name extends "credentials" | "users" | "machines" | "chats">(
  db: Db,
  later: Db,
  table: Name,
) {
  const rowsOf = async (source: Db) =>
    (await source.selectFrom<keyof Tables>(table).selectAll().execute()) as unknown as Tables[Name][];
  const now = new Map((await rowsOf(later)).map((row) => [row.id, row]));
  return (await rowsOf(db)).map((row) => [row, now.get(row.id)] as const);
}

async function carryCredentials(db: Db, later: Db): Promise<number> {
  let closed = 0;
  for (const [{ id, expires }, now] of await paired(db, later, "credentials")) {
    if (!now) await deleteRows(db, "credentials", { id });
    // An end is only ever brought forward.
    else if (now.expires !== expires) await updateRows(db, "credentials", { id }, { expires: now.expires });
    else continue;
    closed++;
  }
  return closed;
}

/** A password or an address that was replaced must not let its holder in again. */
async function carryUsers(db: Db, later: Db): Promise<number> {
  const users = await paired(db, later, "users");
  // These columns are unique, and two people may have swapped their values.
  await db.updateTable("users").set({ email: null, sso_subject: null }).execute();
  let closed = 0;
  for (const [then, now = { ...then, disabled: flag(true), email: null, sso_subject: null }] of users) {
    const kept: string[] = JSON.parse(now.permissions);
    const budgets = [then.budget, now.budget].filter((budget) => budget !== null);
    const least = {
      disabled: flag(!!(then.disabled || now.disabled)),
      admin: flag(!!(then.admin && now.admin)),
      permissions: JSON.stringify(JSON.parse(then.permissions).filter((name: string) => kept.includes(name))),
      budget: budgets.length > 0 ? Math.min(...budgets) : null,
      password: now.password,
      email: now.email,
      sso_subject: now.sso_subject,
    };
    await updateRows(db, "users", { id: then.id }, least);
    if (!isDeepStrictEqual({ ...then, ...least }, { ...then })) closed++;
  }
  return closed;
}

async function carryMembers(db: Db, later: Db): Promise<number> {
  let closed = 0;
  for (const { admin, ...ids } of await db.selectFrom("members").selectAll().execute()) {
    const now = await findRow(later, "members", ids);
    if (!now) await deleteRows(db, "members", ids);
    else if (now.admin < admin) await updateRows(db, "members", ids, now);
    else continue;
    closed++;
  }
  return closed;
}

async function carryMachines(db: Db, later: Db): Promise<number> {
  const removed = (await paired(db, later, "machines")).filter(([, now]) => !now);
  for (const [machine] of removed) await deleteMachine(db, machine);
  return removed.length;
}

async function carryChats(db: Db, later: Db): Promise<number> {
  const breadth = (access: Tables["chats"]["access"]) => [null, "watch", "drive"].indexOf(access);
  let closed = 0;
  for (const [then, now] of await paired(db, later, "chats")) {
    const { id } = then;
    // A terminal session's audience is set again by its machine's next link.
    if (!now || now.for_approvers < then.for_approvers) await deleteRows(db, "chats", { id });
    else if (now.deleted > then.deleted) {
      await deleteRows(db, "chat_events", { chat_id: id });
      await updateRows(db, "chats", { id }, { deleted: 1, title: "", directory: "" });
    } else if (breadth(now.access) < breadth(then.access))
      await updateRows(db, "chats", { id }, { access: now.access, shared_by: now.shared_by });
    else continue;
    closed++;
  }
  return closed;
}

/** Keeps the deletions that machines have yet to hear of, or their next links would bring the chats back. */
async function carryDeletions(db: Db, later: Db): Promise<void> {
  const [machines, workspaces] = [await idsIn(db, "machines"), await idsIn(db, "workspaces")];
  for (const deletion of await findRows(later, "chat_orders", { title: null })) {
    const chat = await findRow(later, "chats", { id: deletion.chat_id });
    if (!chat || !machines.has(chat.machine_id) || !workspaces.has(chat.workspace_id)) continue;
    await db
      .insertInto("chats")
      .values(chat)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    await deleteRows(db, "chat_orders", { chat_id: chat.id });
    await db.insertInto("chat_orders").values(deletion).execute();
  }
}

/** Work that is under way goes on, unless the restored hub doesn't know its key or its person. */
async function carryLeases(db: Db, later: Db): Promise<void> {
  await db.deleteFrom("leases").execute();
  const members = await db.selectFrom("members").selectAll().execute();
  const known = new Set<string | null>([
    null,
    ...members.map(({ workspace_id, user_id }) => `${workspace_id} ${user_id}`),
    ...(await idsIn(db, "credentials")),
    ...(await idsIn(db, "machines")),
    ...(await idsIn(db, "chats")),
  ]);
  const pending = await later.selectFrom("leases").selectAll().execute();
  const isReady = ({ id, workspace_id, user_id, key_id, parent_id, via_id, chat_id }: Tables["leases"]) =>
    !known.has(id) &&
    [`${workspace_id} ${user_id}`, key_id, parent_id, via_id, chat_id].every((one) => known.has(one));
  // Each round takes those whose parent the last one brought.
  for (let ready = pending.filter(isReady); ready.length > 0; ready = pending.filter(isReady)) {
    for (const lease of ready) {
      await db.insertInto("leases").values(lease).execute();
      known.add(lease.id);
    }
  }
}

async function carrySwitches(db: Db, later: Db): Promise<void> {
  if ((await readSetting(later, "agents")) !== "on") await writeSetting(db, "agents", "off");
  // Whom single sign-on admits can't be merged, so it is as it was last set.
  const sso = await readSetting(later, "sso");
  await (sso === undefined ? removeSetting(db, "sso") : writeSetting(db, "sso", sso));
  const lent = await findRows(later, "models", { agent: 1 });
  const names = ["", ...lent.map(({ name }) => name)];
  await db.updateTable("models").set({ agent: 0 }).where("name", "not in", names).execute();
}

async function carryLog(db: Db, later: Db, table: "audit" | "ledger"): Promise<void> {
  for (let after = (await lastId(db, table)) ?? ""; ; ) {
    const rows = await later
      .selectFrom(table)
      .selectAll()
      .where("id", ">", after)
      .orderBy("id")
      .limit(ROWS_PER_INSERT)
      .execute();
    const last = rows.at(-1);
    if (!last) return;
    await db
      .insertInto(table)
      .values(rows)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    after = last.id;
  }
}

/** A log's ids sort by age. */
async function lastId(db: Db, table: "audit" | "ledger"): Promise<string | undefined> {
  return (await db.selectFrom(table).select("id").orderBy("id", "desc").limit(1).executeTakeFirst())?.id;
}

async function idsIn(
  db: Db,
  table: "credentials" | "machines" | "workspaces" | "chats",
): Promise<Set<string>> {
  return new Set((await db.selectFrom(table).select("id").execute()).map(({ id }) => id));
}
