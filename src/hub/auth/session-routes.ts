import { FarhandError, isKind } from "../../base/errors.ts";
import { SSO_FAILURES } from "../../protocol/http.ts";
import type { HandlersOf } from "../http/handlers.ts";
import { spentThisMonth } from "../ledger/ledger.ts";
import type { Db } from "../store/tables.ts";
import {
  COOKIE,
  describeAccount,
  recordSignIn,
  signBrowserIn,
  signOutEverywhere,
} from "./browser-session.ts";
import {
  endCredentials,
  findCredential,
  hashSecret,
  requireCredential,
  spendCredential,
} from "./credentials.ts";
import { isFullSignIn } from "./guard.ts";
import { releaseLeases } from "./leases.ts";
import { checkPassword, requireSamePassword, setPassword } from "./passwords.ts";
import { readSso } from "./sso-settings.ts";
import { findMember, firstMembership, requireMember, requireUser, workspacesOf } from "./users.ts";

export const sessionRoutes: HandlersOf<"session." | "invitation." | "account."> = {
  "session.options": async (_input, { db }) => ({ sso: (await readSso(db))?.label ?? null }),

  async "session.create"({ key, name, password }, visit) {
    const { db } = visit;
    if (key === undefined) {
      if (!name || !password) throw new FarhandError("invalid", "Give a name and a password, or a key.");
      const user = await checkPassword(visit, name, password);
      const member = await firstMembership(db, user.id);
      if (!member) throw new FarhandError("denied", SSO_FAILURES.closed);
      return signBrowserIn(visit, member, "password", { basis: (db) => requireSamePassword(db, user) });
    }
    const credential = await requireCredential(db, hashSecret(key));
    if (credential.kind !== "api" && credential.kind !== "link")
      throw new FarhandError("auth", "That key is not for signing in. Use an API key.");
    const member = await requireMember(db, credential);
    return credential.kind === "api"
      ? signBrowserIn(visit, member, "key", { parent: credential.id })
      : signBrowserIn(visit, member, "link", { basis: (db) => spendCredential(db, credential) });
  },

  "session.get"(_input, visit) {
    const { credential, member, request, site } = visit;
    return describeAccount(
      visit,
      member,
      credential.kind === "cookie" ? request.cookies[site.cookieName] : undefined,
    );
  },

  async "session.end"(_input, visit) {
    const { db, credential, reply, site } = visit;
    // A plain sign-out ends no work.
    if (credential.login) await releaseLeases(db, credential);
    await endCredentials(visit, [credential]);
    reply.clearCookie(site.cookieName, COOKIE);
    if (credential.user_id)
      await recordSignIn(visit, (await requireUser(db, credential.user_id)).name, "sign-out", {
        credential: credential.kind,
      });
  },

  "session.endAll": (_input, visit) => signOutEverywhere(visit, visit.member.user),

  async "session.switch"({ workspace }, visit) {
    const member = await findMember(visit.db, { user_id: visit.member.user.id, workspace_id: workspace });
    if (!member) throw new FarhandError("not_found", "You are not in that workspace.");
    return signBrowserIn(visit, member, "switch", {
      basis: async (db) =>
        endCredentials({ ...visit, db }, [await requireCredential(db, visit.credential.hash)]),
    });
  },

  "invitation.read": async ({ token }, { db }) => (await openInvitation(db, token)).member.user,

  async "invitation.accept"({ token, password }, visit) {
    const { credential, member } = await openInvitation(visit.db, token);
    await spendCredential(visit.db, credential);
    await setPassword(visit, member.user, password);
    return signBrowserIn(visit, member, "invitation");
  },

  async "account.get"(_input, { db, member, credential }) {
    const { id, email, password, budget } = await requireUser(db, member.user.id);
    const [spent, workspaces] = [await spentThisMonth(db, id), await workspacesOf(db, id)];
    return {
      email,
      has_password: password !== null,
      full_sign_in: isFullSignIn(credential),
      budget,
      spent,
      workspaces,
    };
  },

  async "account.setPassword"({ current = "", password }, visit) {
    const user = await requireUser(visit.db, visit.member.user.id);
    if (user.password !== null) {
      await checkPassword(visit, user.name, current).catch((error) => {
        // `auth` would tell the page that it has been signed out.
        throw isKind(error, "auth")
          ? new FarhandError("denied", "That is not your current password.")
          : error;
      });
    }
    await setPassword(visit, user, password, visit.credential.id);
  },
};

async function openInvitation(db: Db, token: string) {
  const credential = await findCredential(db, hashSecret(token));
  const member = credential?.kind === "invite" && (await findMember(db, credential));
  if (credential && member) return { credential, member };
  throw new FarhandError("auth", "This invitation has been used or has expired. Ask an admin for a new one.");
}
