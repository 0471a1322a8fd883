import { sql } from "kysely";
import { FarhandError } from "../../base/errors.ts";
import { deleteUser, listUsers, updateUser } from "../admin/people.ts";
import { deleteWorkspace, listMembers, removeMember, setRole } from "../admin/workspaces.ts";
import { readAudit, recordChange } from "../auth/audit.ts";
import { isFullSignIn, keyBehind, refuseIfLimited } from "../auth/credentials.ts";
import { createKey, expireKey, listKeys, revokeKey } from "../auth/keys.ts";
import { requirePermission, setAgents } from "../auth/permissions.ts";
import type { Principal } from "../auth/principal.ts";
import { invitationLink, signOutEverywhere } from "../auth/sign-in.ts";
import {
  addUser,
  addWorkspace,
  joinWorkspace,
  requireMember,
  requireUser,
  requireWorkspace,
} from "../auth/users.ts";
import type { HandlersOf } from "../http/handlers.ts";
import type { Db } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

type TeamHandlers = HandlersOf<"users." | "keys." | "workspaces." | "members." | "agents." | "audit.">;

export const teamRoutes: TeamHandlers = {
  "agents.set": ({ on }, context) => setAgents(context, on),
  "audit.list": (query, { db }) => readAudit(db, query),

  "users.list": (_input, { db }) => listUsers(db),

  "users.invite": ({ name, workspace, ...change }, context) =>
    exclusively(context.db, "team", async (db) => {
      const locked = { ...context, db };
      const place = await requireWorkspace(db, workspace);
      const user = await requireUser(db, await addUser(db, name));
      await joinWorkspace(db, user.id, workspace);
      await recordChange(locked, "user.add", user.name, { workspace: place.name });
      await updateUser(locked, user.id, change);
      return { id: user.id, link: await invitationLink(locked, user, context.hubUrl) };
    }),

  async "users.update"({ user, ...change }, context) {
    const self = (await requireUser(context.db, user)).id === context.actor.user.id;
    if (self && (change.disabled || change.admin === false))
      throw new FarhandError("denied", "You can't disable or demote yourself. Another admin can.");
    await updateUser(context, user, change, { precondition: (db) => requireStillAdmin(db, context.actor) });
  },

  async "users.delete"({ user, remove_machines: removeMachines }, context) {
    const { id } = await requireUser(context.db, user);
    if (id === context.actor.user.id)
      throw new FarhandError("denied", "You can't delete yourself. Another admin can.");
    await deleteUser(context, id, {
      removeMachines,
      precondition: (db) => requireStillAdmin(db, context.actor),
    });
  },

  async "users.reset"({ user: given }, context) {
    const user = await requireUser(context.db, given);
    if (user.id === context.actor.user.id && !isFullSignIn(context.actor.credential))
      throw new FarhandError(
        "denied",
        `A key can't set its own user's password. Use "farhand hub user invite".`,
      );
    return { link: await invitationLink(context, user, context.hubUrl) };
  },

  "users.signOut": async ({ user }, context) =>
    signOutEverywhere(context, await requireUser(context.db, user), {
      reason: "An admin has signed you out everywhere.",
    }),

  "keys.list": (_input, { db, actor }) => listKeys(db, actor),
  "keys.listAll": (_input, { db }) => listKeys(db),
  async "keys.create"({ kind, name, expires_in, shared, single_use }, context) {
    const { db, actor } = context;
    if (kind === "api" && (shared || single_use))
      throw new FarhandError("invalid", "Only an enrolment key can be shared or for a single use.");
    if (shared) refuseIfLimited(actor.credential);
    if (shared && !actor.workspaceAdmin)
      throw new FarhandError("denied", "Only an admin of the workspace can enrol shared machines.");
    // A shared machine spends the workspace's credits.
    if (shared) await requirePermission(db, actor, "run");
    const lifetimeMs = expires_in && expires_in * 1000;
    return createKey(context, actor, {
      kind,
      name,
      shared,
      singleUse: single_use,
      lifetimeMs,
      parent: keyBehind(actor.credential),
    });
  },
  "keys.expire": ({ key, expires }, context) => expireKey(context, key, Date.parse(expires), context.actor),
  "keys.revoke": ({ key }, context) => revokeKey(context, key, context.actor),

  "workspaces.list": (_input, { db }) =>
    db
      .selectFrom("workspaces")
      .select(["id", "name", countIn("members").as("members"), countIn("machines").as("machines")])
      .orderBy("name")
      .execute(),

  "workspaces.create": ({ name }, { db, actor }) =>
    exclusively(db, "team", async (db) => {
      const workspace = await addWorkspace(db, name);
      await joinWorkspace(db, actor.user.id, workspace.id);
      await recordChange({ db, actor }, "workspace.create", workspace.name);
      return workspace;
    }),

  async "workspaces.delete"({ workspace }, context) {
    const { db, actor } = context;
    const { id, name } = await requireWorkspace(db, workspace);
    if (id === actor.workspace.id)
      throw new FarhandError("conflict", `You are signed in to ${name}. Switch to another workspace first.`);
    await deleteWorkspace(context, { id, name });
  },

  "members.list": ({ workspace }, { db }) => listMembers(db, workspace),

  "members.put": (wanted, context) =>
    exclusively(context.db, "team", async (db) => {
      const { id } = await requireWorkspace(db, wanted.workspace);
      await joinWorkspace(db, (await requireUser(db, wanted.user)).id, id);
      await setRole({ ...context, db }, wanted);
    }),

  "members.update": (wanted, context) => setRole(context, wanted),

  async "members.remove"({ workspace, user }, context) {
    const { db, actor } = context;
    const leaving = await requireUser(db, user);
    if (leaving.id === actor.user.id && workspace === actor.workspace.id)
      throw new FarhandError(
        "denied",
        "You can't remove yourself from the workspace that you are signed in to.",
      );
    if (leaving.admin && !actor.user.admin)
      throw new FarhandError(
        "denied",
        `${leaving.name} is an admin of the hub, so only another can remove them.`,
      );
    await removeMember(context, leaving, await requireWorkspace(db, workspace));
  },
};

/** Two admins who remove each other at once must not leave the hub with none, so this is checked under the lock. */
async function requireStillAdmin(db: Db, { credential }: Principal): Promise<void> {
  if ((await requireMember(db, credential)).user.admin) return;
  throw new FarhandError("denied", "You are no longer an admin of the hub.");
}

function countIn(table: "members" | "machines") {
  return sql<number>`(select count(*) from ${sql.table(table)} where workspace_id = workspaces.id)`;
}
