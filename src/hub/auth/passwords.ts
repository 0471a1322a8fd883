import { FarhandError } from "../../base/errors.ts";
import { hashPassword, isPassword, NO_PASSWORD, PasswordHash } from "../../platform/hashes.ts";
import { INVITATION_FRAGMENT } from "../../protocol/http.ts";
import { type Acting, recordChange } from "../audit.ts";
import type { Db, Tables } from "../store/tables.ts";
import { type Attempt, clearAttempts, countAttempt, forgiveAttempt } from "./attempts.ts";
import { recordSignIn, signOutEverywhere } from "./browser-session.ts";
import { endCredentials, issueCredential } from "./credentials.ts";
import { findNamed, firstMembership, requireUser } from "./users.ts";

const INVITATION_MS = 7 * 24 * 60 * 60 * 1000;

type User = Tables["users"];

/** A wrong name gets the same answer as a wrong password, in the same time and under the same limit. */
export async function checkPassword(acting: Acting, nameOrEmail: string, password: string): Promise<User> {
  const { db, actor } = acting;
  const typed = nameOrEmail.trim().toLowerCase();
  const users = db.selectFrom("users").selectAll();
  const user =
    (await users.where("id", "=", (await findNamed(db, "users", nameOrEmail)) ?? "").executeTakeFirst()) ??
    (await users.where("email", "=", typed).executeTakeFirst());
  const from: Attempt = ["password from", actor.address ?? ""];
  await countAttempt(db, from);
  await countAttempt(db, ["password for", user?.id ?? typed]);
  const stored = user?.password ? PasswordHash.parse(JSON.parse(user.password)) : NO_PASSWORD;
  // Hashing takes long enough for the password to have been changed meanwhile.
  const right =
    (await isPassword(password, stored)) &&
    user &&
    (await requireUser(db, user.id)).password === user.password;
  if (!right) {
    await recordSignIn(acting, user?.name ?? "(no such user)", "sign-in.refused", { how: "password" });
    throw wrongPassword();
  }
  await forgiveAttempt(db, from);
  await clearAttempts(db, ["password for", user.id]);
  return user;
}

/** Throws if the user's password has been changed since this row was read. */
export async function requireSamePassword(db: Db, { id, password }: User): Promise<void> {
  if ((await requireUser(db, id)).password !== password) throw wrongPassword();
}

function wrongPassword(): FarhandError {
  return new FarhandError("auth", "The name or the password is wrong.");
}

/** Whoever knew the old one is signed out. `except` is the credential that made the change. */
export async function setPassword(
  acting: Acting,
  user: Pick<User, "id" | "name">,
  password: string,
  except?: string,
): Promise<void> {
  const hash = JSON.stringify(await hashPassword(password));
  await acting.db.updateTable("users").set({ password: hash }).where("id", "=", user.id).execute();
  await clearAttempts(acting.db, ["password for", user.id]);
  await recordSignIn(acting, user.name, "password.set");
  await signOutEverywhere(acting, user, except);
}

/** A link that sets a user's password once. It replaces any earlier one. */
export async function invitationLink(
  acting: Acting,
  { id, name }: Pick<User, "id" | "name">,
  hubUrl: string,
): Promise<string> {
  const { db } = acting;
  const member = await firstMembership(db, id);
  if (!member)
    throw new FarhandError(
      "conflict",
      `${name} is disabled or in no workspace, so no link would let them in.`,
    );
  const token = await issueCredential(db, {
    kind: "invite",
    user: id,
    workspace: member.workspace.id,
    singleUse: true,
    lifetimeMs: INVITATION_MS,
    async basis(db) {
      const earlier = db
        .selectFrom("credentials")
        .select("id")
        .where("user_id", "=", id)
        .where("kind", "=", "invite");
      await endCredentials({ ...acting, db }, await earlier.execute());
    },
  });
  await recordChange(acting, "user.invite", name);
  return hubUrl + INVITATION_FRAGMENT + token;
}
