import * as z from "zod";
import { FarhandError, messageOf } from "../../protocol/errors.ts";
import { SSO_FAILURE_FRAGMENT, type SSO_FAILURES } from "../../protocol/http.ts";
import { randomId } from "../../protocol/ids.ts";
import { recordChange } from "../audit.ts";
import type { Handlers, Visit } from "../http/handlers.ts";
import { exclusively } from "../store/locks.ts";
import { recordSignIn, signBrowserIn } from "./browser-session.ts";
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

const Identity = z.object({
  iss: z.string(),
  sub: z.string(),
  email: z.string().toLowerCase().optional().catch(undefined),
  email_verified: z.union([z.boolean(), z.stringbool()]).catch(false),
});
type Identity = z.infer<typeof Identity>;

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
      const user = await userFor(visit, identity, settings);
      const member = user && (await firstMembership(visit.db, user));
      if (!member) {
        await recordSignIn(visit, identity.email ?? identity.sub, "sign-in.refused", { how: "sso" });
        return pageAt(visit, next, user ? "closed" : "unknown");
      }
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
    const why = [messageOf(error), error.cause?.message, error.error, error.error_description];
    visit.log.warn(`Single sign-on failed: ${why.filter(Boolean).join(": ")}`);
    return pageAt(visit, next, "provider");
  });
  return visit.reply.redirect(url);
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

async function comeBack({ request, vault, hubUrl }: Visit, settings: StoredSso, trip: Trip | undefined) {
  if (!trip || trip.expires < Date.now())
    throw new Error("This browser did not begin it in the last ten minutes at the hub's public URL.");
  const { oidc, provider } = await discover(settings, vault);
  const arrived = new URL(redirectUri(hubUrl) + new URL(request.url, hubUrl).search);
  const checks = { expectedState: trip.state, expectedNonce: trip.nonce, pkceCodeVerifier: trip.verifier };
  const tokens = await oidc.authorizationCodeGrant(provider, arrived, checks);
  const identity = Identity.parse(tokens.claims());
  if (identity.email || !provider.serverMetadata().userinfo_endpoint) return identity;
  const profile = await oidc.fetchUserInfo(provider, tokens.access_token, identity.sub);
  return Identity.parse({ ...profile, iss: identity.iss });
}

/** An address finds a user only once. From then on the provider's id does, since an address can pass to someone else. */
function userFor(
  visit: Visit,
  { iss, sub, email, email_verified }: Identity,
  { domains, workspace }: StoredSso,
): Promise<string | undefined> {
  return exclusively(visit.db, "team", async (db) => {
    const sso_subject = `${iss} ${sub}`;
    const users = db.selectFrom("users").select(["id", "sso_subject"]);
    const known = await users.where("sso_subject", "=", sso_subject).executeTakeFirst();
    if (known || !email || !email_verified) return known?.id;

    const invited = await users.where("email", "=", email).executeTakeFirst();
    if (invited?.sso_subject?.startsWith(`${iss} `)) return undefined;
    let id = invited?.id;
    if (!id) {
      if (!domains.some((domain) => email.endsWith(`@${domain}`)) || !(await findWorkspace(db, workspace)))
        return undefined;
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
