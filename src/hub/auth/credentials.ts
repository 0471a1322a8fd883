import { randomBytes } from "node:crypto";
import { sha256 } from "../../platform/digest.ts";
import { FarhandError } from "../../protocol/errors.ts";
import { randomId } from "../../protocol/ids.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";

export type Credential = Tables["credentials"];

export interface Grant {
  kind: Credential["kind"];
  workspace: string;
  user?: string;
  machine?: string;
  parent?: string;
  shared?: boolean;
  singleUse?: boolean;
  /** Absent: it lasts until it is revoked. */
  lifetimeMs?: number;
}

/** The secrets are 256 random bits, so a fast hash is enough. */
export function hashSecret(secret: string): string {
  return sha256(secret);
}

/** Gives the secret, which can't be had again. */
export async function issueCredential(db: Db, grant: Grant): Promise<string> {
  const secret = `fh_${grant.kind}_${randomBytes(32).toString("hex")}`;
  const now = Date.now();
  await db.deleteFrom("credentials").where("expires", "<", now).execute();
  await db
    .insertInto("credentials")
    .values({
      id: randomId(),
      hash: hashSecret(secret),
      kind: grant.kind,
      workspace_id: grant.workspace,
      user_id: grant.user ?? null,
      machine_id: grant.machine ?? null,
      parent_id: grant.parent ?? null,
      shared: flag(grant.shared),
      single_use: flag(grant.singleUse),
      expires: grant.lifetimeMs === undefined ? null : now + grant.lifetimeMs,
      created: now,
    })
    .execute();
  return secret;
}

/** Finds only a credential that is in force. */
export async function findCredential(db: Db, hash: string): Promise<Credential | undefined> {
  const found = await db.selectFrom("credentials").selectAll().where("hash", "=", hash).executeTakeFirst();
  return (found?.expires ?? Number.POSITIVE_INFINITY) > Date.now() ? found : undefined;
}

export async function requireCredential(db: Db, hash: string): Promise<Credential> {
  const found = await findCredential(db, hash);
  if (!found) throw notAccepted();
  return found;
}

/** Uses a credential up, if it is for a single use. Of two callers who race, one fails. */
export async function spendCredential(db: Db, { id, single_use }: Credential): Promise<void> {
  if (single_use && !(await revokeCredential(db, id))) throw notAccepted();
}

export async function revokeCredential(db: Db, id: string): Promise<boolean> {
  const { numDeletedRows } = await db.deleteFrom("credentials").where("id", "=", id).executeTakeFirst();
  return numDeletedRows > 0;
}

export function notAccepted(): FarhandError {
  return new FarhandError(
    "auth",
    "The hub does not accept this key: it is mistyped, used up, expired or revoked. Sign in with a new one.",
  );
}
