import * as z from "zod";
import { FarhandError, messageOf, rootCause } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { SSO_FAILURE_FRAGMENT, type SSO_FAILURES } from "../../protocol/http.ts";
import { recordChange } from "../audit.ts";
import type { Handlers, Visit } from "../http/handlers.ts";
import { exclusively } from "../store/locks.ts";
import { recordSignIn, signBrowserIn } from "./browser-session.ts";
import {
  checkMayJoin,
  Identity,
  isComplete,
  SsoRefusal,
  trustedAddress,
  withProfile,
} from "./sso-identity.ts";
import { discover, readSso, redirectUri, type StoredSso } from "./sso-settings.ts";
import { addUser, findNamed, findWorkspace, firstMembership, isName, join } from "./users.ts";

const TRIP_SECONDS = 600;

/** What a browser carries to the provider and back, sealed in a cookie, so that any hub can finish what one began. */
const Trip = z.object({
  state: z.string(),
  nonce: z.string(),
  verifier: z.string(),
  next: z.string(),
  expires: z.number(),
});
type Trip = z.infer<typeof Trip>;

/** Lax, since the way back is a navigation from the provider's site. */
const TRIP_COOKIE = { path: "/", httpOnly: true, sameSite: "lax" } as const;

export const ssoRoutes: Handlers<"sso.start" | "sso.finish"> = {
  "sso.start": ({ next }, visit) =>
    travel(visit, next, async (settings) => {
      const { vault, site, reply, hubUrl } = visit;
      const { oidc, provider } = await discover(settings, vault);
      const [state, nonce, verifier] = [
        oidc.randomState(),
        oidc.randomNonce(),
        oidc.randomPKCECodeVerifier(),
      ];
      const trip = vault.seal(
        JSON.stringify({ state, nonce, verifier, next, expires: Date.now() + TRIP_SECONDS * 1000 }),
      );
      reply.setCookie(`${site.cookieName}_sso`, trip, {
        ...TRIP_COOKIE,
        secure: hubUrl.startsWith("https:"),
        maxAge: TRIP_SECONDS,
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

  "sso.finish"(_input, visit) {
    const trip = takeTrip(visit);
    const next = trip?.next ?? "";
    return travel(visit, next, async (settings) => {
      const identity = await comeBack(visit, settings, trip);
      const member = await memberFor(visit, identity, settings).catch(async (error) => {
        if (!(error instanceof SsoRefusal)) throw error;
        const name = identity.email ?? identity.sub;
        await recordSignIn(visit, name, "sign-in.refused", { how: "sso", reason: error.message });
        throw new SsoRefusal(error.reason, `${JSON.stringify(name)} was refused: ${error.message}`);
      });
      await signBrowserIn(visit, member, "sso");
      return pageAt(visit, next);
    });
  },
};

/** A person is at the other end, so a failure is the page that they came from and not JSON. */
async function travel(visit: Visit, next: string, destination: (settings: StoredSso) => Promise<string>) {
  const settings = await readSso(visit.db);
  if (!settings) throw new FarhandError("not_found", "Single sign-on is not set up on this hub.");
  const url = await destination(settings).catch((error) => {
    visit.log.warn(`Single sign-on failed: ${describe(error)}`);
    return pageAt(visit, next, error instanceof SsoRefusal ? error.reason : "provider");
  });
  return visit.reply.redirect(url);
}

function describe(error: Error & { error?: string; error_description?: string }): string {
  const cause = error.cause instanceof Error && error.cause.message;
  return [messageOf(error), cause, error.error, error.error_description].filter(Boolean).join(": ");
}

function pageAt({ hubUrl }: Visit, next: string, failure?: keyof typeof SSO_FAILURES): string {
  // Whatever `next` holds, it comes after the hub's own host.
  const url = new URL(hubUrl + next.replace(/^[/\\]+/, ""));
  url.hash = failure ? SSO_FAILURE_FRAGMENT + failure : "";
  return url.href;
}

function takeTrip({ request, reply, site, vault, log }: Visit): Trip | undefined {
  const sealed = request.cookies[`${site.cookieName}_sso`];
  reply.clearCookie(`${site.cookieName}_sso`, TRIP_COOKIE);
  try {
    return sealed ? Trip.parse(JSON.parse(vault.open(sealed))) : undefined;
  } catch {
    log.warn("A single sign-on came back with a cookie that this hub did not seal.");
    return undefined;
  }
}

async function comeBack({ request, vault, hubUrl, log }: Visit, settings: StoredSso, trip: Trip | undefined) {
  if (!trip || trip.expires < Date.now())
    throw new Error("This browser did not begin it in the last ten minutes at the hub's public URL.");
  const { oidc, provider, fallback } = await discover(settings, vault);
  const arrived = new URL(redirectUri(hubUrl) + new URL(request.url, hubUrl).search);
  const checks = { expectedState: trip.state, expectedNonce: trip.nonce, pkceCodeVerifier: trip.verifier };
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

async function memberFor(visit: Visit, identity: Identity, settings: StoredSso) {
  const member = await firstMembership(visit.db, await userFor(visit, identity, settings));
  if (member) return member;
  throw new SsoRefusal("closed", "their account is disabled, or in no workspace");
}

/** An address finds a user only once. From then on the provider's id does, since an address can pass to someone else. */
function userFor(visit: Visit, identity: Identity, settings: StoredSso): Promise<string> {
  const [{ iss, sub }, { workspace }] = [identity, settings];
  return exclusively(visit.db, "team", async (db) => {
    const sso_subject = `${iss} ${sub}`;
    const users = db.selectFrom("users").select(["id", "sso_subject"]);
    const known = await users.where("sso_subject", "=", sso_subject).executeTakeFirst();
    if (known) return known.id;

    const email = trustedAddress(identity, settings);
    const invited = await users.where("email", "=", email).executeTakeFirst();
    if (invited?.sso_subject?.startsWith(`${iss} `))
      throw new SsoRefusal("taken", "another account at the provider has signed in with that address");
    let id = invited?.id;
    if (!id) {
      checkMayJoin(identity, email, settings);
      if (!(await findWorkspace(db, workspace)))
        throw new SsoRefusal("unknown", "the workspace that people join no longer exists");
      // The whole address is the name, so that nobody can arrive under one that a machine's config already trusts.
      const name = isName(email) && !(await findNamed(db, "users", email)) ? email : `user-${randomId()}`;
      id = await addUser(db, name);
      await join(db, id, workspace);
      await recordChange({ db, actor: { ...visit.actor, name } }, "user.add", name, { how: "sso" });
    }
    await db.updateTable("users").set({ sso_subject, email }).where("id", "=", id).execute();
    return id;
  });
}
