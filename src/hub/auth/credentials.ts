import { randomBytes } from "node:crypto";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { sha256 } from "../../platform/hashes.ts";
import { type Bus, EVERYONE } from "../bus/bus.ts";
import { deleteRows, findRow, findRows } from "../store/rows.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { noteEnding } from "./ended-sign-ins.ts";

const MAX_DEPTH = 8;

export type Credential = Tables["credentials"];

export interface NewCredential {
  kind: Credential["kind"];
  workspace: string;
  user?: string;
  machine?: string;
  /** The id of a credential that it ends with. */
  parent?: string;
  /** Throws if the credential should no longer be issued. It runs under the lock that a sign-out everywhere takes. */
  precondition?(db: Db): Promise<unknown>;
  name?: string;
  login?: boolean;
  shared?: boolean;
  singleUse?: boolean;
  /** Absent: it lasts until it is revoked. */
  lifetimeMs?: number;
}

/** The secrets are 256 random bits, so a fast hash is enough. */
export function hashSecret(secret: string): string {
  return sha256(secret);
}

/** Stores a new credential and gives its secret, which can't be read again. */
export function issueCredential(database: Db, wanted: NewCredential): Promise<string> {
  return exclusively(database, `credentials ${wanted.user ?? wanted.machine}`, async (db) => {
    await wanted.precondition?.(db);
    const secret = `fh_${wanted.kind}_${randomBytes(32).toString("hex")}`;
    const now = Date.now();
    const ancestors = await ancestorsFrom(db, wanted.parent);
    const ends = ancestors.map(({ expires }) => expires ?? Infinity);
    const expires = Math.min(now + (wanted.lifetimeMs ?? Infinity), ...ends);
    await db
      .insertInto("credentials")
      .values({
        id: randomId(),
        hash: hashSecret(secret),
        kind: wanted.kind,
        workspace_id: wanted.workspace,
        user_id: wanted.user ?? null,
        machine_id: wanted.machine ?? null,
        parent_id: wanted.parent ?? null,
        shared: flag(wanted.shared),
        single_use: flag(wanted.singleUse),
        login: flag(wanted.login),
        limited: flag(wanted.login || ancestors.some(({ limited }) => limited)),
        name: wanted.name ?? "",
        expires: expires === Infinity ? null : expires,
        created: now,
      })
      .execute();
    return secret;
  });
}

/** A credential and those that it was made with. Ending a key ends its whole chain in one statement, so its length is limited. */
async function ancestorsFrom(db: Db, id: string | null | undefined, depth = 0): Promise<Credential[]> {
  if (!id) return [];
  if (depth === MAX_DEPTH)
    throw new FarhandError("too_large", `Keys can be made from keys ${MAX_DEPTH} times over, and no more.`);
  const found = await findRow(db, "credentials", { id });
  if (!found) throw notAccepted();
  return [found, ...(await ancestorsFrom(db, found.parent_id, depth + 1))];
}

/** Finds only a credential that is in force. */
export async function findCredential(db: Db, hash: string): Promise<Credential | undefined> {
  const found = await findRow(db, "credentials", { hash });
  return (found?.expires ?? Infinity) > Date.now() ? found : undefined;
}

export async function requireCredential(db: Db, hash: string): Promise<Credential> {
  const found = await findCredential(db, hash);
  if (!found) throw notAccepted();
  return found;
}

/** Uses a credential up, if it is for a single use. Of two callers who race, one fails. */
export async function spendCredential(db: Db, { id, single_use }: Credential): Promise<void> {
  if (!single_use) return;
  const { numDeletedRows } = await deleteRows(db, "credentials", { id });
  if (numDeletedRows === 0n) throw notAccepted();
}

/**
 * Ends these credentials and all that were made with them, closes their sockets, and stops the work of the keys among them.
 * The browsers among them are told the `reason`.
 */
export async function endCredentials(
  { db, bus }: { db: Db; bus: Bus },
  which: readonly Pick<Credential, "id">[],
  reason: string,
): Promise<void> {
  for (const { id } of which) {
    const family = await familyOf(db, id);
    await noteEnding(db, family, reason);
    await deleteRows(db, "credentials", { id });
    for (const ended of family) bus.publish("revoked", ended, null);
  }
  bus.publish("leases", EVERYONE, null);
}

/** The ids of a credential and of all that were made with it. */
export async function familyOf(db: Db, id: string): Promise<string[]> {
  const family = [id];
  for (const parent_id of family)
    family.push(...(await findRows(db, "credentials", { parent_id })).map((child) => child.id));
  return family;
}

/** The key that a credential is or came from, which must outlast whatever it makes. Absent: a person's own sign-in. */
export function keyBehind({ kind, id, parent_id }: Credential): NewCredential["parent"] {
  return kind === "cookie" ? (parent_id ?? undefined) : id;
}

/** Whether a browser signed in without a key. A key is for one workspace, and its browser must not gain more. */
export function isFullSignIn({ kind, parent_id }: Credential): boolean {
  return kind === "cookie" && parent_id === null;
}

/** Refuses a device's login the right to manage, since it sits in a file, often on a server. */
export function refuseIfLimited({ limited }: Credential): void {
  if (!limited) return;
  throw new FarhandError(
    "denied",
    'A login from "farhand login" can\'t manage the hub or a workspace. Use a browser, or an API key that an admin made there.',
  );
}

export function notAccepted(): FarhandError {
  return new FarhandError(
    "auth",
    "The hub does not accept this key: it is mistyped, used up, expired or revoked. Sign in with a new one.",
  );
}
