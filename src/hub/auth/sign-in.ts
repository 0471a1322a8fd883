import { FarhandError } from "../../base/errors.ts";
import { hashPassword, isPassword, NO_PASSWORD, PasswordHash } from "../../platform/hashes.ts";
import { INVITATION_FRAGMENT, SIGN_IN_FRAGMENT } from "../../protocol/http.ts";
import { findRow, findRows, updateRows } from "../store/rows.ts";
import type { Db, Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { type Attempt, clearAttempts, countAttempt, forgiveAttempt } from "./attempts.ts";
import { type ActorContext, recordChange, recordSignIn } from "./audit.ts";
import { endCredentials, issueCredential } from "./credentials.ts";
import { endLeases } from "./leases.ts";
import { idsNamed } from "./names.ts";
import { firstMembership, type Member, requireUser } from "./users.ts";

const LINK_MS = 24 * 60 * 60 * 1000;
const INVITATION_MS = 7 * 24 * 60 * 60 * 1000;

type User = Tables["users"];

/** Gives the user whose password this is. A wrong name is refused like a wrong password, in the same time and under the same limit. */
export async function checkPassword(
  context: ActorContext,
  nameOrEmail: string,
  password: string,
): Promise<User> {
  const { db, actor } = context;
  const typed = nameOrEmail.trim().toLowerCase();
  const user = await userSigningInAs(db, nameOrEmail);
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
    await recordSignIn(context, user?.name ?? "(no such user)", "sign-in.refused", { how: "password" });
    throw wrongPassword();
  }
  await forgiveAttempt(db, from);
  await clearAttempts(db, ["password for", user.id]);
  return user;
}

/** A name comes before an address: where an older database has the same text as both, its other holder has a name too. */
async function userSigningInAs(db: Db, typed: string): Promise<User | undefined> {
  const [id, twin] = await idsNamed(db, "users", typed);
  return id && !twin
    ? findRow(db, "users", { id })
    : findRow(db, "users", { email: typed.trim().toLowerCase() });
}

/** Throws if the user's password has been changed since this row was read. */
export async function requireSamePassword(db: Db, { id, password }: User): Promise<void> {
  if ((await requireUser(db, id)).password !== password) throw wrongPassword();
}

function wrongPassword(): FarhandError {
  return new FarhandError("auth", "The name or the password is wrong.");
}

/** Sets a password and signs its user out everywhere, but for the credential `except`, which made the change. */
export async function setPassword(
  context: ActorContext,
  user: Pick<User, "id" | "name">,
  password: string,
  except?: string,
): Promise<void> {
  const hash = JSON.stringify(await hashPassword(password));
  await updateRows(context.db, "users", { id: user.id }, { password: hash });
  await clearAttempts(context.db, ["password for", user.id]);
  await recordSignIn(context, user.name, "password.set");
  await signOutEverywhere(context, user, { except, reason: "Your password was changed." });
}

/** A link that sets a user's password once. It replaces any earlier one. */
export async function invitationLink(
  context: ActorContext,
  { id, name }: Pick<User, "id" | "name">,
  hubUrl: string,
): Promise<string> {
  const { db } = context;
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
    async precondition(db) {
      await endCredentials(
        { ...context, db },
        await findRows(db, "credentials", { user_id: id, kind: "invite" }),
        "A newer link was made.",
      );
    },
  });
  await recordChange(context, "user.invite", name);
  return hubUrl + INVITATION_FRAGMENT + token;
}

/** A URL that signs one browser in, once. */
export async function signInLink(db: Db, { user, workspace }: Member, hubUrl: string): Promise<string> {
  const link = { user: user.id, workspace: workspace.id, singleUse: true, lifetimeMs: LINK_MS };
  return `${hubUrl}${SIGN_IN_FRAGMENT}${await issueCredential(db, { kind: "link", ...link })}`;
}

/** Ends every browser, link and device sign-in of a user, and all work begun with any. Keys that they made on purpose stay. */
export async function signOutEverywhere(
  context: ActorContext,
  user: { id: string; name: string },
  { except = "", reason = "You were signed out everywhere." } = {},
): Promise<void> {
  await exclusively(context.db, `credentials ${user.id}`, async (db) => {
    const signIns = await db
      .selectFrom("credentials")
      .select("id")
      .where("user_id", "=", user.id)
      .where("id", "!=", except)
      .where((row) => row.or([row("kind", "in", ["cookie", "link", "invite"]), row("login", "=", 1)]))
      .execute();
    await endCredentials({ ...context, db }, signIns, reason);
    await endLeases({ ...context, db }, { user_id: user.id, sign_in: 1 }, except);
  });
  await recordSignIn(context, user.name, "sign-out.everywhere");
}
