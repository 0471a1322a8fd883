import type { AddressInfo } from "node:net";
import cookies from "@fastify/cookie";
import websockets from "@fastify/websocket";
import fastify, { type FastifyError } from "fastify";
import { type ErrorKind, type Failure, FarhandError, toFailure } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { readAudit } from "./audit.ts";
import { hubFault } from "./auth/accept-peer.ts";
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
import { fleetRoutes } from "./http/fleet-routes.ts";
import { type Handlers, serveTable } from "./http/handlers.ts";
import { cannotListen } from "./http/listen.ts";
import { openApiDocument } from "./http/openapi.ts";
import { readinessRoutes } from "./http/readiness.ts";
import { taskRoutes } from "./http/task-routes.ts";
import { Traffic } from "./http/traffic.ts";
import { reportRoutes } from "./ledger/reports.ts";
import type { Links } from "./machines/links.ts";
import { pageRoutes } from "./pages.ts";
import { pushRoutes } from "./push/routes.ts";
import { socketRoutes } from "./relay/sockets.ts";
import { isOutage } from "./store/failures.ts";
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
  ...taskRoutes,
  ...pushRoutes,
  ...readinessRoutes,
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

/** For HTTP connections, over and above the sockets. */
const SPARE_CONNECTIONS = 10_000;
/** For a request to arrive whole, which a model call of 64 MB must on a slow line. */
const ARRIVAL_MS = 300_000;
/** A fleet dials all at once after a restart. The system caps this at its own limit. */
const ACCEPT_QUEUE = 4_096;

export interface ServerOptions {
  host: string;
  /** 0 takes any free port. */
  port: number;
  publicUrl?: URL;
  /** The addresses and ranges of the proxies that say who is calling. Absent: loopback, if there is a public URL. */
  trustProxy?: string[];
  maxSockets: number;
  /** The built web app. */
  webFolder: string;
}

export interface Server {
  port: number;
  /** Takes no more connections, and gives requests this many seconds to end. */
  drain(seconds: number): Promise<void>;
  close(): Promise<void>;
}

export async function startServer(hub: HubContext, links: Links, options: ServerOptions): Promise<Server> {
  const { host, port } = options;
  const app = fastify({
    bodyLimit: 64_000,
    forceCloseConnections: true,
    requestTimeout: ARRIVAL_MS,
    routerOptions: { maxParamLength: 1_000 },
    trustProxy: options.trustProxy ?? (options.publicUrl !== undefined && "loopback"),
    rewriteUrl: ({ url = "/" }) => hub.site.withoutBasePath(url),
  });
  app.server.maxConnections = options.maxSockets + SPARE_CONNECTIONS;
  await app.register(cookies);
  await app.register(websockets, {
    options: { maxPayload: LIMITS.frameBytes },
    // A polite close would wait half a minute on a machine that has gone silent.
    preClose(done) {
      for (const socket of app.websocketServer.clients) socket.terminate();
      done();
    },
  });

  app.addHook("onRequest", async ({ headers }, reply) => {
    // A script sends the same headers with every request, and Fastify would look for JSON in an empty one.
    if (!Number(headers["content-length"]) && !headers["transfer-encoding"])
      headers["content-type"] = undefined;
    reply.headers({
      "cache-control": "no-store",
      "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
      "cross-origin-opener-policy": "same-origin",
      "referrer-policy": "same-origin",
      "x-content-type-options": "nosniff",
    });
  });
  const traffic = new Traffic(app, hub);
  guard(app, hub);
  app.setNotFoundHandler(({ method, url }) => {
    throw new FarhandError("not_found", `This hub has no ${method} ${url}.`);
  });
  app.setErrorHandler<FastifyError>((thrown, { method, routeOptions }, reply) => {
    const error = failureOf(thrown);
    if (error.kind === "internal" && !isOutage(thrown))
      hub.log.error(`${method} ${routeOptions.url} failed`, thrown);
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
  const tracked: typeof gatewayRoutes = {
    gateway: (call, visit) => track(Promise.resolve(gatewayRoutes.gateway(call, visit))),
    "gateway.personal": (call, visit) =>
      track(Promise.resolve(gatewayRoutes["gateway.personal"](call, visit))),
  };
  serveTable(app, hub, { ...HANDLERS, ...tracked }, socketRoutes(hub, links, track));
  await pageRoutes(app, hub, options.webFolder);
  await app.listen({ host, port, backlog: ACCEPT_QUEUE }).catch((cause) => {
    throw cannotListen(options, "--port", cause);
  });
  return {
    port: (app.server.address() as AddressInfo).port,
    drain: (seconds) => traffic.drain(seconds),
    close: async () => void (await app.close()),
  };
}

function failureOf(error: FastifyError): Failure {
  if (error instanceof FarhandError) return toFailure(error);
  const { statusCode = 500, message } = error;
  if (statusCode < 500) return { kind: statusCode === 413 ? "too_large" : "invalid", message };
  return toFailure(hubFault());
}
