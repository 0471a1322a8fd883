import { timingSafeEqual } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { FarhandError } from "../../base/errors.ts";
import { CSRF_HEADER } from "../../protocol/http.ts";
import type { Access } from "../../protocol/routes/route.ts";
import type { Actor } from "../auth/audit.ts";
import {
  type Credential,
  hashSecret,
  isFullSignIn,
  refuseIfLimited,
  requireCredential,
} from "../auth/credentials.ts";
import { requireAgents, requirePermission } from "../auth/permissions.ts";
import { type Origin, type Principal, principalOf } from "../auth/principal.ts";
import type { HubContext } from "../context/context.ts";
import { updateRows } from "../store/rows.ts";
import type { Db } from "../store/tables.ts";
import { isOutage } from "../store/transactions.ts";

/** The kinds of credential that each kind of route takes, where that is not a person's. */
const ACCEPTED: Partial<Record<Access, Credential["kind"][]>> = {
  enroller: ["api", "enrol"],
  machine: ["machine"],
  holder: ["api", "cookie", "enrol", "machine"],
};
const PERSONAL: Credential["kind"][] = ["api", "cookie"];

const LAST_USED_MS = 60_000;

const WRONG_KIND: Record<Credential["kind"], string> = {
  api: "An API key can't be used for this.",
  cookie: "A browser's sign-in can't be used for this.",
  link: "A sign-in link can only be opened in a browser.",
  invite: "An invitation can only be opened in a browser.",
  enrol: "An enrolment key can only enrol machines. Use an API key.",
  machine: "A machine's credential can only link it and call models. Use an API key.",
};

declare module "fastify" {
  interface FastifyContextConfig {
    access?: Access;
  }
  interface FastifyRequest {
    /** Set on every route that is not open to anyone. On a route for people, it is a `Principal`. */
    actor: Actor & Origin;
  }
}

/** A route's options, saying who may use it. */
export function openTo(access: Access) {
  return { config: { access } };
}

export function csrfToken(cookieSecret: string): string {
  return hashSecret(`csrf ${cookieSecret}`);
}

/** Checks every request before its body is read. A route that doesn't say who may use it stops the hub from starting. */
export function guard(app: FastifyInstance, hub: HubContext): void {
  app.decorateRequest("actor");
  app.addHook("onRoute", ({ url, config }) => {
    if (!config?.access) throw new Error(`The route ${url} does not say who may use it.`);
  });
  app.addHook("onRequest", (request) => admit(request, (known) => hub.quota.spendRequest(known)));
  // A request is checked again once its body is here, since that can be held back until its sender has lost access.
  app.addHook("preHandler", async (request) => request.body !== undefined && admit(request));

  async function admit(request: FastifyRequest, onKnown?: (credential: Credential) => void): Promise<void> {
    checkSite(request, hub);
    const { access } = request.routeOptions.config;
    if (request.is404 || access === "anyone") return;
    const credential = await authenticate(request, hub);
    onKnown?.(credential);
    const accepted = access ? (ACCEPTED[access] ?? PERSONAL) : [];
    if (!accepted.includes(credential.kind)) throw new FarhandError("auth", WRONG_KIND[credential.kind]);
    request.actor = { name: "", credential, address: request.ip };
    if (accepted === PERSONAL) {
      const principal = await principalOf(hub.db, request.actor);
      request.actor = principal;
      await checkRights(hub.db, principal, access, Object(request.params).workspace);
    }
    await noteUse(hub.db, credential);
  }
}

/** Records when a credential was last used. An outage is let pass, so that a full disk doesn't keep people from reading. */
async function noteUse(db: Db, { id, last_used }: Credential): Promise<void> {
  if ((last_used ?? 0) > Date.now() - LAST_USED_MS) return;
  try {
    await updateRows(db, "credentials", { id }, { last_used: Date.now() });
  } catch (error) {
    if (!isOutage(error)) throw error;
  }
}

/** Throws unless the person has what the route's access asks for. `workspace` is the one that its path names. */
async function checkRights(
  db: Db,
  actor: Principal,
  access: Access | undefined,
  workspace?: string,
): Promise<void> {
  const { admin } = actor.user;
  const inside = workspace === actor.workspace.id;
  if (access === "runner") {
    await requireAgents(db);
    await requirePermission(db, actor, "run");
  }
  if (access === "admin" || access === "manager") refuseIfLimited(actor.credential);
  const refusals: Partial<Record<Access, string | false>> = {
    admin: !admin && "Only an admin of the hub can do this.",
    member: !admin && !inside && "That is not the workspace that you are signed in to.",
    manager: !admin && !(inside && actor.workspaceAdmin) && "Only an admin of that workspace can do this.",
    browser:
      !isFullSignIn(actor.credential) &&
      "A key can't be used for this. Sign in with a password, a link or single sign-on.",
  };
  const refusal = access && refusals[access];
  if (refusal) throw new FarhandError("denied", refusal);
}

function checkSite({ headers: { host = "", origin } }: FastifyRequest, { site }: HubContext): void {
  if (!site.answersTo(host)) {
    const advice = "If that is its name, start it with --public-url.";
    throw new FarhandError("denied", `This hub does not answer to "${host}". ${advice}`);
  }
  if (origin !== undefined && !site.isOwnOrigin(origin, host)) {
    const advice = "If that is the hub's own address, start it with --public-url.";
    throw new FarhandError("denied", `This hub takes no requests from pages at ${origin}. ${advice}`);
  }
}

async function authenticate(request: FastifyRequest, { db, site }: HubContext): Promise<Credential> {
  const { method, headers, cookies } = request;
  const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  const secret = bearer ?? cookies[site.cookieName];
  if (!secret) throw new FarhandError("auth", "Sign in first, or send an API key as a bearer token.");
  const credential = await requireCredential(db, hashSecret(secret));
  if (bearer) return credential;

  // A browser attaches a cookie by itself, so the request must show that the app's own page made it.
  const given = hashSecret(String(headers[CSRF_HEADER]));
  const hasToken = timingSafeEqual(Buffer.from(given), Buffer.from(hashSecret(csrfToken(secret))));
  const onlyReads = method === "GET" || method === "HEAD";
  if (headers.upgrade ? headers.origin !== undefined && onlyReads : onlyReads || hasToken) return credential;
  throw new FarhandError("denied", "This request did not come from the hub's own page. Reload the page.");
}
