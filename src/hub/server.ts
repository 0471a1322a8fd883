import cookies from "@fastify/cookie";
import websockets from "@fastify/websocket";
import fastify, { type FastifyError, type FastifyInstance } from "fastify";
import { type ErrorKind, type Failure, FarhandError, toFailure } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { guard, openTo } from "./auth/guard.ts";
import { sessionRoutes } from "./auth/routes.ts";
import type { HubContext } from "./context.ts";
import { gatewayRoutes } from "./gateway/routes.ts";
import { machineRoutes } from "./machines/routes.ts";
import { pageRoutes } from "./pages.ts";
import { windowRoutes } from "./relay/window.ts";

const STATUS: Partial<Record<ErrorKind, number>> = {
  auth: 401,
  denied: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  model: 422,
  config: 422,
  internal: 500,
};

export async function buildServer(hub: HubContext, webFolder: string): Promise<FastifyInstance> {
  const app = fastify({
    bodyLimit: 64_000,
    forceCloseConnections: true,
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
  sessionRoutes(app, hub);
  machineRoutes(app, hub);
  windowRoutes(app, hub);
  gatewayRoutes(app, hub);
  await pageRoutes(app, hub, webFolder);
  return app;
}

function failureOf(error: FastifyError): Failure {
  if (error instanceof FarhandError) return toFailure(error);
  const { statusCode = 500, message } = error;
  if (statusCode < 500) return { kind: statusCode === 413 ? "too_large" : "invalid", message };
  return { kind: "internal", message: "The hub failed at this. Its log says why." };
}
