import * as z from "zod";
import { FarhandError, parse } from "../base/errors.ts";
import { MachineId, SessionId } from "../base/ids.ts";
import { type HubMethod, type MachineAccess, MEMBER, type MethodEntry, RUNNER } from "./access.ts";
import { COPIED_AT_ONCE, CopiedEntry } from "./audit.ts";
import { Page, Span } from "./events.ts";
import { LIST_METHODS } from "./lists.ts";
import { MACHINE_METHODS, OfMachine, OfSession, Position, Rename } from "./machine-methods.ts";
import { Nothing } from "./nothing.ts";
import { Audience, AuditHead, ChatAccess, FriendlyName, LabelPart, MachineFacts } from "./records.ts";
import { RUN_METHODS } from "./runs.ts";

const Leases = z.object({ leases: z.array(z.string().max(64)).max(10_000) });

/** What the hub itself does for a client, within the client's workspace. */
export const HUB_METHODS = {
  ...RUN_METHODS,
  ...LIST_METHODS,
  "machines.update": {
    access: { ...MEMBER, audit: "by handler" },
    params: OfMachine.extend({
      /** Absent: unchanged. Null: none. */
      name: FriendlyName.nullish(),
      /** Null removes a label, and one that isn't named stays. */
      labels: z.record(LabelPart, LabelPart.nullable()).optional(),
    }),
    result: Nothing,
  },
  "machines.remove": { access: { ...MEMBER, audit: "by handler" }, params: OfMachine, result: Nothing },
  /** Removes an offline machine, and gives its successor its friendly name, labels and chats. */
  "machines.replace": {
    access: { ...MEMBER, audit: "by handler" },
    params: OfMachine.extend({ successor: MachineId }),
    result: Nothing,
  },
  /** The names of the caller's other workspaces in which this list of machines resolves. */
  "machines.locate": {
    access: MEMBER,
    readOnly: true,
    params: z.object({ list: z.string().max(2_000) }),
    result: z.array(z.string()),
  },
  "workspaces.list": {
    access: MEMBER,
    readOnly: true,
    params: Nothing,
    result: z.array(z.object({ id: z.string(), name: z.string() })),
  },
  /** Reads the hub's mirror, which has no deltas and needs no machine. */
  "chats.read": { access: { ...MEMBER, guest: "watch" }, readOnly: true, params: Position, result: Page },
  /** These two change the mirror at once, and are passed to the machine when it is next online. */
  "chats.rename": { access: MEMBER, params: Rename, result: Nothing },
  "chats.delete": { access: MEMBER, params: OfSession, result: Nothing },
  /** The caller has seen the chat up to here, so it is not unread in any of their clients. */
  "chats.seen": {
    access: { ...MEMBER, guest: "watch" },
    params: OfSession.extend({ seq: z.int().nonnegative() }),
    result: Nothing,
  },
  /** The cards that wait for the caller on machines that are online. `cards.list` there gives what they say. */
  "inbox.list": {
    access: MEMBER,
    readOnly: true,
    params: Nothing,
    result: z.array(OfSession.extend({ card: z.string() })),
  },
  /**
   * Opens one of the caller's chats to the workspace. Null makes it private again.
   * Of its guests, the handler lets only an admin do that, and only once the sharer has gone.
   */
  "chats.share": {
    access: { ...MEMBER, guest: "watch", audit: "by handler" },
    params: OfSession.extend({ access: ChatAccess.nullable() }),
    result: Nothing,
  },
} as const satisfies Record<string, HubMethod>;

/** What a machine asks of the hub. */
export const LINK_METHODS = {
  "link.open": { access: "machine", params: MachineFacts, result: z.object({ epoch: z.number() }) },
  /** Given the leases that the machine works under, says which have ended. Asked before `link.open`, and at each heartbeat. */
  "leases.check": { access: "machine", params: Leases, result: Leases },
  /** Moves the hub's head of the audit chain on, if it stands at `after`, and says where it stands. */
  "audit.extend": {
    access: "machine",
    params: z.object({ after: AuditHead, digests: z.array(z.hash("sha256")).max(2_000) }),
    result: AuditHead,
  },
  /** Adds the entries that follow `after` to the hub's copy of the audit log, and says how far that copy goes. */
  "audit.copy": {
    access: "machine",
    params: z.object({ after: AuditHead, entries: z.array(CopiedEntry).max(COPIED_AT_ONCE) }),
    result: AuditHead.pick({ entries: true }),
  },
} as const satisfies Record<string, MethodEntry<"machine">>;

/** What the hub asks of a machine to keep its mirror whole. */
export const MIRROR_METHODS = {
  /** Tells a live link from one whose machine has gone, when a second daemon claims its identity. */
  "link.ping": { access: "hub", params: Nothing, result: Nothing },
  /** An order waits for the machine, which fetches it by the exchange in `upgrade.ts`. */
  "link.upgrade": { access: "hub", params: Nothing, result: Nothing },
  "mirror.heads": {
    access: "hub",
    /** Sessions come in order of id. Absent `after`: from the first. An empty result is the end. */
    params: z.object({ after: SessionId.optional() }),
    /** A terminal session has an `audience`, and its copy must go once it is no longer among these. */
    result: z.array(
      OfSession.extend({ seq: z.number(), deleted: z.boolean(), audience: Audience.optional() }),
    ),
  },
  /** Whom each open card waits for, and nothing of what it says. */
  "mirror.cards": {
    access: "hub",
    params: Nothing,
    result: z
      .array(
        OfSession.extend({
          card: z.string().max(128),
          kind: z.string().max(40),
          person: z.string().optional(),
          approvers: z.boolean(),
        }),
      )
      .max(10_000),
  },
  "mirror.read": {
    access: "hub",
    params: Position.extend({
      /** The mirror's last event. A machine that lacks it answers `conflict`. Absent: the mirror has none. */
      anchor: z.object({ seq: z.number(), at: z.number() }).optional(),
    }),
    result: Page,
  },
} as const satisfies Record<string, MethodEntry<"hub">>;

/** Sent one way, with no answer. Any of them can be lost, so none is the only way to learn a thing. */
export const NOTICES = {
  "session.events": Span,
  "session.deleted": OfSession,
  "machines.changed": z.object({ machine: MachineId }),
  "chats.changed": OfSession,
  /** People, workspaces, models or settings have changed, or the workspace that a browser is signed in to. */
  "team.changed": Nothing,
  "runs.changed": z.object({ run: z.string() }),
  /** The person's schedules, triggers or notices should be read again. */
  "routines.changed": Nothing,
  /** From a machine: `mirror.heads` would now name other terminal sessions, or other audiences. */
  "mirror.changed": Nothing,
  /** From a machine: `mirror.cards` would now give another answer. */
  "cards.changed": Nothing,
  /** To a machine: `leases.check` would now name these. */
  "leases.ended": Leases,
} as const;

const METHODS = { ...MACHINE_METHODS, ...HUB_METHODS, ...LINK_METHODS, ...MIRROR_METHODS };

export type Method = keyof typeof METHODS;
export type Params<M extends Method> = z.infer<(typeof METHODS)[M]["params"]>;
export type Result<M extends Method> = z.infer<(typeof METHODS)[M]["result"]>;
export type NoticeName = keyof typeof NOTICES;
export type Notice<N extends NoticeName> = z.infer<(typeof NOTICES)[N]>;

/** One function for each method of a table. */
export type Handlers<Table, Context = void> = {
  [M in keyof Table & Method]: (params: Params<M>, context: Context) => Result<M> | Promise<Result<M>>;
};

export function isMethodOf<Table extends object>(table: Table, name: string): name is keyof Table & Method {
  return Object.hasOwn(table, name);
}

/** A machine method's rule. A name that is not in the table gets no exemption, and `dispatch` then refuses it. */
export function machineAccess(method: string): MachineAccess {
  return isMethodOf(MACHINE_METHODS, method) ? MACHINE_METHODS[method].access : RUNNER;
}

export function parseParams<M extends Method>(method: M, params: unknown): Params<M> {
  return parse<unknown>(METHODS[method].params, params, `The call to ${method}`) as Params<M>;
}

export function parseResult<M extends Method>(method: M, result: unknown): Result<M> {
  return parse<unknown>(METHODS[method].result, result, `The answer to ${method}`) as Result<M>;
}

export function parseNotice<N extends NoticeName>(name: N, params: unknown): Notice<N> {
  return parse<unknown>(NOTICES[name], params, `The ${name} notice`) as Notice<N>;
}

/** Hands a call to its handler, with its parameters parsed. */
export async function dispatch<Context>(
  handlers: Partial<Record<Method, (params: never, context: Context) => unknown>>,
  { method, params }: { method: string; params?: unknown },
  context: NoInfer<Context>,
): Promise<unknown> {
  if (!isMethodOf(handlers, method)) throw unknownMethod(method);
  return handlers[method]?.(parseParams(method, params) as never, context);
}

export function unknownMethod(method: string): FarhandError {
  return new FarhandError(
    "unsupported",
    `This version of Farhand has no method ${method} here. Upgrade the older side.`,
  );
}
