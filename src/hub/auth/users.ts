import { sql } from "kysely";
import { FarhandError } from "../../protocol/errors.ts";
import type { Account, Permission } from "../../protocol/http.ts";
import { randomId } from "../../protocol/ids.ts";
import type { Stamp } from "../../protocol/records.ts";
import { type Db, flag } from "../store/tables.ts";
import { type Credential, notAccepted } from "./credentials.ts";

const NAME = /^[\p{L}\p{N}_][\p{L}\p{N} ._@+'-]{0,63}$/u;

/** A user, within one workspace. */
export type Member = Pick<Account, "user" | "workspace"> & { workspaceAdmin: boolean };

export interface NewMember {
  name: string;
  workspace: string;
  admin: boolean;
  permissions: Permission[];
}

/** Makes the user and the workspace if they are new. What an existing user already has is kept. */
export function addMember(database: Db, wanted: NewMember): Promise<Member> {
  return database.transaction().execute(async (db) => {
    const workspace =
      (await findNamed(db, "workspaces", wanted.workspace)) ?? (await addWorkspace(db, wanted));
    const user = (await findNamed(db, "users", wanted.name)) ?? (await addUser(db, wanted));
    await db
      .insertInto("members")
      .values({ workspace_id: workspace, user_id: user, admin: 0 })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const had = (await requireMember(db, { user_id: user, workspace_id: workspace })).user;
    const permissions = JSON.stringify([...new Set([...had.permissions, ...wanted.permissions])]);
    const admin = flag(had.admin || wanted.admin);
    await db.updateTable("users").set({ admin, permissions }).where("id", "=", user).execute();
    return requireMember(db, { user_id: user, workspace_id: workspace });
  });
}

/** Throws `auth` unless the user is still in the workspace. */
export async function requireMember(
  db: Db,
  ids: Pick<Credential, "user_id" | "workspace_id">,
): Promise<Member> {
  const member = await findMember(db, ids);
  if (!member) throw notAccepted();
  return member;
}

export async function memberNamed(db: Db, name: string, workspace: string): Promise<Member> {
  const user_id = await findNamed(db, "users", name);
  const workspace_id = await findNamed(db, "workspaces", workspace);
  const member = user_id && workspace_id && (await findMember(db, { user_id, workspace_id }));
  if (member) return member;
  const problem = user_id ? `${name} is not in the workspace "${workspace}"` : `There is no user "${name}"`;
  throw new FarhandError("not_found", `${problem}. "farhand hub user add" adds them.`);
}

export function workspacesOf(db: Db, user: string): Promise<Member["workspace"][]> {
  const joined = db.selectFrom("workspaces").innerJoin("members", "members.workspace_id", "workspaces.id");
  return joined.select(["id", "name"]).where("user_id", "=", user).orderBy("name").execute();
}

export async function hasWorkspace(db: Db, id: string): Promise<boolean> {
  return (await db.selectFrom("workspaces").select("id").where("id", "=", id).execute()).length > 0;
}

async function findMember(db: Db, ids: Pick<Credential, "user_id" | "workspace_id">) {
  const row = await db
    .selectFrom("members")
    .innerJoin("users", "users.id", "members.user_id")
    .innerJoin("workspaces", "workspaces.id", "members.workspace_id")
    .select(["users.id", "users.name", "users.admin", "users.permissions"])
    .select(["workspaces.name as workspace", "members.admin as workspace_admin"])
    .where("members.user_id", "=", ids.user_id)
    .where("members.workspace_id", "=", ids.workspace_id)
    .executeTakeFirst();
  return (
    row && {
      user: { id: row.id, name: row.name, admin: row.admin === 1, permissions: JSON.parse(row.permissions) },
      workspace: { id: ids.workspace_id, name: row.workspace },
      workspaceAdmin: row.admin === 1 || row.workspace_admin === 1,
    }
  );
}

async function findNamed(db: Db, table: "users" | "workspaces", name: string): Promise<string | undefined> {
  const query = db
    .selectFrom(table)
    .select("id")
    .where(sql`lower(name)`, "=", sql`lower(${tidy(name)})`);
  return (await query.executeTakeFirst())?.id;
}

async function addUser(db: Db, { name }: NewMember): Promise<string> {
  const row = newRow(name);
  await db
    .insertInto("users")
    .values({ ...row, admin: 0, permissions: "[]" })
    .execute();
  return row.id;
}

async function addWorkspace(db: Db, { workspace }: NewMember): Promise<string> {
  const row = newRow(workspace);
  await db.insertInto("workspaces").values(row).execute();
  return row.id;
}

function newRow(name: string) {
  if (NAME.test(tidy(name))) return { id: randomId(), name: tidy(name), created: Date.now() };
  const rule = "Use up to 64 letters, digits, spaces and . _ @ + ' -";
  throw new FarhandError("invalid", `"${name}" can't be a name. ${rule}`);
}

function tidy(name: string): string {
  return name.trim().normalize();
}

export function stampOf({ user, workspaceAdmin }: Member): Stamp {
  return { id: user.id, name: user.name, admin: workspaceAdmin };
}
