import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { FarhandError, parse } from "../../base/errors.ts";
import type { Socket } from "../../protocol/peer.ts";
import { hasBody, type Route } from "../../protocol/routes/route.ts";
import { HTTP_API, type Output, type Parsed, type RouteName } from "../../protocol/routes/table.ts";
import type { Acting } from "../audit.ts";
import type { Credential } from "../auth/credentials.ts";
import { openTo } from "../auth/guard.ts";
import type { Member } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { BatchedSocket } from "./batched-socket.ts";

/** The others take 64 kB. A message of 1 MB can be six times as long in JSON. */
const BODY_LIMITS: Partial<Record<RouteName, number>> = {
  gateway: 64_000_000,
  "gateway.personal": 64_000_000,
  ask: 6_100_000,
  exec: 800_000,
};

type Entry<Name extends RouteName> = (typeof HTTP_API)[Name];
type SocketName = Extract<RouteName, `socket.${string}`>;
type PlainName = Exclude<RouteName, SocketName>;

/** One request, past the guard. */
export type Visit = HubContext & Acting & { request: FastifyRequest; reply: FastifyReply; hubUrl: string };
export type PersonsVisit = Visit & { credential: Credential; member: Member };

type VisitTo<Name extends RouteName> = Entry<Name>["access"] extends "anyone"
  ? Visit
  : Entry<Name>["access"] extends "holder" | "enroller" | "machine"
    ? Visit & { credential: Credential }
    : PersonsVisit;

/** A stream, a file or a redirect is written to the reply, and a route with nothing to say returns nothing. */
type Answer<Name extends RouteName> =
  Entry<Name> extends { style: "events" | "csv" | "redirect" }
    ? unknown
    : Output<Name> extends Record<string, never>
      ? unknown
      : Output<Name> | (Entry<Name> extends { style: "form" } ? FastifyReply : never);

export type Handlers<Names extends PlainName = PlainName> = {
  [Name in Names]: (input: Parsed<Name>, visit: VisitTo<Name>) => Answer<Name> | Promise<Answer<Name>>;
};

/** The handlers whose names start so. */
export type HandlersOf<Start extends string> = Handlers<Extract<PlainName, `${Start}${string}`>>;

/** Each runs before the upgrade, so that a refusal is an HTTP answer, and gives what takes the socket. */
export type SocketHandlers = Record<
  SocketName,
  (request: FastifyRequest) => Promise<(socket: Socket) => void>
>;

/** Serves the route table, each route with the access that the table gives it. */
export function serveTable(
  app: FastifyInstance,
  hub: HubContext,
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
    (input: object, visit: PersonsVisit) => unknown,
  ][]) {
    const route: Route = HTTP_API[name];
    app.route({
      ...openTo(route.access),
      method: route.method,
      url: `/${route.path}`,
      bodyLimit: BODY_LIMITS[name],
      exposeHeadRoute: false,
      async handler(request, reply) {
        const { credential, member, ip: address, headers } = request;
        // A balancer's checks come from the same address as everyone behind it.
        if (route.access === "anyone" && name !== "ready") hub.quota.spendRequest({ address });
        const actor = { name: member?.user.name ?? "", address };
        const input = parse(route.input, inputOf(route, request), "The request");
        const output = await handler(input, {
          ...hub,
          request,
          reply,
          credential,
          member,
          actor,
          hubUrl: hub.site.urlFor(headers.host ?? ""),
        });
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
      accepted.set(request, await accept(request));
      hub.quota.requireRoomFor(request.credential);
    };
    app.get(
      `/${path}`,
      { ...openTo(access), websocket: true, exposeHeadRoute: false, preHandler },
      (socket, request) => accepted.get(request)?.(new BatchedSocket(socket, request.raw.socket)),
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
