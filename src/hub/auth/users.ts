import { FarhandError, FieldError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import type { Account, Permission } from "../../protocol/http.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { type Credential, notAccepted } from "./credentials.ts";
import { findNamed, requireFreeName } from "./names.ts";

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
  return exclusively(database, "team", async (db) => {
    const workspace =
      (await findNamed(db, "workspaces", wanted.workspace)) ?? (await addWorkspace(db, wanted.workspace)).id;
    const user = (await findNamed(db, "users", wanted.name)) ?? (await addUser(db, wanted.name));
    await joinWorkspace(db, user, workspace);
    const had = (await memberNamed(db, wanted.name, wanted.workspace)).user;
    const permissions = JSON.stringify([...new Set([...had.permissions, ...wanted.permissions])]);
    const admin = flag(had.admin || wanted.admin);
    await updateRows(db, "users", { id: user }, { admin, permissions });
    return requireMember(db, { user_id: user, workspace_id: workspace });
  });
}

/** Throws `auth` unless the user is still in the workspace, and not disabled. Through a limited credential, nobody is an admin of the hub. */
export async function requireMember(
  db: Db,
  credential: Pick<Credential, "user_id" | "workspace_id"> & Partial<Pick<Credential, "limited">>,
): Promise<Member> {
  const member = await findMember(db, credential);
  if (!member) throw notAccepted();
  return credential.limited ? { ...member, user: { ...member.user, admin: false } } : member;
}

export async function memberNamed(db: Db, name: string, workspace: string): Promise<Member> {
  const user = await requireUser(db, name);
  const workspace_id = await findNamed(db, "workspaces", workspace);
  const member = workspace_id && (await findMember(db, { user_id: user.id, workspace_id }));
  if (member) return member;
  if (user.disabled)
    throw new FarhandError(
      "denied",
      `${user.name} is disabled. "farhand hub user enable" lets them back in.`,
    );
  throw new FarhandError(
    "not_found",
    `${name} is not in the workspace "${workspace}". "farhand hub user add" adds them.`,
  );
}

/** Finds a user by id or by name, even a disabled one. */
export async function requireUser(db: Db, given: string): Promise<Tables["users"]> {
  const withId = (id = "") => findRow(db, "users", { id });
  const user = (await withId(given)) ?? (await withId(await findNamed(db, "users", given)));
  if (user) return user;
  throw new FieldError(
    "not_found",
    "user",
    `There is no user "${given}". An admin can invite them, or run "farhand hub user add".`,
  );
}

/** Where a sign-in that names no workspace starts. Undefined: the user is disabled, or in none. */
export async function firstMembership(db: Db, user_id: string): Promise<Member | undefined> {
  const first = await db
    .selectFrom("members")
    .innerJoin("workspaces", "workspaces.id", "members.workspace_id")
    .select("workspace_id")
    .where("user_id", "=", user_id)
    .orderBy("created")
    .executeTakeFirst();
  return first && findMember(db, { user_id, ...first });
}

export async function joinWorkspace(db: Db, user_id: string, workspace_id: string): Promise<void> {
  await db
    .insertInto("members")
    .values({ workspace_id, user_id, admin: 0 })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export function workspacesOf(db: Db, user: string): Promise<Member["workspace"][]> {
  const joined = db.selectFrom("workspaces").innerJoin("members", "members.workspace_id", "workspaces.id");
  return joined.select(["id", "name"]).where("user_id", "=", user).orderBy("name").execute();
}

export function findWorkspace(db: Db, id: string): Promise<Member["workspace"] | undefined> {
  return db.selectFrom("workspaces").select(["id", "name"]).where("id", "=", id).executeTakeFirst();
}

export async function requireWorkspace(db: Db, id: string): Promise<Member["workspace"]> {
  const workspace = await findWorkspace(db, id);
  if (workspace) return workspace;
  throw new FarhandError("not_found", `There is no workspace ${id}.`);
}

export async function findMember(db: Db, ids: Pick<Credential, "user_id" | "workspace_id">) {
  const row = await db
    .selectFrom("members")
    .innerJoin("users", "users.id", "members.user_id")
    .innerJoin("workspaces", "workspaces.id", "members.workspace_id")
    .select(["users.id", "users.name", "users.admin", "users.permissions"])
    .select(["workspaces.name as workspace", "members.admin as workspace_admin"])
    .where("users.disabled", "=", 0)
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

export async function addUser(db: Db, name: string): Promise<string> {
  const row = await newRow(db, "users", name);
  await db
    .insertInto("users")
    .values({ ...row, admin: 0, permissions: "[]", disabled: 0 })
    .execute();
  return row.id;
}

export async function addWorkspace(db: Db, name: string): Promise<Member["workspace"]> {
  const row = await newRow(db, "workspaces", name);
  await db.insertInto("workspaces").values(row).execute();
  return { id: row.id, name: row.name };
}

async function newRow(db: Db, table: "users" | "workspaces", name: string) {
  return { id: randomId(), name: await requireFreeName(db, table, name), created: Date.now() };
}
