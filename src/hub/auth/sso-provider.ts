import type { ClientAuth } from "openid-client";
import * as z from "zod";
import { FarhandError, FieldError, messageOf } from "../../base/errors.ts";
import { isLoopback } from "../../base/loopback.ts";
import type { SSO_FAILURES } from "../../protocol/http.ts";
import { SsoSettings } from "../../protocol/routes/admin.ts";
import { HTTP_API } from "../../protocol/routes/table.ts";
import { readSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import type { Vault } from "../store/vault.ts";

const DISCOVERY_SECONDS = 10;

/** `secret` is encrypted. Absent: the client is a public one. */
const Stored = SsoSettings.extend({ secret: z.string().optional() });
export type StoredSso = z.infer<typeof Stored>;

export async function readSso(db: Db): Promise<StoredSso | undefined> {
  const text = await readSetting(db, "sso");
  return text === undefined ? undefined : Stored.parse(JSON.parse(text));
}

export function redirectUri(hubUrl: string): string {
  return hubUrl + HTTP_API["sso.finish"].path;
}

/** Reads the provider's configuration. Nothing is cached: sign-ins are rare, and its endpoints and keys can change. */
export async function discover({ issuer, client_id, secret }: StoredSso, vault: Vault) {
  const oidc = await import("openid-client");
  const url = new URL(issuer);
  const plain = url.protocol === "http:";
  if (plain && !isLoopback(url.hostname))
    throw new FieldError("invalid", "issuer", "The issuer must be an https:// URL.");
  const execute = [oidc.enableNonRepudiationChecks, ...(plain ? [oidc.allowInsecureRequests] : [])];
  const options = { timeout: DISCOVERY_SECONDS, execute };
  const found = await oidc.discovery(url, client_id, undefined, undefined, options).catch((cause) => {
    const why = messageOf(cause.cause instanceof Error ? cause.cause : cause);
    throw new FarhandError("config", `${issuer} did not answer as an OpenID Connect provider: ${why}.`, {
      cause,
    });
  });
  const server = found.serverMetadata();
  const configure = (authentication: ClientAuth) => {
    const client = new oidc.Configuration(server, client_id, undefined, authentication);
    client.timeout = DISCOVERY_SECONDS;
    for (const extend of execute) extend(client);
    return client;
  };
  if (!secret) return { oidc, provider: configure(oidc.None()) };
  // Basic is the standard's default, for a provider that doesn't say.
  const methods = server.token_endpoint_auth_methods_supported ?? ["client_secret_basic"];
  const opened = vault.open(secret, "The client secret for single sign-on");
  const inBody = configure(oidc.ClientSecretPost(opened));
  if (!methods.includes("client_secret_basic")) return { oidc, provider: inBody };
  // A provider that offers both may hold each client to one, and doesn't say which.
  const fallback = methods.includes("client_secret_post") ? inBody : undefined;
  return { oidc, provider: configure(basic(opened)), fallback };
}

/** HTTP Basic authentication. The library's own also escapes `-`, `_` and `.`, which are in all of Google's credentials, and Google does not decode them. */
function basic(secret: string): ClientAuth {
  return (_server, { client_id }, _body, headers) =>
    headers.set("authorization", `Basic ${btoa([client_id, secret].map(encodeURIComponent).join(":"))}`);
}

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
