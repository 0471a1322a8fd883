import { FarhandError } from "../../base/errors.ts";
import type { Key } from "../../protocol/routes/account.ts";
import { type Acting, recordChange } from "../audit.ts";
import type { HandlersOf } from "../http/handlers.ts";
import { exclusively } from "../store/locks.ts";
import { isoTime } from "../store/stamps.ts";
import type { Db } from "../store/tables.ts";
import {
  type CredentialTerms,
  endCredentials,
  familyOf,
  hashSecret,
  issueCredential,
  keyBehind,
  requireCredential,
} from "./credentials.ts";
import { refuseIfLimited } from "./guard.ts";
import { requirePermission } from "./switches.ts";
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
  acting: Acting,
  member: Member,
  terms: Omit<CredentialTerms, "user" | "workspace">,
) {
  const { db } = acting;
  const { user, workspace } = member;
  const key = await issueCredential(db, {
    ...terms,
    user: user.id,
    workspace: workspace.id,
    async basis(db) {
      if ((await listKeys(db, member)).length < MAX_KEYS) return;
      throw new FarhandError(
        "too_large",
        `${user.name} has ${MAX_KEYS} keys in this workspace. Revoke some first.`,
      );
    },
  });
  const { id, kind, name, shared } = await requireCredential(db, hashSecret(key));
  await recordChange(acting, "key.create", user.name, {
    key: id,
    kind,
    name,
    shared: shared === 1,
    workspace: workspace.name,
  });
  return { id, key };
}

/** `asker` absent: the hub's shell. */
export async function revokeKey(acting: Acting, id: string, asker?: Member): Promise<void> {
  const key = await requireKey(acting.db, id, asker);
  await endCredentials(acting, [key]);
  await recordChange(acting, "key.revoke", key.user.name, { key: id, name: key.name });
}

/** Only ever sooner, or a stolen key could keep itself alive. */
export async function expireKey(acting: Acting, id: string, expires: number, asker?: Member): Promise<void> {
  const { db } = acting;
  const key = await requireKey(db, id, asker);
  if (expires <= Date.now()) return revokeKey(acting, id, asker);
  if (key.expires && Date.parse(key.expires) < expires)
    throw new FarhandError(
      "invalid",
      `That key ends at ${key.expires}, and can't be made to last longer. Make a new one.`,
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
  await recordChange(acting, "key.expire", key.user.name, {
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

export const keyRoutes: HandlersOf<"keys."> = {
  "keys.list": (_input, { db, member }) => listKeys(db, member),
  "keys.listAll": (_input, { db }) => listKeys(db),
  async "keys.create"({ kind, name, expires_in, shared, single_use }, visit) {
    const { db, member, credential } = visit;
    if (kind === "api" && (shared || single_use))
      throw new FarhandError("invalid", "Only an enrolment key can be shared or for a single use.");
    if (shared) refuseIfLimited(credential);
    if (shared && !member.workspaceAdmin)
      throw new FarhandError("denied", "Only an admin of the workspace can enrol shared machines.");
    // A shared machine spends the workspace's credits.
    if (shared) await requirePermission(db, member, "run");
    const lifetimeMs = expires_in && expires_in * 1000;
    return createKey(visit, member, {
      kind,
      name,
      shared,
      singleUse: single_use,
      lifetimeMs,
      parent: keyBehind(credential),
    });
  },
  "keys.expire": ({ key, expires }, visit) => expireKey(visit, key, Date.parse(expires), visit.member),
  "keys.revoke": ({ key }, visit) => revokeKey(visit, key, visit.member),
};
