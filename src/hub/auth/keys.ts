import { FarhandError, FieldError } from "../../base/errors.ts";
import { duration } from "../../base/time.ts";
import type { Key } from "../../protocol/routes/account.ts";
import { type Db, isoTime } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { type ActorContext, recordChange } from "./audit.ts";
import {
  endCredentials,
  familyOf,
  hashSecret,
  issueCredential,
  type NewCredential,
  requireCredential,
} from "./credentials.ts";
import type { Member } from "./users.ts";

const MAX_KEYS = 500;

/** The keys in force: everyone's, or one person's in one workspace. */
export async function listKeys(db: Db, of?: Member): Promise<Key[]> {
  let query = db
    .selectFrom("credentials")
    .innerJoin("users", "users.id", "credentials.user_id")
    .innerJoin("workspaces", "workspaces.id", "credentials.workspace_id")
    .selectAll("credentials")
    .select(["users.id as user", "users.name as user_name", "workspaces.name as workspace_name"])
    .where("kind", "in", ["api", "enrol"])
    .where((row) => row.or([row("expires", "is", null), row("expires", ">", Date.now())]))
    .orderBy("credentials.created", "desc");
  if (of) query = query.where("user_id", "=", of.user.id).where("workspace_id", "=", of.workspace.id);
  return (await query.execute()).map(({ id, kind, name, created, expires, last_used, ...row }) => ({
    id,
    kind: kind === "api" ? kind : "enrol",
    name,
    user: { id: row.user, name: row.user_name },
    workspace: { id: row.workspace_id, name: row.workspace_name },
    shared: row.shared === 1,
    single_use: row.single_use === 1,
    created: isoTime(created),
    expires: expires === null ? null : isoTime(expires),
    last_used: last_used === null ? null : isoTime(last_used),
  }));
}

export async function createKey(
  context: ActorContext,
  member: Member,
  wanted: Omit<NewCredential, "user" | "workspace">,
) {
  const { db } = context;
  const { user, workspace } = member;
  const key = await issueCredential(db, {
    ...wanted,
    user: user.id,
    workspace: workspace.id,
    async precondition(db) {
      if ((await listKeys(db, member)).length < MAX_KEYS) return;
      throw new FarhandError(
        "too_large",
        `${user.name} has ${MAX_KEYS} keys in this workspace. Revoke some first.`,
      );
    },
  });
  const { id, kind, name, shared } = await requireCredential(db, hashSecret(key));
  await recordChange(context, "key.create", user.name, {
    key: id,
    kind,
    name,
    shared: shared === 1,
    workspace: workspace.name,
  });
  return { id, key };
}

/** Ends one of `asker`'s keys, or anyone's for an admin. With no `asker`, the call is from the hub's shell. */
export async function revokeKey(context: ActorContext, id: string, asker?: Member): Promise<void> {
  const key = await requireKey(context.db, id, asker);
  await endCredentials(context, [key], "The key that you signed in with was revoked.");
  await recordChange(context, "key.revoke", key.user.name, { key: id, name: key.name });
}

/** Brings a key's end forward. It is never put back, or a stolen key could keep itself alive. */
export async function expireKey(
  context: ActorContext,
  id: string,
  expires: number,
  asker?: Member,
): Promise<void> {
  const { db } = context;
  const key = await requireKey(db, id, asker);
  if (expires <= Date.now()) return revokeKey(context, id, asker);
  if (key.expires && Date.parse(key.expires) < expires)
    throw new FieldError(
      "invalid",
      "expires",
      `That key ends in ${duration(Date.parse(key.expires) - Date.now())}, and can't be made to last longer. Make a new one.`,
    );
  // A key that is being made with this one must not miss the change.
  await exclusively(db, `credentials ${key.user.id}`, async (db) =>
    db
      .updateTable("credentials")
      .set({ expires })
      .where("id", "in", await familyOf(db, id))
      .where((row) => row.or([row("expires", "is", null), row("expires", ">", expires)]))
      .execute(),
  );
  await recordChange(context, "key.expire", key.user.name, {
    key: id,
    name: key.name,
    expires: isoTime(expires),
  });
}

async function requireKey(db: Db, id: string, asker: Member | undefined): Promise<Key> {
  const key = (await listKeys(db, asker?.user.admin ? undefined : asker)).find((known) => known.id === id);
  if (key) return key;
  throw new FarhandError(
    "not_found",
    `There is no key with the id ${id.startsWith("fh_") ? "given: that is a key's secret" : id}.`,
  );
}
