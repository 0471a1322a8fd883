import { FarhandError } from "../../base/errors.ts";
import type { User, UserChange } from "../../protocol/routes/admin.ts";
import { type Acting, recordChange } from "../audit.ts";
import { signOutEverywhere } from "../auth/browser-session.ts";
import { isFullSignIn } from "../auth/guard.ts";
import { endLeases } from "../auth/leases.ts";
import { invitationLink } from "../auth/passwords.ts";
import { addUser, join, requireMember, requireUser, requireWorkspace } from "../auth/users.ts";
import type { HandlersOf } from "../http/handlers.ts";
import { spentThisMonth } from "../ledger/ledger.ts";
import { exclusively } from "../store/locks.ts";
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

/** A disabled user's keys are kept but refused, and work again if they are let back in. The work that they had begun does not. */
export async function updateUser(acting: Acting, given: string, change: UserChange): Promise<void> {
  const { db, bus } = acting;
  const user = await requireUser(db, given);
  const { email = user.email, budget, admin, disabled, permissions } = change;
  const rival =
    email &&
    (await db
      .selectFrom("users")
      .select("name")
      .where("email", "=", email)
      .where("id", "!=", user.id)
      .executeTakeFirst());
  if (rival) throw new FarhandError("conflict", `${email} is already ${rival.name}'s address.`);
  await db
    .updateTable("users")
    .set({
      email,
      budget,
      admin: admin === undefined ? undefined : flag(admin),
      disabled: disabled === undefined ? undefined : flag(disabled),
      permissions: permissions && JSON.stringify([...new Set(permissions)]),
      // Another address means another person at the provider.
      sso_subject: email === user.email ? undefined : null,
    })
    .where("id", "=", user.id)
    .execute();
  await recordChange(acting, "user.update", user.name, change);
  if (admin === false) bus.publish("demoted", user.id, null);
  if (permissions && !(permissions.includes("run") && permissions.includes("terminal")))
    await endLeases(acting, { user_id: user.id, shell: 1 });
  if (!disabled) return;
  await signOutEverywhere(acting, user);
  await endLeases(acting, { user_id: user.id });
  const keys = await db.selectFrom("credentials").select("id").where("user_id", "=", user.id).execute();
  for (const { id } of keys) bus.publish("revoked", id, null);
}

export const peopleRoutes: HandlersOf<"users."> = {
  "users.list": (_input, { db }) => listUsers(db),

  "users.invite": ({ name, workspace, ...change }, visit) =>
    exclusively(visit.db, "team", async (db) => {
      const acting = { ...visit, db };
      const place = await requireWorkspace(db, workspace);
      const user = await requireUser(db, await addUser(db, name));
      await join(db, user.id, workspace);
      await recordChange(acting, "user.add", user.name, { workspace: place.name });
      await updateUser(acting, user.id, change);
      return { id: user.id, link: await invitationLink(acting, user, visit.hubUrl) };
    }),

  async "users.update"({ user, ...change }, visit) {
    const self = (await requireUser(visit.db, user)).id === visit.member.user.id;
    if (self && (change.disabled || change.admin === false))
      throw new FarhandError("denied", "You can't disable or demote yourself. Another admin can.");
    await exclusively(visit.db, "team", async (db) => {
      // Two admins who remove each other at once must not leave the hub with none.
      if (!(await requireMember(db, visit.credential)).user.admin)
        throw new FarhandError("denied", "You are no longer an admin of the hub.");
      await updateUser({ ...visit, db }, user, change);
    });
  },

  async "users.reset"({ user: given }, visit) {
    const user = await requireUser(visit.db, given);
    if (user.id === visit.member.user.id && !isFullSignIn(visit.credential))
      throw new FarhandError(
        "denied",
        `A key can't set its own user's password. Use "farhand hub user invite".`,
      );
    return { link: await invitationLink(visit, user, visit.hubUrl) };
  },

  "users.signOut": async ({ user }, visit) => signOutEverywhere(visit, await requireUser(visit.db, user)),
};
