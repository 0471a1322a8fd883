import { timingSafeEqual } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { FarhandError } from "../../protocol/errors.ts";
import { CSRF_HEADER } from "../../protocol/http.ts";
import type { HubContext } from "../context.ts";
import { type Credential, hashSecret, requireCredential } from "./credentials.ts";
import { requireMember } from "./users.ts";

/** The kinds of credential that each kind of route takes. */
const ACCEPTED = {
  person: ["api", "cookie"],
  admin: ["api", "cookie"],
  enroller: ["api", "enrol"],
  machine: ["machine"],
  holder: ["api", "cookie", "enrol", "machine"],
} satisfies Record<string, Credential["kind"][]>;

const WRONG_KIND: Record<Credential["kind"], string> = {
  api: "An API key can't be used for this.",
  cookie: "A browser's sign-in can't be used for this.",
  link: "A sign-in link can only be opened in a browser.",
  enrol: "An enrolment key can only enrol machines. Use an API key.",
  machine: "A machine's credential can only link it and call models. Use an API key.",
};

type Access = keyof typeof ACCEPTED | "anyone";

declare module "fastify" {
  interface FastifyContextConfig {
    access?: Access;
  }
  interface FastifyRequest {
    /** Set on every route that is not open to anyone. */
    credential: Credential;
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
  app.decorateRequest("credential");
  app.addHook("onRoute", ({ url, config }) => {
    if (!config?.access) throw new Error(`The route ${url} does not say who may use it.`);
  });
  app.addHook("onRequest", async (request) => {
    checkSite(request, hub);
    const { access } = request.routeOptions.config;
    if (request.is404 || access === "anyone") return;
    const credential = await authenticate(request, hub);
    const accepted: Credential["kind"][] = access ? ACCEPTED[access] : [];
    if (!accepted.includes(credential.kind)) throw new FarhandError("auth", WRONG_KIND[credential.kind]);
    if (access === "admin" && !(await requireMember(hub.db, credential)).user.admin) {
      throw new FarhandError("denied", "Only an admin of the hub can do this.");
    }
    request.credential = credential;
  });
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
