import * as z from "zod";
import { Person } from "../../base/ids.ts";
import { MicroCredits, Prices } from "../credits.ts";
import { HttpUrl, ModelName, Permission, ProviderAccess, Workspace } from "../http.ts";
import { ProviderType } from "../model.ts";
import { Key } from "./account.ts";
import { Id, route, Time } from "./route.ts";

const Email = z
  .string()
  .trim()
  .toLowerCase()
  .max(254)
  .regex(/^[^\s@]+@[^\s@]+$/, "expected an email address");

export const User = Person.extend({
  email: z.string().nullable(),
  admin: z.boolean(),
  permissions: z.array(z.string()),
  disabled: z.boolean(),
  has_password: z.boolean(),
  has_sso: z.boolean(),
  budget: MicroCredits.nullable(),
  spent: MicroCredits.describe("In this month"),
  machines: z.int().describe("How many they own"),
  workspaces: z.array(Workspace.extend({ admin: z.boolean() })),
});
export type User = z.infer<typeof User>;

export const UserChange = z
  .object({
    name: z.string(),
    email: Email.nullable().describe("What single sign-on first knows them by"),
    admin: z.boolean(),
    permissions: z.array(Permission).describe("Replaces all that they have"),
    grant: z.array(Permission).describe("Adds these permissions, and leaves the others as they are"),
    withdraw: z.array(Permission).describe("Takes these away, and leaves the others as they are"),
    disabled: z.boolean(),
    budget: MicroCredits.nullable().describe("For each calendar month, in UTC. Null: no limit."),
  })
  .partial();
export type UserChange = z.infer<typeof UserChange>;

const Invitation = z.object({ link: z.string().describe("Sets a password once, within seven days") });

const TokenLimit = z
  .int()
  .positive()
  .max(999_999_999)
  .nullable()
  .describe("In tokens. Null: it is looked up.");
const ModelLimits = z.object({ context: TokenLimit, max_output: TokenLimit });

export const LentModel = z.object({
  name: z.string(),
  type: ProviderType,
  base_url: z.string(),
  model: z.string(),
  has_key: z.boolean(),
  ...ModelLimits.shape,
  agent: z.boolean().describe("Marked for agent execution"),
  default: z.boolean(),
  prices: Prices,
  stored: z.boolean().describe("False: it comes from the hub's environment, and can't be changed"),
});
export type LentModel = z.infer<typeof LentModel>;

/** What is absent stays as it is. A stored key and stored headers are dropped if the address changes. */
const ModelChange = ProviderAccess.extend({
  model: z.string().trim().min(1).max(200),
  agent: z.boolean().describe("A new model starts without the mark"),
  prices: Prices.extend({ cache_write: Prices.shape.cache_write.nullable() })
    .partial()
    .describe("A new model starts free"),
  ...ModelLimits.shape,
}).partial();
export type ModelChange = z.infer<typeof ModelChange>;

export const SsoSettings = z.object({
  label: z.string().trim().min(1).max(40).describe("What the sign-in button calls the provider"),
  issuer: HttpUrl,
  client_id: z.string().trim().min(1).max(500),
  domains: z
    .array(
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(/^[\w-]+(\.[\w-]+)+$/, "expected a domain such as example.com"),
    )
    .default([])
    .describe("People with a verified address in these join without an invitation"),
  workspace: Id.describe("The one that they join"),
  trust_addresses: z
    .boolean()
    .default(false)
    .describe("Takes this issuer's addresses as verified, whatever it says of them"),
});
export type SsoSettings = z.infer<typeof SsoSettings>;

const ClientSecret = z
  .string()
  .trim()
  .max(2_000)
  .optional()
  .describe("Absent: the stored one, if the issuer is the same");

const Tokens = {
  input: z.int(),
  cached_input: z.int(),
  cache_write: z.int(),
  output: z.int(),
  cost: MicroCredits,
};

export const UsageQuery = z.object({
  by: z.enum(["person", "model", "machine"]).default("person"),
  from: z.iso.date().optional().describe("In UTC. Absent: the first of this month."),
  to: z.iso.date().optional().describe("The last day. Absent: today."),
});
export type UsageQuery = z.infer<typeof UsageQuery>;

export const UsageRow = z.object({
  day: z.iso.date(),
  id: z.string(),
  name: z.string(),
  calls: z.int(),
  estimated_calls: z.int(),
  ...Tokens,
});
export type UsageRow = z.infer<typeof UsageRow>;

export const LedgerEntry = z.object({
  id: z.string(),
  at: Time,
  workspace: z.string(),
  user: z.string().nullable().describe("Null: the workspace pays"),
  machine: z.string(),
  session: z.string().nullable(),
  model: z.string(),
  estimated: z.boolean().describe("The call has not finished, or the provider reported no usage"),
  ...Tokens,
});
export type LedgerEntry = z.infer<typeof LedgerEntry>;

export const HubAuditEntry = z.object({
  id: z.string(),
  at: Time,
  kind: z.enum(["sign-in", "change", "dispatch"]),
  actor: z.string(),
  address: z.string().nullable(),
  action: z.string(),
  target: z.string(),
  detail: z.record(z.string(), z.unknown()),
});
export type HubAuditEntry = z.infer<typeof HubAuditEntry>;

const Paging = z.object({
  before: Id.optional().describe("The id of the last entry of the page before"),
  limit: z.coerce.number().int().min(1).max(1_000).default(100),
});

const OneUser = z.object({ user: Id });

export const ADMIN_ROUTES = {
  "agents.set": route("PUT", "api/v1/admin/agents", "admin", {
    summary: "Switch agents on or off",
    input: z.object({ on: z.boolean() }),
  }),
  "users.list": route("GET", "api/v1/admin/users", "admin", {
    summary: "List the users",
    output: z.array(User),
  }),
  "users.invite": route("POST", "api/v1/admin/users", "admin", {
    summary: "Add a user, and give the link that lets them in",
    input: UserChange.omit({ disabled: true, grant: true, withdraw: true }).extend({
      name: z.string(),
      workspace: Id,
    }),
    output: Invitation.extend({ id: z.string() }),
  }),
  "users.update": route("PATCH", "api/v1/admin/users/:user", "admin", {
    summary: "Change a user's name, rights or budget, or disable them",
    input: OneUser.extend(UserChange.shape),
  }),
  "users.delete": route("DELETE", "api/v1/admin/users/:user", "admin", {
    summary: "Delete a user, with their keys, their runs and the hub's copies of their chats",
    input: OneUser.extend({
      remove_machines: z
        .union([z.boolean(), z.stringbool()])
        .default(false)
        .describe("Removes the machines that they own. Without it, someone who owns one is not deleted."),
    }),
  }),
  "users.reset": route("POST", "api/v1/admin/users/:user/invitation", "admin", {
    summary: "Give a link with which a user sets a new password",
    input: OneUser,
    output: Invitation,
  }),
  "users.signOut": route("DELETE", "api/v1/admin/users/:user/sessions", "admin", {
    summary: "Sign a user out everywhere",
    input: OneUser,
  }),
  "keys.listAll": route("GET", "api/v1/admin/keys", "admin", {
    summary: "List everyone's keys",
    output: z.array(Key),
  }),
  "workspaces.list": route("GET", "api/v1/admin/workspaces", "admin", {
    summary: "List every workspace",
    output: z.array(Workspace.extend({ members: z.int(), machines: z.int() })),
  }),
  "workspaces.create": route("POST", "api/v1/admin/workspaces", "admin", {
    summary: "Make a workspace, with you in it",
    input: z.object({ name: z.string() }),
    output: Workspace,
  }),
  "workspaces.delete": route("DELETE", "api/v1/admin/workspaces/:workspace", "admin", {
    summary: "Delete a workspace that no machine, person or single sign-on depends on",
    input: z.object({ workspace: Id }),
  }),
  "sso.get": route("GET", "api/v1/admin/sso", "admin", {
    summary: "Give the single sign-on settings, without the secret",
    output: z.object({ settings: SsoSettings.nullable(), redirect_uri: z.string() }),
  }),
  "sso.set": route("PUT", "api/v1/admin/sso", "admin", {
    summary: "Check a provider, and switch single sign-on on",
    input: SsoSettings.extend({ client_secret: ClientSecret }),
  }),
  "sso.update": route("PATCH", "api/v1/admin/sso", "admin", {
    summary: "Check a provider, and change only the given settings",
    input: SsoSettings.extend({
      domains: SsoSettings.shape.domains.unwrap(),
      trust_addresses: z.boolean(),
      client_secret: ClientSecret,
    }).partial(),
  }),
  "sso.remove": route("DELETE", "api/v1/admin/sso", "admin", {
    summary: "Switch single sign-on off",
  }),
  "models.list": route("GET", "api/v1/admin/models", "admin", {
    summary: "List the hub's models, without their keys",
    output: z.array(LentModel),
  }),
  "models.save": route("POST", "api/v1/admin/models", "admin", {
    summary: "Have a model make a tool call, then add it or change the one of that name",
    input: ModelChange.required({ type: true, base_url: true, model: true }).extend({ name: ModelName }),
  }),
  "models.choices": route("POST", "api/v1/admin/models/choices", "admin", {
    summary: "List the models that a provider offers",
    input: ProviderAccess,
    output: z.array(z.string()),
  }),
  "models.update": route("PATCH", "api/v1/admin/models/:name", "admin", {
    summary: "Change a model, or make it the default. A new address, key or id is tried first.",
    input: ModelChange.extend({ name: ModelName, default: z.literal(true).optional() }),
  }),
  "models.delete": route("DELETE", "api/v1/admin/models/:name", "admin", {
    summary: "Remove a model",
    input: z.object({ name: ModelName }),
  }),
  "usage.get": route("GET", "api/v1/admin/usage", "admin", {
    summary: "Give usage by day, and by person, model or machine",
    input: UsageQuery,
    output: z.array(UsageRow),
  }),
  "usage.csv": route("GET", "api/v1/admin/usage.csv", "admin", {
    summary: "Give the same as CSV",
    input: UsageQuery,
    output: z.string(),
    style: "csv",
  }),
  "ledger.list": route("GET", "api/v1/admin/ledger", "admin", {
    summary: "List the model calls, newest first",
    input: Paging,
    output: z.array(LedgerEntry),
  }),
  "audit.list": route("GET", "api/v1/admin/audit", "admin", {
    summary: "Read the hub's audit log, newest first",
    input: Paging.extend({ kind: HubAuditEntry.shape.kind.optional() }),
    output: z.array(HubAuditEntry),
  }),
};
