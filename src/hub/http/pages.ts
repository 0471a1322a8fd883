import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import serveFiles from "@fastify/static";
import type { FastifyInstance } from "fastify";
import type { HubContext } from "../context/context.ts";
import { openTo } from "./guard.ts";

/** Nothing but the hub's own files may load, so even markup that slipped through could call nobody. */
const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data:",
  "manifest-src 'self'",
  "worker-src 'self'",
  "base-uri 'self'",
  "form-action 'self'",
  "frame-ancestors 'none'",
].join("; ");

/** Serves the web app. Its files hold nothing private; all that it shows comes through signed-in routes. */
export async function pageRoutes(app: FastifyInstance, { site }: HubContext, folder: string): Promise<void> {
  await app.register(serveFiles, {
    root: join(folder, "assets"),
    serve: false,
    maxAge: "1y",
    immutable: true,
    preCompressed: true,
  });
  const page = readFileSync(join(folder, "index.html"), "utf8").replace(
    '<base href="/"',
    () => `<base href="${site.basePath}"`,
  );

  app.get<{ Params: { "*": string } }>("/assets/*", openTo("anyone"), (request, reply) =>
    reply.sendFile(request.params["*"]),
  );
  // The manifest, icons and service worker keep their names from build to build, so a browser must ask each time.
  for (const name of readdirSync(folder).filter((name) => /\.(webmanifest|png|js)$/.test(name))) {
    app.get(`/${name}`, openTo("anyone"), (_request, reply) =>
      reply
        .headers({ "cache-control": "no-cache", "content-security-policy": CONTENT_POLICY })
        .sendFile(name, folder, { cacheControl: false }),
    );
  }
  for (const path of [
    "/",
    "/machines",
    "/machines/*",
    "/fleet",
    "/fleet/*",
    "/schedules",
    "/schedules/*",
    "/triggers",
    "/triggers/*",
    "/timeline",
    "/inbox",
    "/chats/*",
    "/device",
    "/account",
    "/workspace",
    "/admin",
    "/admin/*",
  ]) {
    app.get(path, openTo("anyone"), (_request, reply) =>
      reply.type("text/html; charset=utf-8").header("content-security-policy", CONTENT_POLICY).send(page),
    );
  }
}
