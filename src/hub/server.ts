import type { AddressInfo } from "node:net";
import cookies from "@fastify/cookie";
import websockets from "@fastify/websocket";
import fastify, { type FastifyError, type FastifyInstance } from "fastify";
import { pause } from "../base/async.ts";
import { type ErrorKind, type Failure, FarhandError, messageOf, toFailure } from "../base/errors.ts";
import { Damage } from "../platform/damage.ts";
import { errorCode } from "../platform/files.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { HubContext } from "./context/context.ts";
import { guard, openTo } from "./http/guard.ts";
import { type Handlers, type Services, serveTable } from "./http/handlers.ts";
import { pageRoutes } from "./http/pages.ts";
import { installRoutes } from "./install/routes.ts";
import { hubFault } from "./relay/accept-peer.ts";
import { deviceRoutes } from "./routes/device.ts";
import { downloadRoute } from "./routes/download.ts";
import { fleetRoutes, socketRoutes } from "./routes/fleet.ts";
import { modelRoutes } from "./routes/models.ts";
import { pushRoutes } from "./routes/push.ts";
import { routineRoutes } from "./routes/routines.ts";
import { serviceRoutes } from "./routes/service.ts";
import { signInRoutes } from "./routes/sign-in.ts";
import { ssoRoutes } from "./routes/sso.ts";
import { taskRoutes } from "./routes/tasks.ts";
import { teamRoutes } from "./routes/team.ts";
import { timelineRoutes } from "./routes/timeline.ts";

const HANDLERS: Handlers = {
  ...signInRoutes,
  ...ssoRoutes,
  ...deviceRoutes,
  ...teamRoutes,
  ...modelRoutes,
  ...fleetRoutes,
  ...taskRoutes,
  ...routineRoutes,
  ...timelineRoutes,
  ...downloadRoute,
  ...pushRoutes,
  ...serviceRoutes,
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
  disk_full: 507,
};

/** How many HTTP connections are allowed, over and above the sockets. */
const SPARE_CONNECTIONS = 10_000;
/** How long a request may take to arrive. A model call can be 64 MB, on a slow line. */
const ARRIVAL_MS = 300_000;
/** Room for a whole fleet that dials at once after a restart. The system caps it at its own limit. */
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

export async function startServer(hub: HubContext & Omit<Services, "track">, options: ServerOptions) {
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
    // Scripts send a content type even with no body, and Fastify would then refuse the request.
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
    if (error.kind === "internal" || thrown instanceof Damage)
      hub.log.error(`${method} ${routeOptions.url} failed`, thrown);
    return reply.status(STATUS[error.kind] ?? 400).send({ error });
  });

  app.get("/healthz", openTo("anyone"), () => ({ status: "ok" }));
  const unfinished = new Set<Promise<unknown>>();
  const track = <T>(work: Promise<T>) => {
    const settled: Promise<unknown> = Promise.allSettled([work]).then(() => unfinished.delete(settled));
    unfinished.add(settled);
    return work;
  };
  app.addHook("onClose", () => Promise.all(unfinished));
  serveTable(app, { ...hub, track }, HANDLERS, socketRoutes);
  installRoutes(app, hub);
  await pageRoutes(app, hub, options.webFolder);
  await app.listen({ host, port, backlog: ACCEPT_QUEUE }).catch((cause) => {
    throw cannotListen(options, "--port", cause);
  });
  hub.site.port = (app.server.address() as AddressInfo).port;
  return { drain: (seconds: number) => traffic.drain(seconds), close: () => app.close() };
}

function failureOf(error: FastifyError): Failure {
  if (error instanceof FarhandError) return toFailure(error);
  const { statusCode = 500, message } = error;
  if (statusCode < 500) return { kind: statusCode === 413 ? "too_large" : "invalid", message };
  return toFailure(hubFault());
}

/** The HTTP requests that are under way. Each is measured and logged as it ends, and a stopping hub waits for them. */
class Traffic {
  private underWay = 0;
  private drained?: AbortController;

  constructor(
    private readonly app: FastifyInstance,
    private readonly hub: HubContext,
  ) {
    app.addHook("onRequest", async (request, reply) => {
      if (this.drained) {
        reply.header("connection", "close");
        throw new FarhandError("offline", "The hub is stopping.");
      }
      if (request.ws) return;
      const [started, address] = [performance.now(), request.ip];
      this.underWay++;
      // Fastify's own hook misses a caller who hangs up.
      reply.raw.once("close", () => {
        // Only the route's pattern is logged, because a URL can hold a sign-in code or the words of a search.
        const route = `${request.method} ${request.routeOptions.url ?? "(unknown)"}`;
        const [status, ms] = [reply.statusCode, performance.now() - started];
        hub.meter?.request(route, status, ms / 1000);
        hub.log.debug("Answered a request.", {
          route,
          status,
          ms: Math.round(ms),
          user: request.actor?.name || undefined,
          address,
        });
        if (--this.underWay === 0) this.drained?.abort();
      });
    });
  }

  /** Takes no more connections, and waits up to this long for what is under way, such as a model's reply. */
  async drain(seconds: number): Promise<void> {
    this.drained = new AbortController();
    this.app.server.close();
    if (this.underWay === 0) return;
    this.hub.log.info(`Stopping once ${this.underWay} requests have ended, or in ${seconds} s.`);
    await pause(seconds * 1000, this.drained.signal);
  }
}

export function cannotListen(
  { host, port }: { host: string; port: number },
  flag: string,
  cause: unknown,
): FarhandError {
  const why =
    errorCode(cause) === "EADDRINUSE" ? `it is in use. Choose another with ${flag}` : messageOf(cause);
  return new FarhandError("config", `Could not listen on port ${port} of ${host}: ${why}.`, { cause });
}
