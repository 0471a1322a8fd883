import { VERSION } from "../../base/version.ts";
import type { Account } from "../../protocol/http.ts";
import { type Acting, record } from "../audit.ts";
import type { HubContext } from "../context.ts";
import type { Visit } from "../http/handlers.ts";
import { exclusively } from "../store/locks.ts";
import { type CredentialTerms, endCredentials, issueCredential } from "./credentials.ts";
import { csrfToken } from "./guard.ts";
import { endLeases } from "./leases.ts";
import { agentsAreOn } from "./switches.ts";
import type { Member } from "./users.ts";

const COOKIE_LIFETIME_MS = 30 * 24 * 60 * 60 * 1000;

export const COOKIE = { path: "/", httpOnly: true, sameSite: "strict" } as const;

/** `how` goes in the audit log. With a `parent`, the sign-in ends when that key does. */
export async function signBrowserIn(
  visit: Visit,
  member: Member,
  how: string,
  terms: Pick<CredentialTerms, "parent" | "basis"> = {},
): Promise<Account> {
  const { db, site, request, reply, hubUrl } = visit;
  const { user, workspace } = member;
  const secret = await issueCredential(db, {
    kind: "cookie",
    user: user.id,
    workspace: workspace.id,
    ...terms,
    lifetimeMs: COOKIE_LIFETIME_MS,
  });
  const secure = (request.headers.origin ?? hubUrl).startsWith("https:");
  reply.setCookie(site.cookieName, secret, { ...COOKIE, secure, maxAge: COOKIE_LIFETIME_MS / 1000 });
  await recordSignIn(visit, user.name, "sign-in", { how, workspace: workspace.name });
  return describeAccount(visit, member, secret);
}

export function recordSignIn(
  { db, actor }: Acting,
  name: string,
  action: string,
  detail?: object,
): Promise<void> {
  return record(
    { db, actor: { ...actor, name: actor.name || name } },
    { kind: "sign-in", action, target: name, detail },
  );
}

/** Ends every browser, link and device sign-in of a user, and all work begun with any. Keys that they made on purpose stay. */
export async function signOutEverywhere(
  acting: Acting,
  user: { id: string; name: string },
  except = "",
): Promise<void> {
  await exclusively(acting.db, `credentials ${user.id}`, async (db) => {
    const signIns = await db
      .selectFrom("credentials")
      .select("id")
      .where("user_id", "=", user.id)
      .where("id", "!=", except)
      .where((row) => row.or([row("kind", "in", ["cookie", "link", "invite"]), row("login", "=", 1)]))
      .execute();
    await endCredentials({ ...acting, db }, signIns);
    await endLeases({ ...acting, db }, { user_id: user.id, sign_in: 1 }, except);
  });
  await recordSignIn(acting, user.name, "sign-out.everywhere");
}

export async function describeAccount(
  { db, models, site }: HubContext,
  member: Member,
  cookieSecret?: string,
): Promise<Account> {
  return {
    user: member.user,
    workspace: member.workspace,
    workspace_admin: member.workspaceAdmin,
    csrf: cookieSecret && csrfToken(cookieSecret),
    hub: {
      version: VERSION,
      agents: await agentsAreOn(db),
      ...(await models.lent()),
      url: site.sharedUrl ?? null,
    },
  };
}
