import * as z from "zod";
import { MachineId, machineOf, Person, SessionId } from "../base/ids.ts";
import { SessionKind } from "./events.ts";
import { Target } from "./fleet.ts";
import { Mode, SCOPES } from "./policy.ts";

/** Who made a remote call, as the hub authenticated them. A machine believes it only on its own link. */
export const CallerIdentity = Person.extend({
  /** An admin of the machine's workspace. */
  admin: z.boolean(),
  /** The machine that is calling on this person's behalf. Absent: they are calling themselves. */
  via: Target.optional(),
  /** A schedule or a trigger is calling, while its author is away. Absent: none is. */
  unattended: z.boolean().optional(),
  /** The caller has the session through a share that covers this call. Absent: they don't. */
  guest: z.boolean().optional(),
  /** With a message: the token that its turn shows the hub, to ask other machines and to call the hub's models. */
  grant: z.string().optional(),
  /** The lease of the work that this call starts, which the machine stops when the lease ends. Absent: it starts none. */
  lease: z.string().optional(),
  /** With a guest's message: a lease that ends with the share. The message is withdrawn then, if it still waits. */
  share: z.string().optional(),
});
export type CallerIdentity = z.infer<typeof CallerIdentity>;

/** Commas, globs and `=` are left out because they mean something in a list of machines. */
export const Hostname = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{N}._-]{0,252}$/u, "use letters, digits, dots, dashes and underscores");

export const FriendlyName = z
  .string()
  .trim()
  .regex(/^[^\p{C},*?=]{1,64}$/u, "use up to 64 characters, and none of , * ? =")
  .regex(/^[^!@]/, "start with something other than ! or @");

export const LabelPart = z
  .string()
  .regex(/^[\p{L}\p{N}][\p{L}\p{N}._:/-]{0,62}$/u, "use letters, digits and . _ : / -");

/** What a machine says of itself when it links. For display only. */
export const MachineFacts = z.object({
  os: z.string().max(200),
  arch: z.string().max(40),
  version: z.string().max(40),
  /** The id of its build. Absent: it is too old to say. */
  build: z.string().max(64).optional(),
});
export type MachineFacts = z.infer<typeof MachineFacts>;

/** How many entries a machine's audit log has had, and the hash of the last; empty if there is none. */
export const AuditHead = z.object({ entries: z.int().nonnegative(), hash: z.string().max(64) });
export type AuditHead = z.infer<typeof AuditHead>;

export const Machine = z.object({
  id: MachineId,
  hostname: z.string(),
  /** The friendly name, or its `taggedName` while another machine goes by its hostname. Null: neither. */
  name: z.string().nullable(),
  online: z.boolean(),
  labels: z.record(z.string(), z.string()),
  /** Null: the machine is shared. */
  owner: Person.nullable(),
  /** These four are null until the machine first links. `last_seen` is an ISO time by the hub's clock. */
  os: z.string().nullable(),
  arch: z.string().nullable(),
  version: z.string().nullable(),
  last_seen: z.string().nullable(),
  /** It runs another build than the hub, and no later version. Absent: it does not, or has never linked. */
  behind: z.boolean().optional(),
  audit: AuditHead,
});
export type Machine = z.infer<typeof Machine>;

/** What the rest of a workspace may do with a chat. */
export const ChatAccess = z.enum(["watch", "drive"]);
export type ChatAccess = z.infer<typeof ChatAccess>;

/** Where a search found its words in a chat: the event, a line of it, and the start and end of each word in that line. */
const Match = z.object({
  seq: z.number(),
  snippet: z.string(),
  marks: z.array(z.tuple([z.number(), z.number()])),
});
export type Match = z.infer<typeof Match>;

export const SessionSummary = z.object({
  id: SessionId,
  machine: MachineId,
  kind: SessionKind.catch("agent"),
  /** Empty until the first message. */
  title: z.string(),
  directory: z.string(),
  running: z.boolean(),
  /** ISO times, for display. */
  created: z.string(),
  updated: z.string(),
  /** It was started in a terminal on its machine. Absent: through the hub. */
  terminal: z.boolean().optional(),
  /** It is one machine's part of a fan-out, which lists leave out unless asked. Absent: it is an ordinary chat. */
  fan_out: z.boolean().optional(),
  /** A turn has ended since the caller last looked. Absent: none has, or this is not from a hub. */
  unread: z.boolean().optional(),
  /** Absent: it is not shared with the workspace. */
  access: ChatAccess.optional(),
  /** Who shared it with the caller. Absent: it is the caller's own. */
  shared_by: z.string().optional(),
  /** Whoever shared it is disabled or out of the workspace, so an admin can make it private. Absent: they are not. */
  sharer_gone: z.boolean().optional(),
  /** The hub's copy holds events that the machine no longer has. Absent: the two agree. */
  diverged: z.boolean().optional(),
  /** Absent: this is not from a search, or only its title has the words. */
  match: Match.optional(),
});
export type SessionSummary = z.infer<typeof SessionSummary>;

export const Title = z.string().trim().min(1, "a title can't be empty").max(1_000);

/** Who may see a terminal session through the hub. */
export const Audience = z.object({
  /** The machine's approvers. */
  approvers: z.boolean(),
  /** The id of the person who shared it with /remote. Absent: nobody has. */
  sharer: z.string().optional(),
});
export type Audience = z.infer<typeof Audience>;

/** An entry of the `/` menu. */
export const CommandInfo = z.object({
  name: z.string(),
  description: z.string(),
  /** What goes after it. Absent: nothing is suggested. */
  hint: z.string().optional(),
});
export type CommandInfo = z.infer<typeof CommandInfo>;

/** A machine or its result, either of which may have a friendly name. */
export interface Named {
  hostname: string;
  name?: string | null;
}

/** What a person calls a machine. */
export function nameOf({ name, hostname }: Named): string {
  return name ?? hostname;
}

/** What is added to a name to tell it from a namesake. */
export function tagOf(id: string): string {
  return `~${id.slice(0, 6)}`;
}

/** A hostname with the start of the machine's id, such as web-1~3f2a9c. It is no longer than a friendly name may be. */
export function taggedName({ id, hostname }: Pick<Machine, "id" | "hostname">): string {
  return `${[...hostname].slice(0, 57).join("")}${tagOf(id)}`;
}

/** Whether the hub gave the machine its name, to tell it from a namesake. */
export function isTagged({ id, name }: Pick<Machine, "id" | "name">): boolean {
  return name?.endsWith(tagOf(id)) ?? false;
}

/** Whether the chat is of a machine that has since been replaced. Only the hub has it, and it can't go on. */
export function isInherited({ id, machine }: Pick<SessionSummary, "id" | "machine">): boolean {
  return machineOf(id) !== machine;
}

/** A machine at this moment. Memory and disk are the shares in use, from 0 to 1. */
export const Glance = z.object({
  load: z.number(),
  cpus: z.number(),
  memory: z.number(),
  disk: z.number(),
  /** The sessions, shells and forwards at work there that the caller may know of. */
  running: z.number(),
});
export type Glance = z.infer<typeof Glance>;

/** One reading. `ago` is seconds before now, so that no two clocks need agree. Memory and disk are bytes in use. */
const Sample = z.object({ ago: z.number(), load: z.number(), memory: z.number(), disk: z.number() });
export type Sample = z.infer<typeof Sample>;

export const Inspection = z.object({
  /** Seconds. */
  uptime: z.number(),
  cpus: z.number(),
  memory: z.number(),
  /** The file system that holds the first root. */
  disk: z.object({ path: z.string(), size: z.number() }),
  /** Up to an hour, the oldest first. The last is of this moment. */
  history: z.array(Sample),
  limits: z.object({
    enabled: z.boolean(),
    scope: z.enum(SCOPES).catch("roots"),
    roots: z.array(z.string()),
    read_roots: z.array(z.string()),
    max_mode: Mode,
    require_trust: z.boolean(),
    terminal: z.boolean(),
  }),
  /** Why commands are not confined. Null: they are. */
  unconfined_because: z.string().nullable(),
});
export type Inspection = z.infer<typeof Inspection>;

const Directory = z.object({
  path: z.string(),
  /** Why a chat can't start there. Absent: it can. */
  refusal: z.string().optional(),
});

export const DirectoryListing = z.object({
  /** Absent at the top, where the entries are the roots and the trusted directories. */
  here: Directory.optional(),
  /** Absent: the top is above this. */
  parent: z.string().optional(),
  entries: z.array(Directory),
  /** Why the entries are not all there. */
  problem: z.string().optional(),
  /** What a new chat starts in, and the highest that it may. */
  mode: Mode,
  max_mode: Mode,
});
export type DirectoryListing = z.infer<typeof DirectoryListing>;

/** An entry of a machine's audit log, as far as a client shows it. */
export const Decision = z.object({
  n: z.int(),
  time: z.string(),
  user: z.string(),
  tool: z.string(),
  subject: z.string(),
  decision: z.string(),
  source: z.string(),
  reason: z.string(),
  answer: z.string().optional(),
  answered_by: z.string().optional(),
});
export type Decision = z.infer<typeof Decision>;
