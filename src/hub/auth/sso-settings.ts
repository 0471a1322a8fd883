import type { ClientAuth } from "openid-client";
import * as z from "zod";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { isLoopback } from "../../base/loopback.ts";
import { SsoSettings } from "../../protocol/routes/admin.ts";
import { HTTP_API } from "../../protocol/routes/table.ts";
import { recordChange } from "../audit.ts";
import type { Handlers } from "../http/handlers.ts";
import { readSetting, removeSetting, writeSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import type { Vault } from "../store/vault.ts";
import { requireWorkspace } from "./users.ts";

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

/** Asks the provider afresh each time: sign-ins are rare, and its endpoints and keys can change. */
export async function discover({ issuer, client_id, secret }: StoredSso, vault: Vault) {
  const oidc = await import("openid-client");
  const url = new URL(issuer);
  const plain = url.protocol === "http:";
  if (plain && !isLoopback(url.hostname))
    throw new FarhandError("invalid", "The issuer must be an https:// URL.");
  const options = {
    timeout: DISCOVERY_SECONDS,
    execute: [oidc.enableNonRepudiationChecks, ...(plain ? [oidc.allowInsecureRequests] : [])],
  };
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
    for (const extend of options.execute) extend(client);
    return client;
  };
  if (!secret) return { oidc, provider: configure(oidc.None()) };
  // Basic is the standard's default, for a provider that doesn't say.
  const methods = server.token_endpoint_auth_methods_supported ?? ["client_secret_basic"];
  const inBody = configure(oidc.ClientSecretPost(vault.open(secret)));
  if (!methods.includes("client_secret_basic")) return { oidc, provider: inBody };
  // A provider that offers both may hold each client to one, and doesn't say which.
  const fallback = methods.includes("client_secret_post") ? inBody : undefined;
  return { oidc, provider: configure(basic(vault.open(secret))), fallback };
}

/** The library also escapes `-`, `_` and `.`, which are in all of Google's credentials, and Google does not decode them. */
function basic(secret: string): ClientAuth {
  return (_server, { client_id }, _body, headers) =>
    headers.set("authorization", `Basic ${btoa([client_id, secret].map(encodeURIComponent).join(":"))}`);
}

export const ssoSettingsRoutes: Handlers<"sso.get" | "sso.set" | "sso.remove"> = {
  "sso.get": async (_input, { db, hubUrl }) => ({
    settings: (await readSso(db)) ?? null,
    redirect_uri: redirectUri(hubUrl),
  }),

  async "sso.set"({ client_secret, ...settings }, visit) {
    const { db, vault } = visit;
    await requireWorkspace(db, settings.workspace);
    const before = await readSso(db);
    // A stored secret goes only to the provider that it was given for.
    const kept = before?.issuer === settings.issuer ? before.secret : undefined;
    const stored = { ...settings, secret: client_secret ? vault.seal(client_secret) : kept };
    await discover(stored, vault);
    await writeSetting(db, "sso", JSON.stringify(stored));
    await recordChange(visit, "sso.set", settings.issuer, {
      domains: settings.domains,
      trust_addresses: settings.trust_addresses,
    });
  },

  async "sso.remove"(_input, visit) {
    await removeSetting(visit.db, "sso");
    await recordChange(visit, "sso.remove", "hub");
  },
};
