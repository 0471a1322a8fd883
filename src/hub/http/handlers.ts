import { PassThrough } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { FarhandError, parse } from "../../base/errors.ts";
import type { Model } from "../../models/model.ts";
import { NodeSocket } from "../../platform/network/node-socket.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Socket } from "../../protocol/peer.ts";
import { hasBody, type Route } from "../../protocol/routes/route.ts";
import { HTTP_API, type Output, type Parsed, type RouteName } from "../../protocol/routes/table.ts";
import { announceTeamChange } from "../admin/workspaces.ts";
import type { Actor } from "../auth/audit.ts";
import type { Origin, Principal } from "../auth/principal.ts";
import type { HubContext } from "../context/context.ts";
import type { Catalogue } from "../gateway/catalogue.ts";
import type { Links } from "../relay/links.ts";
import { openTo } from "./guard.ts";

/** The routes that take a body of more than 64 kB. A message of 1 MB can be six times as long in JSON. */
const BODY_LIMITS: Partial<Record<RouteName, number>> = {
  gateway: 64_000_000,
  "gateway.personal": 64_000_000,
  ask: 6_100_000,
  exec: 800_000,
  "schedules.add": 1_500_000,
  "triggers.add": 1_500_000,
  "triggers.fire": 1_000_000,
  "timeline.search": 2_200_000,
};

type Entry<Name extends RouteName> = (typeof HTTP_API)[Name];
type SocketName = Extract<RouteName, `socket.${string}`>;
type PlainName = Exclude<RouteName, SocketName>;

/** What the routes need beyond a hub's context. */
export interface Services {
  models: Catalogue;
  links: Links;
  /** Throws unless a model can do an agent's work. It is passed in, since the hub knows no prompt and no tools. */
  tryModel(model: Model, signal: AbortSignal): Promise<unknown>;
  /** Keeps the database open until this work has ended, so that it can record how a shutdown cut it off. */
  track<T>(work: Promise<T>): Promise<T>;
}

/** One request that has passed the guard. */
export interface RequestContext<Who extends Actor = Actor> extends HubContext, Services {
  actor: Who;
  request: FastifyRequest;
  reply: FastifyReply;
  hubUrl: string;
}

type ActorOf<Name extends RouteName> = Entry<Name>["access"] extends "anyone"
  ? Actor
  : Entry<Name>["access"] extends "holder" | "enroller" | "machine"
    ? Actor & Origin
    : Principal;

/** A stream, a file or a redirect is written to the reply, and a route with nothing to say returns nothing. */
type Answer<Name extends RouteName> =
  Entry<Name> extends { style: "events" | "csv" | "file" | "redirect" }
    ? unknown
    : Output<Name> extends Record<string, never>
      ? unknown
      : Output<Name> | (Entry<Name> extends { style: "form" } ? FastifyReply : never);

export type Handlers<Names extends PlainName = PlainName> = {
  [Name in Names]: (
    input: Parsed<Name>,
    context: RequestContext<ActorOf<Name>>,
  ) => Answer<Name> | Promise<Answer<Name>>;
};

/** The handlers of the routes whose names have this start. */
export type HandlersOf<Start extends string> = Handlers<Extract<PlainName, `${Start}${string}`>>;

/** Each runs before the upgrade, so that a refusal is an HTTP answer, and gives the function that takes the socket. */
export type SocketHandlers = Record<
  SocketName,
  (request: FastifyRequest, hub: HubContext & Services) => Promise<(socket: Socket) => void>
>;

/** Serves the route table, each route with the access that the table gives it. */
export function serveTable(
  app: FastifyInstance,
  hub: HubContext & Services,
  handlers: Handlers,
  sockets: SocketHandlers,
): void {
  app.addContentTypeParser<string>(
    "application/x-www-form-urlencoded",
    { parseAs: "string" },
    async (_request: FastifyRequest, body: string) => new URLSearchParams(body),
  );

  for (const [name, handler] of Object.entries(handlers) as [
    PlainName,
    (input: object, context: RequestContext) => unknown,
  ][]) {
    const route: Route = HTTP_API[name];
    app.route({
      ...openTo(route.access),
      method: route.method,
      url: `/${route.path}`,
      bodyLimit: BODY_LIMITS[name],
      exposeHeadRoute: false,
      async handler(request, reply) {
        const { ip: address, headers } = request;
        // Readiness is exempt, since a balancer's checks come from the same address as everyone behind it.
        if (route.access === "anyone" && name !== "ready") hub.quota.spendRequest({ address });
        const actor = request.actor ?? { name: "", address };
        const input = parse(route.input, inputOf(route, request), "The request");
        const output = await handler(input, {
          ...hub,
          actor,
          request,
          reply,
          hubUrl: hub.site.urlFor(headers.host ?? ""),
        });
        if (route.method !== "GET" && (route.access === "admin" || route.access === "manager"))
          await announceTeamChange(hub);
        // Parsing leaves out whatever the table doesn't promise, such as a stored secret.
        return reply.sent || (route.style && route.style !== "form")
          ? reply
          : route.output.parse(output ?? {});
      },
    });
  }

  const accepted = new WeakMap<FastifyRequest, (socket: Socket) => void>();
  for (const [name, accept] of Object.entries(sockets) as [SocketName, SocketHandlers[SocketName]][]) {
    const { path, access } = HTTP_API[name];
    const preHandler = async (request: FastifyRequest) => {
      accepted.set(request, await accept(request, hub));
      hub.quota.requireRoomFor(request.actor.credential);
    };
    app.get(
      `/${path}`,
      { ...openTo(access), websocket: true, exposeHeadRoute: false, preHandler },
      (socket, request) => accepted.get(request)?.(new NodeSocket(socket, request.raw.socket)),
    );
  }
}

function inputOf(route: Route, { body, query, params }: FastifyRequest): object {
  const form = body instanceof URLSearchParams;
  if ((form && route.style !== "form") || typeof body === "string")
    throw new FarhandError(
      "invalid",
      "Send the body as JSON, with the header Content-Type: application/json.",
    );
  return { ...Object(form ? Object.fromEntries(body) : hasBody(route) ? body : query), ...Object(params) };
}

/** Answers with server-sent events. `beat` is what keeps a quiet stream from looking idle to a proxy. */
export function streamEvents<Event extends object>(
  reply: FastifyReply,
  beat: { ms: number; text: string },
  work: (send: (event: Event) => void, hungUp: AbortSignal) => Promise<void>,
): Promise<void> {
  const stream = new PassThrough();
  const hungUp = hangUpOf(reply);
  const write = (text: string) =>
    stream.writableLength > LIMITS.sendQueueBytes ? reply.raw.destroy() : stream.write(`${text}\n\n`);
  const keepAlive = setInterval(() => write(beat.text), beat.ms);
  write(beat.text);
  // The last header keeps nginx from holding the stream back.
  void reply.type("text/event-stream").header("x-accel-buffering", "no").send(stream);
  return work((event) => write(`data: ${JSON.stringify(event)}`), hungUp).finally(() => {
    clearInterval(keepAlive);
    stream.end();
  });
}

/** Aborts when the caller has gone, or has its whole answer. */
export function hangUpOf({ raw }: FastifyReply): AbortSignal {
  const hungUp = new AbortController();
  if (raw.destroyed || raw.socket?.destroyed) hungUp.abort();
  raw.once("close", () => hungUp.abort());
  return hungUp.signal;
}
