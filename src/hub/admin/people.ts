import { FarhandError } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import type { Workspace } from "../../protocol/http.ts";
import type { User, UserChange } from "../../protocol/routes/admin.ts";
import { type ActorContext, recordChange } from "../auth/audit.ts";
import { endCredentials } from "../auth/credentials.ts";
import { endLeases } from "../auth/leases.ts";
import { signOutEverywhere } from "../auth/sign-in.ts";
import { requireUser } from "../auth/users.ts";
import { spentThisMonth } from "../gateway/ledger.ts";
import { deleteRows, findRow, findRows, updateRows } from "../store/rows.ts";
import { type Db, flag } from "../store/tables.ts";

export async function listUsers(db: Db): Promise<User[]> {
  const rows = await db.selectFrom("users").selectAll().orderBy("name").execute();
  const memberships = await db
    .selectFrom("members")
    .innerJoin("workspaces", "workspaces.id", "members.workspace_id")
    .select(["user_id", "id", "name", "admin"])
    .orderBy("name")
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
      workspaces: memberships.flatMap(({ user_id, admin, ...workspace }) =>
        user_id === id ? { ...workspace, admin: admin === 1 } : [],
      ),
    })),
  );
}

/** Changes a user. Disabling one ends their work for good, but their keys work again if they are let back in. */
export async function updateUser(context: ActorContext, given: string, change: UserChange): Promise<void> {
  const { db, bus } = context;
  const user = await requireUser(db, given);
  const { email = user.email, budget, admin, disabled, permissions } = change;
  const rival = email && (await findRow(db, "users", { email }));
  if (rival && rival.id !== user.id)
    throw new FarhandError("conflict", `${email} is already ${rival.name}'s address.`);
  const columns = {
    email,
    budget,
    admin: admin === undefined ? undefined : flag(admin),
    disabled: disabled === undefined ? undefined : flag(disabled),
    permissions: permissions && JSON.stringify([...new Set(permissions)]),
    // A new address may be another person's at the single sign-on provider, so the tie to it is cut.
    sso_subject: email === user.email ? undefined : null,
  };
  await updateRows(db, "users", { id: user.id }, columns);
  await recordChange(context, "user.update", user.name, change);
  if (admin === false) bus.publish("demoted", user.id, null);
  if (permissions && !(permissions.includes("run") && permissions.includes("terminal")))
    await endLeases(context, { user_id: user.id, shell: 1 });
  if (!disabled) return;
  await signOutEverywhere(context, user);
  await endLeases(context, { user_id: user.id });
  const keys = await findRows(db, "credentials", { user_id: user.id });
  for (const { id } of keys) bus.publish("revoked", id, null);
}

/** Takes a user out of a workspace. Their machines and chats stay, for an admin to remove or for their return. */
export async function removeMember(context: ActorContext, user: Person, workspace: Workspace): Promise<void> {
  const { db } = context;
  const membership = { workspace_id: workspace.id, user_id: user.id };
  await deleteRows(db, "members", membership);
  await endCredentials(context, await findRows(db, "credentials", membership));
  await recordChange(context, "member.remove", user.name, { workspace: workspace.name });
}
