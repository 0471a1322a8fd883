import { FarhandError } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import { firstNames } from "../../base/lists.ts";
import type { Workspace } from "../../protocol/http.ts";
import type { Output, Parsed } from "../../protocol/routes/table.ts";
import { type ActorContext, recordChange } from "../auth/audit.ts";
import { endCredentials } from "../auth/credentials.ts";
import { readSso } from "../auth/sso-provider.ts";
import { findMember, type Member, requireUser, requireWorkspace, workspacesOf } from "../auth/users.ts";
import { listChats } from "../chats/chats.ts";
import { deleteRows, findRow, findRows, updateRows } from "../store/rows.ts";
import { type Db, flag } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

const PEOPLE_NAMED = 5;

export async function listMembers(db: Db, workspace: string): Promise<Output<"members.list">> {
  const rows = await db
    .selectFrom("members")
    .innerJoin("users", "users.id", "members.user_id")
    .select(["id", "name", "members.admin", "users.admin as hub_admin"])
    .where("workspace_id", "=", (await requireWorkspace(db, workspace)).id)
    .orderBy("name")
    .execute();
  return rows.map(({ admin, hub_admin, ...person }) => ({
    ...person,
    admin: admin === 1 || hub_admin === 1,
    hub_admin: hub_admin === 1,
  }));
}

/** Sets the role of someone who is a member already. With no `admin`, it stays as it is. */
export async function setRole(
  context: ActorContext,
  { workspace, user, admin }: Parsed<"members.put">,
): Promise<void> {
  const { db } = context;
  const [place, { id, name }] = [await requireWorkspace(db, workspace), await requireUser(db, user)];
  const membership = { workspace_id: workspace, user_id: id };
  if (!(await findRow(db, "members", membership)))
    throw new FarhandError("not_found", `${name} is not a member of ${place.name}.`);
  if (admin !== undefined) await updateRows(db, "members", membership, { admin: flag(admin) });
  await recordChange(context, "member.set", name, { workspace: place.name, admin });
  if (admin === false) context.bus.publish("demoted", id, null);
}

/** Takes a user out of a workspace. Their machines and chats stay, for an admin to remove or for their return. */
export async function removeMember(context: ActorContext, user: Person, workspace: Workspace): Promise<void> {
  const membership = { workspace_id: workspace.id, user_id: user.id };
  await exclusively(context.db, "team", async (db) => {
    await deleteRows(db, "members", membership);
    const ended = await findRows(db, "credentials", membership);
    await endCredentials({ ...context, db }, ended, `You were removed from the workspace ${workspace.name}.`);
  });
  // A tab's socket can still be in a workspace that its sign-in has just switched from.
  context.bus.publish("demoted", user.id, null);
  await recordChange(context, "member.remove", user.name, { workspace: workspace.name });
}

export function deleteWorkspace(context: ActorContext, { id, name }: Workspace): Promise<void> {
  return exclusively(context.db, "team", async (db) => {
    const obstacle = await whatNeeds(db, { id, name });
    if (obstacle) throw new FarhandError("conflict", obstacle);
    const ended = await findRows(db, "credentials", { workspace_id: id });
    await endCredentials({ ...context, db }, ended, `The workspace ${name} was deleted.`);
    // A machine that has moved to another workspace leaves its copies behind.
    await deleteRows(db, "chats", { workspace_id: id });
    await deleteRows(db, "workspaces", { id });
    await recordChange({ ...context, db }, "workspace.delete", name);
  });
}

/** What would break without this workspace, and what to do about it. */
async function whatNeeds(db: Db, { id, name }: Workspace): Promise<string | undefined> {
  if (await findRow(db, "machines", { workspace_id: id }))
    return `${name} still has machines. Remove them first.`;
  if ((await readSso(db))?.workspace === id)
    return `People who arrive by single sign-on join ${name}. Choose another workspace under Admin → Single sign-on first.`;
  const stranded = await db
    .selectFrom("users")
    .select("name")
    .where("id", "in", db.selectFrom("members").select("user_id").where("workspace_id", "=", id))
    .where("id", "not in", db.selectFrom("members").select("user_id").where("workspace_id", "!=", id))
    .orderBy("name")
    .execute();
  if (stranded.length === 0) return undefined;
  const names = stranded.map((user) => user.name);
  return `${name} is the only workspace of ${firstNames(names, PEOPLE_NAMED)}. Add them to another, or delete them, first.`;
}

/** Another of the person's workspaces, in which they could open this. */
export async function locate(db: Db, { user, workspace }: Member, { kind, id }: Parsed<"account.locate">) {
  const isIn = {
    machine: ({ workspace }: Member) => findRow(db, "machines", { id, workspace_id: workspace.id }),
    run: ({ workspace }: Member) => findRow(db, "runs", { id, workspace_id: workspace.id, user_id: user.id }),
    chat: async (member: Member) => (await listChats(db, member, { id })).some((chat) => chat.id === id),
  }[kind];
  for (const other of await workspacesOf(db, user.id)) {
    if (other.id === workspace.id) continue;
    const member = await findMember(db, { user_id: user.id, workspace_id: other.id });
    if (member && (await isIn(member))) return other;
  }
  return null;
}

/** Has every open tab read people, workspaces and models again. */
export async function announceTeamChange({ db, bus }: Pick<ActorContext, "db" | "bus">): Promise<void> {
  for (const { id } of await db.selectFrom("workspaces").select("id").execute())
    bus.publish("workspace", id, { name: "team.changed", params: {} });
}
