import * as z from "zod";
import type { SSO_FAILURES } from "../../protocol/http.ts";
import type { SsoSettings } from "../../protocol/routes/admin.ts";

const GOOGLE = "https://accounts.google.com";

const Flag = z.union([z.boolean(), z.stringbool()]).optional().catch(undefined);
const Lowercase = z.string().toLowerCase().optional().catch(undefined);

/** What a provider says of a person. */
export const Identity = z.object({
  iss: z.string(),
  sub: z.string(),
  email: Lowercase,
  email_verified: Flag,
  /** Entra ID's word that the tenant owns the address's domain. It never sends `email_verified`. */
  xms_edov: Flag,
  /** Google's name for the Workspace that manages the account. Absent: it is a consumer's. */
  hd: Lowercase,
});
export type Identity = z.infer<typeof Identity>;

/** A sign-in that is refused. `reason` names what the person is told, and the message is for the hub's log. */
export class SsoRefusal extends Error {
  constructor(
    readonly reason: keyof typeof SSO_FAILURES,
    message: string,
  ) {
    super(message);
  }
}

/** An ID token may leave the address, or whether it is verified, to the userinfo endpoint, as Okta's does. */
export function isComplete({ email, email_verified, xms_edov }: Identity): boolean {
  return Boolean(email) && (email_verified ?? xms_edov) !== undefined;
}

/** Adds userinfo's address. Each source vouches only for the address that it gave itself. */
export function withProfile(token: Identity, profile: object): Identity {
  const told = Identity.parse({ hd: token.hd, ...profile, iss: token.iss });
  return told.email ? told : token;
}

/** The person's address, if the provider vouches for it or an admin trusts this issuer's addresses. */
export function trustedAddress(identity: Identity, settings: SsoSettings): string {
  const { iss, email, email_verified, xms_edov } = identity;
  if (!email) throw new SsoRefusal("no_address", "the provider sent no email claim");
  if (email_verified || xms_edov) return email;
  // Entra ID's shared issuers sign for every tenant, each under a name of its own.
  if (settings.trust_addresses && URL.parse(iss)?.href === new URL(settings.issuer).href) return email;
  if (email_verified === undefined && xms_edov === undefined)
    throw new SsoRefusal("unconfirmed", "the provider sent neither email_verified nor xms_edov");
  const claim = email_verified === false ? "email_verified" : "xms_edov";
  throw new SsoRefusal("unverified", `the provider sent ${claim}: false`);
}

/** Throws unless the person with this trusted address may join with no invitation. */
export function checkMayJoin({ iss, hd }: Identity, address: string, { domains }: SsoSettings): void {
  if (!domains.some((domain) => address.endsWith(`@${domain}`)))
    throw new SsoRefusal("unknown", "nobody was invited with that address, and its domain is not listed");
  // Anyone who once read mail at a company can have a consumer account there, which the company can't close.
  if (iss === GOOGLE && !domains.includes(hd ?? ""))
    throw new SsoRefusal(
      "unmanaged",
      hd ? `Google's hd claim is ${hd}, which is not listed` : "Google sent no hd claim",
    );
}
