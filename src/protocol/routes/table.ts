import * as z from "zod";
import { ACCOUNT_ROUTES, PUSH_ROUTES } from "./account.ts";
import { ADMIN_ROUTES } from "./admin.ts";
import { FLEET_ROUTES, LINK_ROUTES } from "./fleet.ts";
import { route } from "./route.ts";
import { ROUTINE_ROUTES } from "./routines.ts";
import { SIGN_IN_ROUTES } from "./sign-in.ts";
import { TIMELINE_ROUTES } from "./timeline.ts";

const DOCUMENT_ROUTES = {
  openapi: route("GET", "api/v1/openapi.json", "anyone", {
    summary: "Give this document",
    output: z.looseObject({}),
  }),
};

const HEALTH_ROUTES = {
  ready: route("GET", "readyz", "anyone", {
    summary:
      "Say whether this hub should be sent traffic. It is 503 while its database or bus is out of reach.",
    output: z.object({ status: z.literal("ready") }),
  }),
};

export const ROUTE_GROUPS = {
  Fleet: FLEET_ROUTES,
  "Schedules and triggers": ROUTINE_ROUTES,
  Timeline: TIMELINE_ROUTES,
  "Sign-in": SIGN_IN_ROUTES,
  Account: ACCOUNT_ROUTES,
  Push: PUSH_ROUTES,
  Admin: ADMIN_ROUTES,
  Links: LINK_ROUTES,
  Health: HEALTH_ROUTES,
  Document: DOCUMENT_ROUTES,
};

/** Every route of the API. The hub serves and guards these and no others, and its clients and OpenAPI document follow. */
export const HTTP_API = {
  ...FLEET_ROUTES,
  ...ROUTINE_ROUTES,
  ...TIMELINE_ROUTES,
  ...SIGN_IN_ROUTES,
  ...ACCOUNT_ROUTES,
  ...PUSH_ROUTES,
  ...ADMIN_ROUTES,
  ...LINK_ROUTES,
  ...HEALTH_ROUTES,
  ...DOCUMENT_ROUTES,
};

export type RouteName = keyof typeof HTTP_API;
/** As a caller writes it. */
export type Input<Name extends RouteName> = z.input<(typeof HTTP_API)[Name]["input"]>;
/** As the hub has it, with defaults filled in. */
export type Parsed<Name extends RouteName> = z.output<(typeof HTTP_API)[Name]["input"]>;
export type Output<Name extends RouteName> = z.output<(typeof HTTP_API)[Name]["output"]>;
