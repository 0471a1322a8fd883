import type { FastifyInstance } from "fastify";
import { VERSION } from "../../platform/version.ts";
import { FarhandError, parse } from "../../protocol/errors.ts";
import { type Account, ROUTES, SignIn } from "../../protocol/http.ts";
import type { HubContext } from "../context.ts";
import {
  hashSecret,
  issueCredential,
  requireCredential,
  revokeCredential,
  spendCredential,
} from "./credentials.ts";
import { csrfToken, openTo } from "./guard.ts";
import { agentsAreOn } from "./switches.ts";
import { type Member, requireMember } from "./users.ts";

const COOKIE_LIFETIME_MS = 30 * 24 * 60 * 60 * 1000;

export function sessionRoutes(app: FastifyInstance, hub: HubContext): void {
  const { db, bus, site, models } = hub;
  const path = `/${ROUTES.session}`;
  const cookie = { path: "/", httpOnly: true, sameSite: "strict" } as const;

  const describe = async ({ user, workspace }: Member, cookieSecret?: string): Promise<Account> => ({
    user,
    workspace,
    csrf: cookieSecret && csrfToken(cookieSecret),
    hub: {
      version: VERSION,
      agents: await agentsAreOn(db),
      default_model: (await models.defaultName()) ?? null,
      models: await models.names(),
      url: site.sharedUrl ?? null,
    },
  });

  app.get(path, openTo("person"), async ({ credential, cookies }) =>
    describe(
      await requireMember(db, credential),
      credential.kind === "cookie" ? cookies[site.cookieName] : undefined,
    ),
  );

  app.post(path, openTo("anyone"), async (request, reply) => {
    const { key } = parse(SignIn, request.body, "The sign-in");
    const credential = await requireCredential(db, hashSecret(key));
    if (credential.kind !== "api" && credential.kind !== "link") {
      throw new FarhandError("auth", "That key is for machines. Sign in with an API key.");
    }
    const member = await requireMember(db, credential);
    await spendCredential(db, credential);
    const secret = await issueCredential(db, {
      kind: "cookie",
      user: member.user.id,
      workspace: member.workspace.id,
      parent: credential.single_use ? undefined : credential.id,
      lifetimeMs: COOKIE_LIFETIME_MS,
    });
    const secure = request.headers.origin?.startsWith("https:");
    reply.setCookie(site.cookieName, secret, { ...cookie, secure, maxAge: COOKIE_LIFETIME_MS / 1000 });
    return describe(member, secret);
  });

  app.delete(path, openTo("holder"), async ({ credential }, reply) => {
    await revokeCredential(db, credential.id);
    bus.publish("revoked", credential.id, null);
    reply.clearCookie(site.cookieName, cookie);
    return {};
  });
}
