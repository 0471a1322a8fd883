import { FarhandError, FieldError, isKind } from "../../base/errors.ts";
import { VERSION } from "../../base/version.ts";
import { type Account, SSO_FAILURES } from "../../protocol/http.ts";
import { locate } from "../admin/workspaces.ts";
import { recordSignIn } from "../auth/audit.ts";
import {
  endCredentials,
  findCredential,
  hashSecret,
  isFullSignIn,
  issueCredential,
  type NewCredential,
  requireCredential,
  spendCredential,
} from "../auth/credentials.ts";
import { whyEnded } from "../auth/ended-sign-ins.ts";
import { releaseLeases } from "../auth/leases.ts";
import { agentsAreOn } from "../auth/permissions.ts";
import { checkPassword, requireSamePassword, setPassword, signOutEverywhere } from "../auth/sign-in.ts";
import { readSso } from "../auth/sso-provider.ts";
import {
  findMember,
  firstMembership,
  type Member,
  requireMember,
  requireUser,
  workspacesOf,
} from "../auth/users.ts";
import { spentThisMonth } from "../gateway/ledger.ts";
import { csrfToken } from "../http/guard.ts";
import type { HandlersOf, RequestContext } from "../http/handlers.ts";
import { successorOf } from "../machines/replace.ts";
import { updateRows } from "../store/rows.ts";
import type { Db } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

const COOKIE_LIFETIME_MS = 30 * 24 * 60 * 60 * 1000;
const COOKIE = { path: "/", httpOnly: true, sameSite: "strict" } as const;

export const signInRoutes: HandlersOf<"session." | "invitation." | "account."> = {
  async "session.options"(_input, { db, request, site }) {
    const cookie = request.cookies[site.cookieName];
    return {
      sso: (await readSso(db))?.label ?? null,
      ended: cookie ? await whyEnded(db, hashSecret(cookie)) : null,
    };
  },

  async "session.create"({ key, name, password }, context) {
    const { db } = context;
    if (key === undefined) {
      if (!name || !password) throw new FarhandError("invalid", "Give a name and a password, or a key.");
      const user = await checkPassword(context, name, password);
      const member = await firstMembership(db, user.id);
      if (!member) throw new FarhandError("denied", SSO_FAILURES.closed);
      return signBrowserIn(context, member, "password", {
        precondition: (db) => requireSamePassword(db, user),
      });
    }
    const credential = await requireCredential(db, hashSecret(key));
    if (credential.kind !== "api" && credential.kind !== "link")
      throw new FarhandError("auth", "That key is not for signing in. Use an API key.");
    const member = await requireMember(db, credential);
    return credential.kind === "api"
      ? signBrowserIn(context, member, "key", { parent: credential.id })
      : signBrowserIn(context, member, "link", { precondition: (db) => spendCredential(db, credential) });
  },

  "session.get"(_input, context) {
    const { actor, request, site } = context;
    const cookie = actor.credential.kind === "cookie" ? request.cookies[site.cookieName] : undefined;
    return describeAccount(context, actor, cookie);
  },

  async "session.end"(_input, context) {
    const { db, reply, site } = context;
    const { credential } = context.actor;
    // A plain sign-out ends no work.
    if (credential.login) await releaseLeases(db, credential);
    await endCredentials(context, [credential], "You signed out.");
    reply.clearCookie(site.cookieName, COOKIE);
    if (credential.user_id)
      await recordSignIn(context, (await requireUser(db, credential.user_id)).name, "sign-out", {
        credential: credential.kind,
      });
  },

  "session.endAll": (_input, context) => signOutEverywhere(context, context.actor.user),

  // The sign-in itself moves. A new one would end the cookie under the browser's other tabs before they had the next.
  async "session.switch"({ workspace }, context) {
    const { user, credential } = context.actor;
    const member = await exclusively(context.db, "team", async (db) => {
      const member = await findMember(db, { user_id: user.id, workspace_id: workspace });
      if (!member) throw new FarhandError("not_found", "You are not in that workspace.");
      await updateRows(db, "credentials", { id: credential.id }, { workspace_id: workspace });
      // A device that has yet to fetch its key was approved for the workspace that is being left.
      await updateRows(db, "device_requests", { approver_hash: credential.hash }, { state: "refused" });
      return member;
    });
    await recordSignIn(context, user.name, "sign-in", { how: "switch", workspace: member.workspace.name });
    context.bus.publish("user", user.id, { name: "team.changed", params: {} });
    return describeAccount(context, member, context.request.cookies[context.site.cookieName]);
  },

  "invitation.read": async ({ token }, { db }) => (await openInvitation(db, token)).member.user,

  async "invitation.accept"({ token, password }, context) {
    const { credential, member } = await openInvitation(context.db, token);
    await spendCredential(context.db, credential);
    await setPassword(context, member.user, password);
    return signBrowserIn(context, member, "invitation");
  },

  async "account.get"(_input, { db, actor }) {
    const { id, email, password, budget } = await requireUser(db, actor.user.id);
    const [spent, workspaces] = [await spentThisMonth(db, id), await workspacesOf(db, id)];
    return {
      email,
      has_password: password !== null,
      full_sign_in: isFullSignIn(actor.credential),
      budget,
      spent,
      workspaces,
    };
  },

  "account.locate": async (thing, { db, actor }) => ({
    workspace: await locate(db, actor, thing),
    successor: thing.kind === "machine" ? await successorOf(db, actor.workspace.id, thing.id) : undefined,
  }),

  async "account.setPassword"({ current = "", password }, context) {
    const user = await requireUser(context.db, context.actor.user.id);
    if (user.password !== null) {
      await checkPassword(context, user.name, current).catch((error) => {
        // `auth` would tell the page that it has been signed out.
        throw isKind(error, "auth")
          ? new FieldError("denied", "current", "That is not your current password.")
          : error;
      });
    }
    await setPassword(context, user, password, context.actor.credential.id);
  },
};

async function openInvitation(db: Db, token: string) {
  const credential = await findCredential(db, hashSecret(token));
  const member = credential?.kind === "invite" && (await findMember(db, credential));
  if (credential && member) return { credential, member };
  throw new FarhandError("auth", "This invitation has been used or has expired. Ask an admin for a new one.");
}

/** Gives the browser its cookie. `how` goes in the audit log. With a `parent`, the sign-in ends when that key does. */
export async function signBrowserIn(
  context: RequestContext,
  member: Member,
  how: string,
  options: Pick<NewCredential, "parent" | "precondition"> = {},
): Promise<Account> {
  const { db, site, request, reply, hubUrl } = context;
  const { user, workspace } = member;
  const secret = await issueCredential(db, {
    kind: "cookie",
    user: user.id,
    workspace: workspace.id,
    ...options,
    lifetimeMs: COOKIE_LIFETIME_MS,
  });
  const secure = (request.headers.origin ?? hubUrl).startsWith("https:");
  // The cookie outlasts its sign-in, so that the browser can be told that it has expired.
  reply.setCookie(site.cookieName, secret, { ...COOKIE, secure, maxAge: (2 * COOKIE_LIFETIME_MS) / 1000 });
  await recordSignIn(context, user.name, "sign-in", { how, workspace: workspace.name });
  return describeAccount(context, member, secret);
}

async function describeAccount(
  { db, models, site }: RequestContext,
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
