import * as z from "zod";
import { FarhandError, messageOf, rootCause } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { SSO_FAILURE_FRAGMENT, type SSO_FAILURES } from "../../protocol/http.ts";
import type { SsoSettings } from "../../protocol/routes/admin.ts";
import { recordChange, recordSignIn } from "../auth/audit.ts";
import { nameRefusal } from "../auth/names.ts";
import {
  checkMayJoin,
  discover,
  Identity,
  isComplete,
  readSso,
  redirectUri,
  SsoRefusal,
  type StoredSso,
  trustedAddress,
  withProfile,
} from "../auth/sso-provider.ts";
import { addUser, findWorkspace, firstMembership, joinWorkspace, requireWorkspace } from "../auth/users.ts";
import type { HandlersOf, RequestContext } from "../http/handlers.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { removeSetting, writeSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import { exclusively, overtaken } from "../store/transactions.ts";
import { signBrowserIn } from "./sign-in.ts";

const PENDING_SECONDS = 600;

/** A sign-in that is under way at the provider. It is sealed in a cookie, so that any hub can finish it. */
const Pending = z.object({
  state: z.string(),
  nonce: z.string(),
  verifier: z.string(),
  next: z.string(),
  expires: z.number(),
});
type Pending = z.infer<typeof Pending>;

/** The cookie is lax, since the way back is a navigation from the provider's site. */
const PENDING_COOKIE = { path: "/", httpOnly: true, sameSite: "lax" } as const;

export const ssoRoutes: HandlersOf<"sso."> = {
  "sso.get": async (_input, { db, hubUrl }) => ({
    settings: (await readSso(db)) ?? null,
    redirect_uri: redirectUri(hubUrl),
  }),

  "sso.set": ({ client_secret, ...settings }, context) => saveSso(context, client_secret, () => settings),

  "sso.update": ({ client_secret, ...change }, context) =>
    saveSso(context, client_secret, (before) => {
      if (before) return { ...before, ...change };
      throw new FarhandError("not_found", "Single sign-on has been switched off. Set it up again.");
    }),

  async "sso.remove"(_input, context) {
    await exclusively(context.db, "team", (db) => removeSetting(db, "sso"));
    await recordChange(context, "sso.remove", "hub");
  },

  "sso.start": ({ next }, context) =>
    redirectTo(context, next, async (settings) => {
      const { vault, site, reply, hubUrl } = context;
      const { oidc, provider } = await discover(settings, vault);
      const [state, nonce] = [oidc.randomState(), oidc.randomNonce()];
      const verifier = oidc.randomPKCECodeVerifier();
      const pending = vault.seal(
        JSON.stringify({ state, nonce, verifier, next, expires: Date.now() + PENDING_SECONDS * 1000 }),
      );
      reply.setCookie(`${site.cookieName}_sso`, pending, {
        ...PENDING_COOKIE,
        secure: hubUrl.startsWith("https:"),
        maxAge: PENDING_SECONDS,
      });
      return oidc.buildAuthorizationUrl(provider, {
        redirect_uri: redirectUri(hubUrl),
        scope: "openid email",
        state,
        nonce,
        code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
        code_challenge_method: "S256",
      }).href;
    }),

  "sso.finish"(_input, context) {
    const pending = takePending(context);
    const next = pending?.next ?? "";
    return redirectTo(context, next, async (settings) => {
      const identity = await redeemCode(context, settings, pending);
      const member = await memberFor(context, identity, settings).catch(async (error) => {
        if (!(error instanceof SsoRefusal)) throw error;
        const name = identity.email ?? identity.sub;
        await recordSignIn(context, name, "sign-in.refused", { how: "sso", reason: error.message });
        throw new SsoRefusal(error.reason, `${JSON.stringify(name)} was refused: ${error.message}`);
      });
      await signBrowserIn(context, member, "sso");
      return pageAt(context, next);
    });
  },
};

/** Checks the provider, which can be slow, and only then takes the lock and applies the change to what is stored by then. */
async function saveSso(
  context: RequestContext,
  secret: string | undefined,
  change: (before: SsoSettings | undefined) => SsoSettings,
): Promise<void> {
  const { vault } = context;
  async function changed(db: Db): Promise<StoredSso> {
    const before = await readSso(db);
    const settings = change(before);
    await requireWorkspace(db, settings.workspace);
    // A stored secret goes only to the provider that it was given for.
    const kept = before?.issuer === settings.issuer ? before.secret : undefined;
    return { ...settings, secret: secret ? vault.seal(secret) : kept };
  }
  const checked = await changed(context.db);
  await discover(checked, vault);
  await exclusively(context.db, "team", async (db) => {
    const stored = await changed(db);
    const { issuer, domains, trust_addresses } = stored;
    if (issuer !== checked.issuer) throw overtaken(undefined);
    await writeSetting(db, "sso", JSON.stringify(stored));
    await recordChange({ ...context, db }, "sso.set", issuer, { domains, trust_addresses });
  });
}

/** Redirects the browser. A failure leads back to the page `next`, since a person can't be answered with JSON. */
async function redirectTo(
  context: RequestContext,
  next: string,
  destination: (settings: StoredSso) => Promise<string>,
) {
  const settings = await readSso(context.db);
  if (!settings) throw new FarhandError("not_found", "Single sign-on is not set up on this hub.");
  const url = await destination(settings).catch((error) => {
    context.log.warn(`Single sign-on failed: ${describe(error)}`);
    return pageAt(context, next, error instanceof SsoRefusal ? error.reason : "provider");
  });
  return context.reply.redirect(url);
}

function describe(error: Error & { error?: string; error_description?: string }): string {
  const cause = error.cause instanceof Error && error.cause.message;
  return [messageOf(error), cause, error.error, error.error_description].filter(Boolean).join(": ");
}

function pageAt({ hubUrl }: RequestContext, next: string, failure?: keyof typeof SSO_FAILURES): string {
  // Whatever `next` holds, it comes after the hub's own host.
  const url = new URL(hubUrl + next.replace(/^[/\\]+/, ""));
  url.hash = failure ? SSO_FAILURE_FRAGMENT + failure : "";
  return url.href;
}

function takePending({ request, reply, site, vault, log }: RequestContext): Pending | undefined {
  const sealed = request.cookies[`${site.cookieName}_sso`];
  reply.clearCookie(`${site.cookieName}_sso`, PENDING_COOKIE);
  try {
    return sealed ? Pending.parse(JSON.parse(vault.open(sealed))) : undefined;
  } catch {
    log.warn("A single sign-on came back with a cookie that this hub did not seal.");
    return undefined;
  }
}

async function redeemCode(
  { request, vault, hubUrl, log }: RequestContext,
  settings: StoredSso,
  pending: Pending | undefined,
) {
  if (!pending || pending.expires < Date.now())
    throw new Error("This browser did not begin it in the last ten minutes at the hub's public URL.");
  const { oidc, provider, fallback } = await discover(settings, vault);
  const arrived = new URL(redirectUri(hubUrl) + new URL(request.url, hubUrl).search);
  const checks = {
    expectedState: pending.state,
    expectedNonce: pending.nonce,
    pkceCodeVerifier: pending.verifier,
  };
  const redeem = (client: typeof provider) =>
    oidc.authorizationCodeGrant(client, arrived, checks).catch((error) => {
      if (error.status !== 401 && error.error !== "invalid_client") throw error;
      throw new SsoRefusal("client", `the provider refused the client's ID or secret: ${describe(error)}`);
    });
  const tokens = await redeem(provider).catch((error) =>
    fallback && error instanceof SsoRefusal ? redeem(fallback) : Promise.reject(error),
  );
  const identity = Identity.parse(tokens.claims());
  if (isComplete(identity) || !provider.serverMetadata().userinfo_endpoint) return identity;
  try {
    return withProfile(identity, await oidc.fetchUserInfo(provider, tokens.access_token, identity.sub));
  } catch (error) {
    // The token alone is enough for someone who has signed in before.
    log.warn(`Single sign-on could not read the provider's userinfo: ${rootCause(error)}`);
    return identity;
  }
}

async function memberFor(context: RequestContext, identity: Identity, settings: StoredSso) {
  const member = await firstMembership(context.db, await userFor(context, identity, settings));
  if (member) return member;
  throw new SsoRefusal("closed", "their account is disabled, or in no workspace");
}

/** Finds or adds the user. Only a first sign-in goes by address, since an address can pass to someone else. */
function userFor(context: RequestContext, identity: Identity, settings: StoredSso): Promise<string> {
  const [{ iss, sub }, { workspace }] = [identity, settings];
  return exclusively(context.db, "team", async (db) => {
    const sso_subject = `${iss} ${sub}`;
    const known = await findRow(db, "users", { sso_subject });
    if (known) return known.id;

    const email = trustedAddress(identity, settings);
    const invited = await findRow(db, "users", { email });
    if (invited?.sso_subject?.startsWith(`${iss} `))
      throw new SsoRefusal("taken", "another account at the provider has signed in with that address");
    let id = invited?.id;
    if (!id) {
      checkMayJoin(identity, email, settings);
      if (!(await findWorkspace(db, workspace)))
        throw new SsoRefusal("unknown", "the workspace that people join no longer exists");
      // The whole address is the name, so that nobody can arrive under one that a machine's config already trusts.
      const name = (await nameRefusal(db, "users", email)) ? `user-${randomId()}` : email;
      id = await addUser(db, name);
      await joinWorkspace(db, id, workspace);
      await recordChange({ db, actor: { ...context.actor, name } }, "user.add", name, { how: "sso" });
    }
    await updateRows(db, "users", { id }, { sso_subject, email });
    return id;
  });
}
