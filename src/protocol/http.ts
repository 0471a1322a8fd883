import * as z from "zod";
import { MachineId, Person } from "../base/ids.ts";
import { ProviderHeaders, ProviderType } from "./model.ts";
import { Hostname, LabelPart } from "./records.ts";

/** Relative to the hub's URL, which may have a path of its own. These are the routes that a daemon or a socket dials. */
export const ROUTES = {
  session: "api/v1/session",
  machines: "api/v1/machines",
  gateway: "api/v1/gateway",
  personalGateway: "api/v1/gateway/personal",
  lentModels: "api/v1/gateway/models",
  auditHead: "api/v1/audit-head",
  clientSocket: "api/v1/socket",
  onwardSocket: "api/v1/onward",
  machineLink: "api/v1/link",
} as const;

/** A request that changes something and is signed in by cookie carries `Account.csrf` in this header. */
export const CSRF_HEADER = "x-farhand-csrf";

export const GRANT_HEADER = "x-farhand-grant";

/** A local turn that dials the hub sends its machine's id in this header, so that a call back to it counts as a cycle. */
export const ORIGIN_HEADER = "x-farhand-origin";

/** A sign-in link ends in `#sign-in=TOKEN`. A fragment stays out of proxy logs and referrers. */
export const SIGN_IN_FRAGMENT = "#sign-in=";

/** An invitation, or a link to set a new password, ends in `#invitation=TOKEN`. */
export const INVITATION_FRAGMENT = "#invitation=";

/** Single sign-on that fails comes back to the app with this and one of `SSO_FAILURES`' names. */
export const SSO_FAILURE_FRAGMENT = "#sso-failed=";

export const SSO_FAILURES = {
  provider: "Single sign-on did not complete. Try again; if it fails again, the hub's log says why.",
  unknown:
    "This hub has no account for you. Ask an admin to invite you with the verified email address that you signed in with.",
  client:
    "The provider refused this hub's client ID or secret. An admin can correct them under Admin → Single sign-on.",
  no_address:
    "The provider did not give your email address. Ask an admin to check that your account there has one, and that the hub may read it.",
  unverified:
    "The provider says that your email address is not verified. Verify it there, or ask an admin to trust this provider's addresses under Admin → Single sign-on.",
  unconfirmed:
    "The provider did not say whether your email address is verified. An admin can have it send that (xms_edov, in Entra ID), or trust its addresses under Admin → Single sign-on.",
  unmanaged:
    "That Google account is not managed by your organisation's Google Workspace. Use your work account, or ask an admin to invite you.",
  taken:
    "Your email address is already tied to another account at this provider. Use that account, or ask an admin.",
  closed: "Your account is disabled, or in no workspace. An admin can change that under Admin → People.",
};

/** A key says what it is for, so that `login` knows what to do with it. */
export const ENROLMENT_KEY_PREFIX = "fh_enrol_";

export const Permission = z.enum(["run", "terminal"]);
export type Permission = z.infer<typeof Permission>;

export const PERMISSION_TITLES: Record<Permission, string> = {
  run: "Run commands",
  terminal: "Open a terminal",
};

export const Workspace = z.object({ id: z.string(), name: z.string() });
export type Workspace = z.infer<typeof Workspace>;

export const LentModels = z.object({
  /** The name of the model that a machine with none of its own uses. Null: there is none. */
  default_model: z.string().nullable(),
  /** The names of the models that agents may use. */
  models: z.array(z.string()),
});
export type LentModels = z.infer<typeof LentModels>;

export const Account = z.object({
  user: Person.extend({ admin: z.boolean(), permissions: z.array(z.string()) }),
  workspace: Workspace,
  workspace_admin: z.boolean(),
  /** Absent: the request was not signed in by cookie. */
  csrf: z.string().optional(),
  hub: z.object({
    version: z.string(),
    /** The hub-wide switch. */
    agents: z.boolean(),
    ...LentModels.shape,
    /** Where another machine can reach the hub. Null: nowhere, because it listens on loopback only. */
    url: z.string().nullable(),
  }),
});
export type Account = z.infer<typeof Account>;

export const Enrolment = z.object({
  id: MachineId,
  /** A secret that the machine keeps for life. Only its holder can enrol under that id again. */
  proof: z.string().min(32).max(200),
  hostname: Hostname,
  /** Added to those that it has. Absent: none. */
  labels: z.record(LabelPart, LabelPart).optional(),
});
export type Enrolment = z.infer<typeof Enrolment>;

export const Enrolled = z.object({
  credential: z.string(),
  /** Null: the machine is shared. */
  owner: Person.nullable(),
  workspace: Workspace,
});
export type Enrolled = z.infer<typeof Enrolled>;

/** Other machines of the workspace go by the hostname that one has enrolled under. */
export const NameClash = z.object({
  /** What the new one is called. */
  name: z.string(),
  others: z.int(),
  /** One of them that is offline and has the same owner. Absent: none is. */
  replaceable: z.string().optional(),
});
export type NameClash = z.infer<typeof NameClash>;

export const HttpUrl = z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" });

export const ProviderAccess = z.object({
  type: ProviderType,
  base_url: HttpUrl,
  /** Absent: the provider needs none. */
  api_key: z.string().trim().max(4_000).optional(),
  headers: ProviderHeaders.optional().describe("Sent with every request, and stored as a key is"),
});

export const ModelName = z
  .string()
  .regex(/^\w[\w.:-]{0,63}$/, "use letters, digits, dots, colons and dashes");
