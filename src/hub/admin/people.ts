import { FarhandError } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import { firstNames } from "../../base/lists.ts";
import { Permission } from "../../protocol/http.ts";
import { type Named, nameOf } from "../../protocol/records.ts";
import type { User, UserChange } from "../../protocol/routes/admin.ts";
import { type ActorContext, recordChange } from "../auth/audit.ts";
import { endCredentials } from "../auth/credentials.ts";
import { endLeases } from "../auth/leases.ts";
import { requireFreeEmail, requireFreeName } from "../auth/names.ts";
import { signOutEverywhere } from "../auth/sign-in.ts";
import { requireUser } from "../auth/users.ts";
import { eraseCopy } from "../chats/copies.ts";
import { spentThisMonth } from "../gateway/ledger.ts";
import { announceRemoval, deleteMachine, type Removal } from "../machines/registry.ts";
import { deleteRows, findRows, updateRows } from "../store/rows.ts";
import { newRevision } from "../store/stamps.ts";
import { type Db, flag } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

const MACHINES_NAMED = 5;

interface Guarded {
  /** Throws if the change should no longer be made. It runs under the lock that all changes to people take. */
  precondition?(db: Db): Promise<unknown>;
}

export async function listUsers(db: Db): Promise<User[]> {
  const rows = await db.selectFrom("users").selectAll().orderBy("name").execute();
  const memberships = await db
    .selectFrom("members")
    .innerJoin("workspaces", "workspaces.id", "members.workspace_id")
    .select(["user_id", "id", "name", "admin"])
    .orderBy("name")
    .execute();
  const owned = await db
    .selectFrom("machines")
    .select(({ fn }) => ["owner_id", fn.countAll<number>().as("count")])
    .groupBy("owner_id")
    .execute();
  return Promise.all(
    rows.map(async ({ id, name, email, budget, ...row }) => ({
      id,
      name,
      email,
      admin: row.admin === 1,
      permissions: JSON.parse(row.permissions),
      disabled: row.disabled === 1,
      has_password: row.password !== null,
      has_sso: row.sso_subject !== null,
      budget,
      spent: await spentThisMonth(db, id),
      machines: owned.find(({ owner_id }) => owner_id === id)?.count ?? 0,
      workspaces: memberships.flatMap(({ user_id, admin, ...workspace }) =>
        user_id === id ? { ...workspace, admin: admin === 1 } : [],
      ),
    })),
  );
}

/** Changes a user. Disabling one ends their work for good, but their keys work again if they are let back in. */
export async function updateUser(
  outer: ActorContext,
  given: string,
  change: UserChange,
  { precondition }: Guarded = {},
): Promise<void> {
  await exclusively(outer.db, "team", async (db) => {
    await precondition?.(db);
    const context = { ...outer, db };
    const user = await requireUser(db, given);
    const { name = user.name, email = user.email, budget, admin, disabled } = change;
    if (name !== user.name) await rename(db, user, name);
    if (email && email !== user.email) await requireFreeEmail(db, email, user.id);
    const had: Permission[] = JSON.parse(user.permissions);
    const { permissions: base = had, grant = [], withdraw = [] } = change;
    const permissions = Permission.options.filter(
      (one) => (base.includes(one) || grant.includes(one)) && !withdraw.includes(one),
    );
    const columns = {
      email,
      budget,
      admin: admin === undefined ? undefined : flag(admin),
      disabled: disabled === undefined ? undefined : flag(disabled),
      permissions: JSON.stringify(permissions),
      // A new address may be another person's at the single sign-on provider, so the tie to it is cut.
      sso_subject: email === user.email ? undefined : null,
    };
    await updateRows(db, "users", { id: user.id }, columns);
    await recordChange(context, "user.update", user.name, change);
    if (admin === false) context.bus.publish("demoted", user.id, null);
    if (had.some((one) => !permissions.includes(one)))
      await endLeases(context, { user_id: user.id, shell: 1 });
    if (disabled) await shutOut(context, user);
  });
}

async function shutOut(context: ActorContext, user: Person): Promise<void> {
  await signOutEverywhere(context, user, { reason: "An admin has disabled your account." });
  await endLeases(context, { user_id: user.id });
  const keys = await findRows(context.db, "credentials", { user_id: user.id });
  for (const { id } of keys) context.bus.publish("revoked", id, null);
}

/** Gives a user a new name, also where it is stored or listed beside theirs. The logs keep the old one. */
async function rename(db: Db, user: Person, wanted: string): Promise<void> {
  const name = await requireFreeName(db, "users", wanted, user.id);
  await updateRows(db, "users", { id: user.id }, { name });
  await updateRows(db, "chats", { shared_by: user.name }, { shared_by: name, revision: newRevision() });
  await updateRows(db, "machines", { owner_id: user.id }, { revision: newRevision() });
  await updateRows(db, "settings", { name: "first_admin", value: user.name }, { value: name });
}

/**
 * Deletes a user. Their keys, runs and work end with their row, and the ledger and the audit log keep their entries.
 * Their machines can only go too, since one with no owner would be opened to the workspace's admins.
 */
export async function deleteUser(
  outer: ActorContext,
  given: string,
  options: Guarded & { removeMachines: boolean },
): Promise<void> {
  const { id, removals } = await exclusively(outer.db, "team", async (db) => {
    await options.precondition?.(db);
    const context = { ...outer, db };
    const { id, name, admin } = await requireUser(db, given);
    const heir = await anotherAdmin(db, id);
    if (admin && !heir)
      throw new FarhandError("conflict", `${name} is the hub's last admin. Make someone else one first.`);
    const machines = await findRows(db, "machines", { owner_id: id });
    if (machines.length > 0 && !options.removeMachines) throw ownsMachines(name, machines);
    await endCredentials(
      context,
      await findRows(db, "credentials", { user_id: id }),
      "An admin has deleted your account.",
    );
    const removals: Removal[] = [];
    for (const machine of machines) {
      removals.push(await deleteMachine(db, machine));
      await recordChange(context, "machine.remove", machine.hostname, { id: machine.id });
    }
    await updateRows(db, "chats", { shared_by: name }, { access: null, shared_by: null });
    if (heir) await updateRows(db, "settings", { name: "first_admin", value: name }, { value: heir.name });
    await deleteRows(db, "users", { id });
    await recordChange(context, "user.delete", name, { id });
    return { id, removals };
  });
  for (const removal of removals) announceRemoval(outer, removal);
  // Nobody can read these any more. Each takes a lock, and one transaction can hold only so many.
  for (const chat of await findRows(outer.db, "chats", { author_id: id, deleted: 0 })) {
    await eraseCopy(outer.db, chat.id);
    outer.bus.publish("narrowed", chat.id, null);
  }
}

function anotherAdmin(db: Db, than: string) {
  const admins = db.selectFrom("users").select("name").where("admin", "=", 1).where("disabled", "=", 0);
  return admins.where("id", "!=", than).orderBy("created").executeTakeFirst();
}

function ownsMachines(owner: string, machines: Named[]): FarhandError {
  const names = firstNames(machines.map(nameOf), MACHINES_NAMED);
  return new FarhandError(
    "conflict",
    `${owner} owns ${names}. Enrol those again with another key first, or remove them too (--remove-machines, or remove_machines over HTTP).`,
  );
}
