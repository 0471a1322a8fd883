import * as z from "zod";
import { MachineId, Person } from "./ids.ts";
import { ProviderType } from "./model.ts";
import { Hostname } from "./records.ts";

/** Relative to the hub's URL, which may have a path of its own. Every failure is `{error: {kind, message}}`. */
export const ROUTES = {
  /** GET: the `Account`. POST a `SignIn`: sets the cookie and gives the `Account`. DELETE: ends the credential. */
  session: "api/v1/session",
  /** GET: an array of `Machine`. POST an `Enrolment`: gives `Enrolled`. */
  machines: "api/v1/machines",
  /** POST: gives a single-use `EnrolmentKey`. */
  enrolmentKeys: "api/v1/enrolment-keys",
  /** For admins. POST a `NewModel`: tries it, then stores it for agents. */
  models: "api/v1/models",
  /** For admins. POST a `ProviderAccess`: gives the ids of the models on offer there. */
  modelChoices: "api/v1/models/choices",
  /** For machines: one model call. */
  gateway: "api/v1/gateway",
  /** For machines. GET: the `AuditHead` that the hub holds for it. */
  auditHead: "api/v1/audit-head",
  windowSocket: "api/v1/socket",
  /** For machines, with a grant: as the window socket, on the grant's person's behalf. */
  onwardSocket: "api/v1/onward",
  machineLink: "api/v1/link",
} as const;

/** A request that changes something and is signed in by cookie carries `Account.csrf` in this header. */
export const CSRF_HEADER = "x-farhand-csrf";

export const GRANT_HEADER = "x-farhand-grant";

/** On a window socket that a local turn dispatches through: its machine's id, so that a call back to it is a cycle. */
export const ORIGIN_HEADER = "x-farhand-origin";

/** A sign-in link ends in `#sign-in=TOKEN`. A fragment stays out of proxy logs and referrers. */
export const SIGN_IN_FRAGMENT = "#sign-in=";

/** A key says what it is for, so that `login` knows what to do with it. */
export const ENROLMENT_KEY_PREFIX = "fh_enrol_";

export const Permission = z.enum(["run", "terminal"]);
export type Permission = z.infer<typeof Permission>;

/** An API key, or the token of a sign-in link. */
export const SignIn = z.object({ key: z.string().trim().min(1).max(200) });

const Workspace = z.object({ id: z.string(), name: z.string() });

export const Account = z.object({
  user: Person.extend({ admin: z.boolean(), permissions: z.array(z.string()) }),
  workspace: Workspace,
  /** Absent: the request was not signed in by cookie. */
  csrf: z.string().optional(),
  hub: z.object({
    version: z.string(),
    /** The hub-wide switch. */
    agents: z.boolean(),
    /** The name of the model that a machine with none of its own uses. Null: there is none. */
    default_model: z.string().nullable(),
    /** The names of the models that agents may use. */
    models: z.array(z.string()),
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
});
export type Enrolment = z.infer<typeof Enrolment>;

export const Enrolled = z.object({
  credential: z.string(),
  /** Null: the machine is shared. */
  owner: Person.nullable(),
  workspace: Workspace,
});
export type Enrolled = z.infer<typeof Enrolled>;

export const EnrolmentKey = z.object({ key: z.string(), expires: z.string() });
export type EnrolmentKey = z.infer<typeof EnrolmentKey>;

export const HttpUrl = z.url({ protocol: /^https?$/, error: "expected an http:// or https:// URL" });

export const ProviderAccess = z.object({
  type: ProviderType,
  base_url: HttpUrl,
  /** Absent: the provider needs none. */
  api_key: z.string().trim().optional(),
});
export type ProviderAccess = z.infer<typeof ProviderAccess>;

export const ModelName = z
  .string()
  .regex(/^\w[\w.:-]{0,63}$/, "use letters, digits, dots, colons and dashes");

export const NewModel = ProviderAccess.extend({ name: ModelName, model: z.string().trim().min(1) });
export type NewModel = z.infer<typeof NewModel>;
