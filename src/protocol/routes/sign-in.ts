import * as z from "zod";
import { Account, ROUTES } from "../http.ts";
import { Id, Nothing, type Route } from "./route.ts";

export const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";
export const DEVICE_CLIENT = "farhand";

export const NewPassword = z.string().min(10, "use at least 10 characters").max(1_000);

/** `login` asks for an API key and `enrol` to enrol the machine. */
const DeviceScope = z.enum(["login enrol", "login", "enrol"]);
export type DeviceScope = z.infer<typeof DeviceScope>;

const Token = z.string().trim().min(1).max(200);
const Claim = z.string().max(253).default("");

export const SIGN_IN_ROUTES = {
  "session.options": {
    method: "GET",
    path: "api/v1/sign-in",
    access: "anyone",
    summary: "Say how one can sign in",
    input: Nothing,
    output: z.object({ sso: z.string().nullable().describe("The name of the single sign-on provider") }),
  },
  "session.create": {
    method: "POST",
    path: ROUTES.session,
    access: "anyone",
    summary: "Sign a browser in, with a name and password, or with an API key or the token of a link",
    input: z.object({
      key: Token.optional(),
      name: z.string().max(254).optional(),
      password: z.string().max(1_000).optional(),
    }),
    output: Account,
  },
  "session.get": {
    method: "GET",
    path: ROUTES.session,
    access: "person",
    summary: "Say who is signed in",
    input: Nothing,
    output: Account,
  },
  "session.end": {
    method: "DELETE",
    path: ROUTES.session,
    access: "holder",
    summary: "End the credential that is presented",
    input: Nothing,
    output: Nothing,
  },
  "session.endAll": {
    method: "DELETE",
    path: "api/v1/sessions",
    access: "person",
    summary: "Sign out of every browser and every command line that signed in through one",
    input: Nothing,
    output: Nothing,
  },
  "session.switch": {
    method: "PUT",
    path: "api/v1/session/workspace",
    access: "browser",
    summary: "Move this browser to another of your workspaces",
    input: z.object({ workspace: Id }),
    output: Account,
  },
  "invitation.read": {
    method: "POST",
    path: "api/v1/invitation/lookup",
    access: "anyone",
    summary: "Say whom an invitation is for",
    input: z.object({ token: Token }),
    output: z.object({ name: z.string() }),
  },
  "invitation.accept": {
    method: "POST",
    path: "api/v1/invitation",
    access: "anyone",
    summary: "Set a password with an invitation, and sign in",
    input: z.object({ token: Token, password: NewPassword }),
    output: Account,
  },
  "sso.start": {
    method: "GET",
    path: "api/v1/sso/start",
    access: "anyone",
    summary: "Go to the single sign-on provider",
    input: z.object({ next: z.string().max(500).default("").describe("The page to come back to") }),
    output: Nothing,
    style: "redirect",
  },
  "sso.finish": {
    method: "GET",
    path: "api/v1/sso/callback",
    access: "anyone",
    summary: "Come back from the single sign-on provider",
    input: Nothing,
    output: Nothing,
    style: "redirect",
  },
  "device.start": {
    method: "POST",
    path: "api/v1/oauth/device_authorization",
    access: "anyone",
    summary: "Begin a device sign-in (RFC 8628)",
    input: z.object({
      client_id: z.string(),
      scope: DeviceScope.default("login"),
      hostname: Claim,
      os: Claim,
    }),
    output: z.object({
      device_code: z.string(),
      user_code: z.string(),
      verification_uri: z.string(),
      verification_uri_complete: z.string(),
      expires_in: z.number(),
      interval: z.number(),
    }),
    style: "form",
  },
  "device.token": {
    method: "POST",
    path: "api/v1/oauth/token",
    access: "anyone",
    summary: "Poll for a device sign-in's key",
    input: z.object({ client_id: z.string(), grant_type: z.string(), device_code: Token }),
    output: z.object({ access_token: z.string(), token_type: z.string(), scope: z.string() }),
    style: "form",
  },
  "device.read": {
    method: "GET",
    path: "api/v1/devices/:code",
    access: "person",
    summary: "Say which machine is asking under a code",
    input: z.object({ code: Id }),
    output: z.object({
      code: z.string(),
      scope: DeviceScope,
      hostname: z.string().describe("As the machine claims"),
      os: z.string(),
      address: z.string().describe("As the hub saw it"),
    }),
  },
  "device.answer": {
    method: "POST",
    path: "api/v1/devices/:code",
    access: "person",
    summary: "Approve or refuse a device sign-in",
    input: z.object({
      code: Id,
      approve: z.boolean(),
      machine_only: z
        .boolean()
        .optional()
        .describe(
          "Enrol the machine and give it no login, as for a server. Absent: it gets what it asked for.",
        ),
    }),
    output: Nothing,
  },
} as const satisfies Record<string, Route>;
