import * as z from "zod";
import { FarhandError, parse } from "../base/errors.ts";
import { CommandId, MachineId, SessionId } from "../base/ids.ts";
import {
  AUTHOR,
  DRIVER,
  type HubMethod,
  localOnly,
  type MachineAccess,
  type MachineMethod,
  MEMBER,
  type MethodEntry,
  RUNNER,
  SHELL_USER,
} from "./access.ts";
import { Answer, Card, CardEnd } from "./cards.ts";
import { Earlier, Page, SessionKind, Span, Upload } from "./events.ts";
import { FleetResult, Target } from "./fleet.ts";
import { Effort } from "./model.ts";
import { Mode } from "./policy.ts";
import {
  Audience,
  AuditHead,
  ChatAccess,
  CommandInfo,
  Decision,
  DirectoryListing,
  FriendlyName,
  Inspection,
  LabelPart,
  Machine,
  MachineFacts,
  SessionSummary,
  Title,
} from "./records.ts";
import { TERMINAL_METHODS } from "./terminal.ts";

const Nothing = z.object({});
const Path = z.string().max(4_000);
const OfSession = z.object({ session: SessionId });
const OfMachine = z.object({ machine: MachineId });
/** With no session, it means the directory where a new direct chat would start. */
const OfPlace = OfMachine.extend({ session: SessionId.optional() });
const Rename = OfSession.extend({ id: CommandId, title: Title });
const OfShell = OfMachine.extend({ shell: CommandId });
const Leases = z.object({ leases: z.array(z.string().max(64)).max(10_000) });
const Position = OfSession.extend({ after: z.int().nonnegative() });

/**
 * What a machine does for a client, over its Unix socket or through the hub.
 * Each names its machine in `session` or `machine`, and each is safe to repeat.
 */
export const MACHINE_METHODS = {
  /** Where and how a chat would run. Refused, with the reason, if it could not. */
  "machine.describe": {
    access: DRIVER,
    params: OfPlace,
    result: z.object({
      directory: z.string(),
      mode: Mode,
      /** PROVIDER/MODEL. Null: the machine uses the hub's default. */
      model: z.string().nullable(),
      /** The machine's own models that the caller may choose. */
      models: z.array(z.string()),
      max_mode: Mode,
      /** Whether the caller is one of the machine's approvers. */
      approver: z.boolean(),
      /** Why commands are not confined. Null: they are. */
      unconfined_because: z.string().nullable(),
    }),
  },
  ...TERMINAL_METHODS,
  "machine.inspect": { access: RUNNER, params: OfMachine, result: Inspection },
  /** Lists a directory, for choosing where a chat starts. */
  "directories.list": {
    access: RUNNER,
    params: OfMachine.extend({ path: Path.optional() }),
    result: DirectoryListing,
  },
  /** The audit log, newest first: all of it for an approver, else the caller's entries. Give `next` as `before` to go on. */
  "audit.read": {
    access: RUNNER,
    params: OfMachine.extend({ before: z.int().positive().optional(), decision: z.string().optional() }),
    result: z.object({ entries: z.array(Decision), next: z.int().optional() }),
  },
  /** Says that the caller starts or stops editing the rules, so that the audit log can name them. */
  "audit.editing": {
    access: localOnly("The rules are changed only on the machine."),
    params: OfMachine.extend({ editing: z.boolean().optional() }),
    result: Nothing,
  },
  /** How the link to the hub stands, in a sentence. */
  "machine.status": {
    access: RUNNER,
    params: OfMachine,
    result: z.object({ linked: z.boolean(), link: z.string() }),
  },
  /** The best matches for what follows an `@`. A directory ends in a slash. */
  "files.search": {
    access: DRIVER,
    params: OfPlace.extend({ query: z.string().max(1_000) }),
    result: z.array(z.string()),
  },
  /** The machine's part of the `/` menu: built-ins, custom commands and skills. */
  "commands.list": { access: DRIVER, params: OfPlace, result: z.array(CommandInfo) },
  /** Stores a piece of a file, in base64, and says how much of the file is there: the next piece's offset. */
  "upload.put": {
    access: DRIVER,
    params: OfSession.extend({ upload: Upload, offset: z.int().nonnegative(), data: z.base64() }),
    result: z.object({ received: z.int() }),
  },
  "session.create": {
    access: { ...RUNNER, grant: true },
    params: OfSession.extend({
      kind: SessionKind,
      /** Absent: the first of `remote.roots`. */
      directory: Path.optional(),
      /** Absent: the machine's `mode`. */
      mode: Mode.optional(),
      /** Present: a coordinator for these machines. */
      targets: z
        .array(Target.extend({ hostname: z.string().max(253) }))
        .min(1)
        .optional(),
    }),
    result: Nothing,
  },
  "session.send": {
    access: { ...DRIVER, grant: true, audit: "once", startsTurn: true },
    params: OfSession.extend({
      id: CommandId,
      text: z.string(),
      /** True: a person typed it, so its @mentions and /command are expanded. Absent: it is only text. */
      typed: z.boolean().optional(),
      /** Each is whole on the machine already. */
      attachments: z.array(Upload).optional(),
      /** True: if a turn is running, join it at its next model call. Absent: wait for a turn of its own. */
      join: z.boolean().optional(),
      /** The mode for this message's turn. Absent: the session's. */
      mode: Mode.optional(),
      /** Seconds until the machine stops the turn, not counting waits on cards. Absent: no limit. */
      timeout: z.number().positive().optional(),
      /** From a local client: the API key that the turn reaches other machines with. It is never stored. */
      login: z.string().max(1_000).optional(),
    }),
    /** The `seq` of the message's event. */
    result: z.object({ seq: z.number() }),
  },
  /** Gives the machine's password, which admits the caller for 24 hours. It is never stored or logged. */
  "machine.unlock": {
    access: { ...RUNNER, needsPassword: false },
    params: OfMachine.extend({ password: z.string().max(1_000) }),
    result: Nothing,
  },
  /**
   * Runs a command once under this session's id, and answers when there is news or a heartbeat has passed.
   * Call again until `end` comes. To stop it, cancel the turn "exec".
   */
  "exec.run": {
    access: { ...RUNNER, grant: true, audit: "once" },
    params: OfSession.extend({
      command: z.string(),
      /** True: a person typed it. Absent: a model wrote it. */
      typed: z.boolean().optional(),
      unconfined: z.boolean().optional(),
      /** Present: the text is typed into this open shell. */
      shell: CommandId.optional(),
      mode: Mode.optional(),
      timeout: z.number().positive().optional(),
      /** How many bytes the caller has, and the open cards that it knows of. */
      read: z.object({ stdout: z.int().nonnegative(), stderr: z.int().nonnegative() }),
      cards: z.array(z.string()),
      /** The most bytes wanted of each stream. Absent: all, as they come. */
      limit: z.int().nonnegative().optional(),
    }),
    result: z.object({
      /** Base64. */
      stdout: z.string(),
      stderr: z.string(),
      cards: z.array(Card),
      ended: z.array(CardEnd.extend({ id: z.string() })),
      end: FleetResult.pick({
        exit_code: true,
        truncated: true,
        confinement: true,
        note: true,
        error: true,
        refused: true,
      }).optional(),
    }),
  },
  "shell.open": {
    access: { ...SHELL_USER, audit: "always" },
    params: OfShell.extend({ mode: Mode.optional() }),
    result: Nothing,
  },
  "shell.read": {
    access: SHELL_USER,
    params: OfShell.extend({ offset: z.int().nonnegative(), wait: z.number().max(30).optional() }),
    /** `from` is past `offset` if that output is no longer kept. `exit_code` is null while the shell runs. */
    result: z.object({
      text: z.string(),
      from: z.int(),
      next: z.int(),
      length: z.int(),
      exit_code: z.int().nullable(),
    }),
  },
  "shell.close": { access: SHELL_USER, params: OfShell, result: Nothing },
  "shell.list": {
    access: RUNNER,
    params: OfMachine,
    result: z.array(z.object({ shell: z.string(), length: z.int(), exit_code: z.int().nullable() })),
  },
  /**
   * Stops that turn if it runs, or withdraws its message if it is queued. Never touches another turn.
   * It is not throttled, so that whoever has flooded the machine can still stop what they started.
   */
  "session.cancel": {
    access: { ...AUTHOR, grant: true, guest: "drive", throttled: false },
    urgent: true,
    params: OfSession.extend({ turn: z.string() }),
    result: Nothing,
  },
  /** Reads a page and starts `session.events` notices. Call again while the page says `more`. */
  "session.subscribe": {
    access: { ...AUTHOR, grant: true, guest: "watch" },
    urgent: true,
    /** `recent`, with `after` 0: a long chat may start at its latest turns, and the page then has `earlier`. */
    params: Position.extend({ recent: z.boolean().optional() }),
    result: Page.extend({ earlier: Earlier.optional() }),
  },
  "session.unsubscribe": {
    access: { ...AUTHOR, grant: true, guest: "watch" },
    urgent: true,
    params: OfSession,
    result: Nothing,
  },
  "session.delete": { access: AUTHOR, params: OfSession, result: Nothing },
  "session.rename": { access: AUTHOR, params: Rename, result: Nothing },
  /** Opens a terminal session to its person on the hub, for as long as the caller stays connected. */
  "session.share": {
    access: localOnly("Only a terminal on the machine can share a session."),
    params: OfSession.extend({ shared: z.boolean() }),
    result: Nothing,
  },
  /** Treats a session from before the machine was enrolled like any since. `listed`: the hub gets it. */
  "session.publish": {
    access: localOnly("Only a terminal on the machine can publish a session."),
    params: OfSession,
    result: z.object({ listed: z.boolean() }),
  },
  /** Switches the session's mode, model or effort, from the next step on. */
  "session.configure": {
    access: DRIVER,
    params: OfSession.extend({
      id: CommandId,
      /** Absent: unchanged. */
      mode: Mode.optional(),
      /** PROVIDER/MODEL. Absent: unchanged. Null: the machine's own choice. */
      model: z.string().max(200).nullish(),
      /** Absent: unchanged. Null: the provider's own. */
      effort: Effort.nullish(),
    }),
    /** The `seq` of the `settings` event, which says what the mode became. */
    result: z.object({ seq: z.number() }),
  },
  /** The open cards of the caller's sessions and, for an approver, those that anyone's session has for them. */
  "cards.list": {
    access: RUNNER,
    params: z.object({ machine: MachineId }),
    result: z.array(OfSession.extend({ card: Card, answerable: z.boolean() })),
  },
  "card.answer": {
    access: { ...RUNNER, guest: "drive or approve", audit: "once" },
    params: OfSession.extend({ id: CommandId, card: CommandId, ...Answer.shape }),
    result: Nothing,
  },
} as const satisfies Record<string, MachineMethod>;

/** What the hub itself does for a client, within the client's workspace. */
export const HUB_METHODS = {
  "machines.list": {
    access: { ...MEMBER, grant: true },
    readOnly: true,
    params: Nothing,
    result: z.array(Machine),
  },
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
  /** The caller's chats, newest first. */
  "chats.list": {
    access: MEMBER,
    readOnly: true,
    params: z.object({
      /** Absent: on every machine. */
      machine: MachineId.optional(),
      /** Absent: of every kind. */
      kind: SessionKind.optional(),
      /** Only those with this in their title, or in what was said. */
      search: z.string().trim().max(200).optional(),
    }),
    result: z.array(SessionSummary),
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
} as const satisfies Record<string, MethodEntry<"machine">>;

/** What the hub asks of a machine to keep its mirror whole. */
export const MIRROR_METHODS = {
  /** Tells a live link from one whose machine has gone, when a second daemon claims its identity. */
  "link.ping": { access: "hub", params: Nothing, result: Nothing },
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
  return new FarhandError("unsupported", `This version of Farhand has no method ${method} here.`);
}
