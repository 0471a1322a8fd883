import cookies from "@fastify/cookie";
import websockets from "@fastify/websocket";
import fastify, { type FastifyError, type FastifyInstance } from "fastify";
import { type ErrorKind, type Failure, FarhandError, toFailure } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { readAudit } from "./audit.ts";
import { deviceRoutes } from "./auth/device-flow.ts";
import { guard, openTo } from "./auth/guard.ts";
import { keyRoutes } from "./auth/keys.ts";
import { sessionRoutes } from "./auth/session-routes.ts";
import { ssoRoutes } from "./auth/sso.ts";
import { ssoSettingsRoutes } from "./auth/sso-settings.ts";
import { setAgents } from "./auth/switches.ts";
import type { HubContext } from "./context.ts";
import { gatewayRoutes } from "./gateway/gateway.ts";
import { modelRoutes } from "./gateway/model-routes.ts";
import { errandRoutes } from "./http/errand-routes.ts";
import { fleetRoutes } from "./http/fleet-routes.ts";
import { type Handlers, serveTable } from "./http/handlers.ts";
import { openApiDocument } from "./http/openapi.ts";
import { reportRoutes } from "./ledger/reports.ts";
import type { Links } from "./machines/links.ts";
import { pageRoutes } from "./pages.ts";
import { pushRoutes } from "./push/routes.ts";
import { socketRoutes } from "./relay/sockets.ts";
import { peopleRoutes } from "./team/people.ts";
import { workspaceRoutes } from "./team/workspaces.ts";

const HANDLERS: Handlers = {
  ...sessionRoutes,
  ...ssoRoutes,
  ...ssoSettingsRoutes,
  ...deviceRoutes,
  ...keyRoutes,
  ...peopleRoutes,
  ...workspaceRoutes,
  ...modelRoutes,
  ...gatewayRoutes,
  ...reportRoutes,
  ...fleetRoutes,
  ...errandRoutes,
  ...pushRoutes,
  "agents.set": ({ on }, visit) => setAgents(visit, on),
  "audit.list": (query, { db }) => readAudit(db, query),
  openapi: (_input, { hubUrl }) => openApiDocument(hubUrl),
};

const STATUS: Partial<Record<ErrorKind, number>> = {
  auth: 401,
  denied: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  password_required: 403,
  rate_limited: 429,
  offline: 503,
  lost: 504,
  timeout: 504,
  model: 422,
  config: 422,
  internal: 500,
};

export async function buildServer(
  hub: HubContext,
  links: Links,
  webFolder: string,
): Promise<FastifyInstance> {
  const app = fastify({
    bodyLimit: 64_000,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 1_000 },
    // A proxy on the same host says who is calling, for the rate limits and the audit log.
    trustProxy: hub.site.isProxied && "loopback",
    rewriteUrl: ({ url = "/" }) => hub.site.withoutBasePath(url),
  });
  await app.register(cookies);
  await app.register(websockets, {
    options: { maxPayload: LIMITS.frameBytes },
    // A polite close would wait half a minute on a machine that has gone silent.
    preClose(done) {
      for (const socket of app.websocketServer.clients) socket.terminate();
      done();
    },
  });

  app.addHook("onRequest", async (_request, reply) => {
    reply.headers({
      "cache-control": "no-store",
      "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
      "cross-origin-opener-policy": "same-origin",
      "referrer-policy": "same-origin",
      "x-content-type-options": "nosniff",
    });
  });
  guard(app, hub);
  app.setNotFoundHandler(({ method, url }) => {
    throw new FarhandError("not_found", `This hub has no ${method} ${url}.`);
  });
  app.setErrorHandler<FastifyError>((thrown, { method, routeOptions }, reply) => {
    const error = failureOf(thrown);
    if (error.kind === "internal") hub.log.error(`${method} ${routeOptions.url} failed`, thrown);
    return reply.status(STATUS[error.kind] ?? 400).send({ error });
  });

  app.get("/healthz", openTo("anyone"), () => ({ status: "ok" }));
  // A link or a model call that is cut off by a shutdown still has to record how it ended.
  const unfinished = new Set<Promise<unknown>>();
  const track = <T>(work: Promise<T>) => {
    const settled: Promise<unknown> = Promise.allSettled([work]).then(() => unfinished.delete(settled));
    unfinished.add(settled);
    return work;
  };
  app.addHook("onClose", () => Promise.all(unfinished));
  const gateway: Handlers["gateway"] = (call, visit) => track(Promise.resolve(HANDLERS.gateway(call, visit)));
  serveTable(app, hub, { ...HANDLERS, gateway }, socketRoutes(hub, links, track));
  await pageRoutes(app, hub, webFolder);
  return app;
}

function failureOf(error: FastifyError): Failure {
  if (error instanceof FarhandError) return toFailure(error);
  const { statusCode = 500, message } = error;
  if (statusCode < 500) return { kind: statusCode === 413 ? "too_large" : "invalid", message };
  return { kind: "internal", message: "The hub failed at this. Its log says why." };
}
