import * as z from "zod";
import { Account, ROUTES } from "../http.ts";
import { Id, route } from "./route.ts";

export const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";
export const DEVICE_CLIENT = "farhand";

export const NewPassword = z.string().min(10, "use at least 10 characters").max(1_000);

/** `login` asks for an API key and `enrol` to enrol the machine. */
const DeviceScope = z.enum(["login enrol", "login", "enrol"]);
export type DeviceScope = z.infer<typeof DeviceScope>;

const Token = z.string().trim().min(1).max(200);
const Claim = z.string().max(253).default("");

export const SIGN_IN_ROUTES = {
  "session.options": route("GET", "api/v1/sign-in", "anyone", {
    summary: "Say how one can sign in",
    output: z.object({
      sso: z.string().nullable().describe("The name of the single sign-on provider"),
      ended: z
        .string()
        .nullable()
        .describe("Why this browser was signed out. Null: it wasn't, or did so itself."),
    }),
  }),
  "session.create": route("POST", ROUTES.session, "anyone", {
    summary: "Sign a browser in, with a name and password, or with an API key or the token of a link",
    input: z.object({
      key: Token.optional(),
      name: z.string().max(254).optional(),
      password: z.string().max(1_000).optional(),
    }),
    output: Account,
  }),
  "session.get": route("GET", ROUTES.session, "person", {
    summary: "Say who is signed in",
    output: Account,
  }),
  "session.end": route("DELETE", ROUTES.session, "holder", {
    summary: "End the credential that is presented",
  }),
  "session.endAll": route("DELETE", "api/v1/sessions", "person", {
    summary: "Sign out of every browser and every command line that signed in through one",
  }),
  "session.switch": route("PUT", "api/v1/session/workspace", "browser", {
    summary: "Move this browser to another of your workspaces",
    input: z.object({ workspace: Id }),
    output: Account,
  }),
  "invitation.read": route("POST", "api/v1/invitation/lookup", "anyone", {
    summary: "Say whom an invitation is for",
    input: z.object({ token: Token }),
    output: z.object({ name: z.string() }),
  }),
  "invitation.accept": route("POST", "api/v1/invitation", "anyone", {
    summary: "Set a password with an invitation, and sign in",
    input: z.object({ token: Token, password: NewPassword }),
    output: Account,
  }),
  "sso.start": route("GET", "api/v1/sso/start", "anyone", {
    summary: "Go to the single sign-on provider",
    input: z.object({ next: z.string().max(500).default("").describe("The page to come back to") }),
    style: "redirect",
  }),
  "sso.finish": route("GET", "api/v1/sso/callback", "anyone", {
    summary: "Come back from the single sign-on provider",
    style: "redirect",
  }),
  "device.start": route("POST", "api/v1/oauth/device_authorization", "anyone", {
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
  }),
  "device.token": route("POST", "api/v1/oauth/token", "anyone", {
    summary: "Poll for a device sign-in's key",
    input: z.object({ client_id: z.string(), grant_type: z.string(), device_code: Token }),
    output: z.object({ access_token: z.string(), token_type: z.string(), scope: z.string() }),
    style: "form",
  }),
  "device.read": route("GET", "api/v1/devices/:code", "person", {
    summary: "Say which machine is asking under a code",
    input: z.object({ code: Id }),
    output: z.object({
      code: z.string(),
      scope: DeviceScope,
      hostname: z.string().describe("As the machine claims"),
      os: z.string(),
      address: z.string().describe("As the hub saw it"),
    }),
  }),
  "device.answer": route("POST", "api/v1/devices/:code", "person", {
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
  }),
};
