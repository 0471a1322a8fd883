import * as z from "zod";
import { Person } from "../../base/ids.ts";
import { MicroCredits } from "../credits.ts";
import { Workspace } from "../http.ts";
import { Id, route, Time } from "./route.ts";
import { NewPassword } from "./sign-in.ts";

/** A key as it is listed. Its secret is given once, when it is made. */
export const Key = z.object({
  id: z.string(),
  kind: z.enum(["api", "enrol"]),
  name: z.string(),
  user: Person,
  workspace: Workspace,
  shared: z.boolean().describe("The machines that it enrols have no owner"),
  single_use: z.boolean(),
  created: Time,
  expires: Time.nullable(),
  last_used: Time.nullable(),
});
export type Key = z.infer<typeof Key>;

const NewKey = z.object({
  kind: Key.shape.kind.default("api"),
  name: z.string().trim().max(100).default(""),
  expires_in: z
    .int()
    .positive()
    .max(10 * 366 * 86_400)
    .optional()
    .describe("Seconds. Absent: never."),
  shared: Key.shape.shared.default(false),
  single_use: z.boolean().default(false).describe("For an enrolment key"),
});

const Profile = z.object({
  email: z.string().nullable(),
  has_password: z.boolean(),
  full_sign_in: z.boolean().describe("This credential may set the password and switch workspace"),
  budget: MicroCredits.nullable().describe("For each calendar month, in UTC. Null: no limit."),
  spent: MicroCredits.describe("In this month"),
  workspaces: z.array(Workspace),
});

const InWorkspace = z.object({ workspace: Id });
const OneMember = InWorkspace.extend({ user: Id.describe("An id or a name") });

export const ACCOUNT_ROUTES = {
  "account.get": route("GET", "api/v1/account", "person", {
    summary: "Give your profile, budget and workspaces",
    output: Profile,
  }),
  "account.setPassword": route("PUT", "api/v1/account/password", "browser", {
    summary: "Set your password, and sign out everywhere else",
    input: z.object({ current: z.string().max(1_000).optional(), password: NewPassword }),
  }),
  "account.locate": route("GET", "api/v1/account/locate", "person", {
    summary: "Say in which of your other workspaces you could open a machine, a chat or a run",
    input: z.object({ kind: z.enum(["machine", "chat", "run"]), id: Id }),
    output: z.object({
      workspace: Workspace.nullable(),
      successor: Id.optional().describe("The machine here that has replaced it"),
    }),
  }),
  "keys.list": route("GET", "api/v1/keys", "person", {
    summary: "List your keys in this workspace",
    output: z.array(Key),
  }),
  "keys.create": route("POST", "api/v1/keys", "person", {
    summary: "Make a key. One that is made with a key ends with it.",
    input: NewKey,
    output: z.object({ id: z.string(), key: z.string() }),
  }),
  "keys.expire": route("PATCH", "api/v1/keys/:key", "person", {
    summary: "Bring a key's end forward; an admin can for anyone's",
    input: z.object({ key: Id, expires: Time }),
  }),
  "keys.revoke": route("DELETE", "api/v1/keys/:key", "person", {
    summary: "End a key now; an admin can end anyone's",
    input: z.object({ key: Id }),
  }),
  "members.list": route("GET", "api/v1/workspaces/:workspace/members", "member", {
    summary: "List a workspace's members",
    input: InWorkspace,
    output: z.array(
      Person.extend({
        admin: z.boolean(),
        hub_admin: z.boolean().describe("And so of every workspace that they are in"),
      }),
    ),
  }),
  "members.put": route("PUT", "api/v1/workspaces/:workspace/members/:user", "manager", {
    summary: "Add a user to a workspace, or say whether they are its admin",
    input: OneMember.extend({ admin: z.boolean().optional().describe("Absent: as they were, or not") }),
  }),
  "members.update": route("PATCH", "api/v1/workspaces/:workspace/members/:user", "manager", {
    summary: "Say whether a member is an admin of the workspace",
    input: OneMember.extend({ admin: z.boolean() }),
  }),
  "members.remove": route("DELETE", "api/v1/workspaces/:workspace/members/:user", "manager", {
    summary: "Remove a member, and end their keys there",
    input: OneMember,
  }),
};

/** What a push carries, encrypted for one browser. */
export interface Note {
  title: string;
  body: string;
  /** The page to open, relative to the hub's URL. */
  page: string;
  /** A later note with the same tag takes this one's place. */
  tag: string;
}

/** A P-256 point of 65 bytes and a secret of 16, in base64url (RFC 8291). */
export const BrowserKeys = z.object({
  p256dh: z.string().regex(/^[\w-]{87}=?$/),
  auth: z.string().regex(/^[\w-]{22}(==)?$/),
});

export const PUSH_ROUTES = {
  "push.get": route("GET", "api/v1/push", "person", {
    summary: "Give the hub's Web Push key, and this browser's subscription. Not for API keys.",
    output: z.object({
      key: z.string().describe("The public VAPID key, in base64url"),
      endpoint: z.string().nullable().describe("Null: nothing is pushed to this sign-in"),
    }),
  }),
  "push.subscribe": route("PUT", "api/v1/push", "person", {
    summary: "Push to this browser until its sign-in ends. Not for API keys.",
    input: z.object({ endpoint: z.string().max(2_000), keys: BrowserKeys }),
  }),
  "push.unsubscribe": route("DELETE", "api/v1/push", "person", {
    summary: "Stop pushing to this browser. Not for API keys.",
  }),
};
