import * as z from "zod";
import { FailureBody, FarhandError } from "../../base/errors.ts";
import { VERSION } from "../../base/version.ts";
import { ACCESS, hasBody, pathFields, type Route } from "../../protocol/routes/route.ts";
import { ROUTE_GROUPS } from "../../protocol/routes/table.ts";
import type { Handlers } from "../http/handlers.ts";
import { databaseAnswers } from "../store/open.ts";
import { hasRoom } from "../store/room.ts";

/** The routes that describe the hub itself. */
export const serviceRoutes: Handlers<"ready" | "openapi"> = {
  async ready(_input, { db, bus }) {
    if (!(await databaseAnswers(db))) throw new FarhandError("offline", "The hub can't reach its database.");
    if (!(await hasRoom(db)))
      throw new FarhandError("offline", "The disk that holds the hub's database is full.");
    if (!bus.isConnected) throw new FarhandError("offline", "The hub can't reach NATS.");
    return { status: "ready" };
  },

  openapi: (_input, { hubUrl }) => openApiDocument(hubUrl),
};

const MEDIA = { events: "text/event-stream", csv: "text/csv", file: "application/octet-stream" };

/** OpenAPI 3.1, made from the route table. */
function openApiDocument(hubUrl: string) {
  const shared: Record<string, unknown> = {};
  /** A recursive schema refers to its own definitions, which in one document must live under components. */
  function schemaOf(schema: z.ZodType, io: "input" | "output", owner: string): z.core.JSONSchema.JSONSchema {
    const text = JSON.stringify(
      z.toJSONSchema(schema, { io, override: ({ jsonSchema }) => allowMore(jsonSchema) }),
    );
    const moved = text.replaceAll('"#/$defs/', `"#/components/schemas/${owner}.${io}.`);
    const { $schema: _dialect, $defs = {}, ...rest } = JSON.parse(moved);
    for (const [name, definition] of Object.entries($defs)) shared[`${owner}.${io}.${name}`] = definition;
    return rest;
  }

  const paths: Record<string, Record<string, unknown>> = {};
  for (const [tag, routes] of Object.entries(ROUTE_GROUPS)) {
    for (const [name, route] of Object.entries<Route>(routes)) {
      const path = `/${route.path.replace(/:(\w+)/g, "{$1}")}`;
      const operation = {
        operationId: name,
        tags: [tag],
        summary: route.summary,
        description: `For: ${ACCESS[route.access]}.`,
        ...(route.access === "anyone" && { security: [] }),
        ...requestOf(route, schemaOf(route.input, "input", name)),
        responses: {
          ...successOf(route, schemaOf(route.output, "output", name)),
          default: { $ref: "#/components/responses/Failure" },
        },
      };
      paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation };
    }
  }
  const failure = {
    description: "A failure",
    content: { "application/json": { schema: schemaOf(FailureBody, "output", "failure") } },
  };
  return {
    openapi: "3.1.0",
    info: { title: "Farhand", version: VERSION },
    servers: [{ url: hubUrl.replace(/\/$/, "") }],
    security: [{ key: [] }],
    paths,
    components: {
      schemas: shared,
      responses: { Failure: failure },
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
    },
  };
}

/** A later version may add fields, and a client that is generated from this must not refuse them. */
function allowMore(schema: z.core.JSONSchema.BaseSchema): void {
  if (schema.additionalProperties === false) schema.additionalProperties = undefined;
}

function requestOf(route: Route, { properties = {}, required = [] }: z.core.JSONSchema.JSONSchema) {
  const inPath = (name: string) => pathFields(route).includes(name);
  const fields = Object.entries(properties);
  const inBody = hasBody(route) ? fields.filter(([name]) => !inPath(name)) : [];
  const parameters = fields
    .filter((field) => !inBody.includes(field))
    .map(([name, schema]) => ({
      name,
      in: inPath(name) ? "path" : "query",
      required: required.includes(name),
      schema,
    }));
  if (inBody.length === 0) return { parameters };
  const schema = {
    type: "object",
    properties: Object.fromEntries(inBody),
    required: required.filter((name) => !inPath(name)),
  };
  const media = route.style === "form" ? "application/x-www-form-urlencoded" : "application/json";
  return { parameters, requestBody: { required: true, content: { [media]: { schema } } } };
}

function successOf({ style }: Route, schema: object) {
  if (style === "socket") return { 101: { description: "The connection becomes a WebSocket" } };
  if (style === "redirect") return { 302: { description: "The browser goes on" } };
  const description = style === "events" ? "Server-sent events, each with one of these as its data" : "Done";
  const media = style && style !== "form" ? MEDIA[style] : "application/json";
  return { 200: { description, content: { [media]: { schema } } } };
}
