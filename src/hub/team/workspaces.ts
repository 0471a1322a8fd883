import { FarhandError } from "../../base/errors.ts";
import { type Acting, recordChange } from "../audit.ts";
import { endCredentials } from "../auth/credentials.ts";
import { addWorkspace, join, requireUser, requireWorkspace } from "../auth/users.ts";
import type { HandlersOf } from "../http/handlers.ts";
import { exclusively } from "../store/locks.ts";
import { flag } from "../store/tables.ts";

export const workspaceRoutes: HandlersOf<"workspaces." | "members."> = {
  async "workspaces.list"(_input, { db }) {
    const rows = await db
      .selectFrom("workspaces")
      .select(({ selectFrom, fn }) => [
        "id",
        "name",
        selectFrom("members")
          .select(fn.countAll().as("n"))
          .whereRef("workspace_id", "=", "workspaces.id")
          .as("members"),
        selectFrom("machines")
          .select(fn.countAll().as("n"))
          .whereRef("workspace_id", "=", "workspaces.id")
          .as("machines"),
      ])
      .orderBy("name")
      .execute();
    return rows.map((row) => ({ ...row, members: Number(row.members), machines: Number(row.machines) }));
  },

  "workspaces.create": ({ name }, { db, actor, member }) =>
    exclusively(db, "team", async (db) => {
      const workspace = await addWorkspace(db, name);
      await join(db, member.user.id, workspace.id);
      await recordChange({ db, actor }, "workspace.create", workspace.name);
      return workspace;
    }),

  async "workspaces.delete"({ workspace }, visit) {
    const { db, member } = visit;
    const { id, name } = await requireWorkspace(db, workspace);
    if (id === member.workspace.id)
      throw new FarhandError("conflict", `You are signed in to ${name}. Switch to another workspace first.`);
    if (await db.selectFrom("machines").select("id").where("workspace_id", "=", id).executeTakeFirst())
      throw new FarhandError("conflict", `${name} still has machines. Remove them first.`);
    await endCredentials(
      visit,
      await db.selectFrom("credentials").select("id").where("workspace_id", "=", id).execute(),
    );
    // A machine that has moved to another workspace leaves its copies behind.
    await db.deleteFrom("chats").where("workspace_id", "=", id).execute();
    await db.deleteFrom("workspaces").where("id", "=", id).execute();
    await recordChange(visit, "workspace.delete", name);
  },

  async "members.list"({ workspace }, { db }) {
    const rows = await db
      .selectFrom("members")
      .innerJoin("users", "users.id", "members.user_id")
      .select(["id", "name", "members.admin"])
      .where("workspace_id", "=", (await requireWorkspace(db, workspace)).id)
      .orderBy("name")
      .execute();
    return rows.map((row) => ({ ...row, admin: row.admin === 1 }));
  },

  async "members.put"({ workspace, user, admin }, visit) {
    const { db } = visit;
    const [place, { id, name }] = [await requireWorkspace(db, workspace), await requireUser(db, user)];
    await join(db, id, workspace);
    await db
      .updateTable("members")
      .set({ admin: flag(admin) })
      .where("workspace_id", "=", workspace)
      .where("user_id", "=", id)
      .execute();
    await recordChange(visit, "member.set", name, { workspace: place.name, admin });
    if (!admin) visit.bus.publish("demoted", id, null);
  },

  async "members.remove"({ workspace, user }, visit) {
    const { member, db } = visit;
    const leaving = await requireUser(db, user);
    if (leaving.id === member.user.id && workspace === member.workspace.id)
      throw new FarhandError(
        "denied",
        "You can't remove yourself from the workspace that you are signed in to.",
      );
    if (leaving.admin && !member.user.admin)
      throw new FarhandError(
        "denied",
        `${leaving.name} is an admin of the hub, so only another can remove them.`,
      );
    await removeMember(visit, leaving, await requireWorkspace(db, workspace));
  },
};

type Named = { id: string; name: string };

/** Their machines and chats stay, for an admin to remove or for their return. */
async function removeMember(acting: Acting, user: Named, workspace: Named): Promise<void> {
  const { db } = acting;
  await db
    .deleteFrom("members")
    .where("workspace_id", "=", workspace.id)
    .where("user_id", "=", user.id)
    .execute();
  await endCredentials(
    acting,
    await db
      .selectFrom("credentials")
      .select("id")
      .where("workspace_id", "=", workspace.id)
      .where("user_id", "=", user.id)
      .execute(),
  );
  await recordChange(acting, "member.remove", user.name, { workspace: workspace.name });
}
