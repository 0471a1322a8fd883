import * as z from "zod";
import { CommandId, MachineId, SessionId } from "../base/ids.ts";
import { Age, AUTHOR, DRIVER, localOnly, type MachineMethod, RUNNER } from "./access.ts";
import { Answer, Card } from "./cards.ts";
import { Earlier, Page, SessionKind, Upload } from "./events.ts";
import { FILE_METHODS } from "./files.ts";
import { AnswerWanted, Target } from "./fleet.ts";
import { Effort } from "./model.ts";
import { Nothing } from "./nothing.ts";
import { Mode } from "./policy.ts";
import { PROCESS_METHODS } from "./processes.ts";
import { CommandInfo, Decision, DirectoryListing, Glance, Inspection, Title } from "./records.ts";
import { TERMINAL_METHODS } from "./terminal.ts";
import { AuditedCall, CallRange } from "./timeline.ts";

const Path = z.string().max(4_000);
export const OfSession = z.object({ session: SessionId });
export const OfMachine = z.object({ machine: MachineId });
/** With no session, it means the directory where a new direct chat would start. */
const OfPlace = OfMachine.extend({ session: SessionId.optional() });
/** `age` is for a rename that had to wait: how many ms ago it was chosen. It gives way to a title that was chosen since. */
export const Rename = OfSession.extend({ id: CommandId, title: Title, age: Age });
export const Position = OfSession.extend({ after: z.int().nonnegative() });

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
  ...PROCESS_METHODS,
  ...TERMINAL_METHODS,
  "machine.inspect": { access: RUNNER, params: OfMachine, result: Inspection },
  "vitals.read": { access: RUNNER, params: OfMachine, result: Glance },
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
  /** The same log as the timeline shows it, with each call's entries folded into one. */
  "audit.calls": { access: RUNNER, params: OfMachine.extend(CallRange.shape), result: z.array(AuditedCall) },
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
    result: z.object({
      linked: z.boolean(),
      link: z.string(),
      /** The id of the build that the daemon runs. Absent: it is too old to say. */
      build: z.string().optional(),
    }),
  },
  /** The best matches for what follows an `@`. A directory ends in a slash. */
  "files.search": {
    access: DRIVER,
    params: OfPlace.extend({ query: z.string().max(1_000) }),
    result: z.array(z.string()),
  },
  /** The machine's part of the `/` menu: built-ins, custom commands and skills. */
  "commands.list": { access: DRIVER, params: OfPlace, result: z.array(CommandInfo) },
  ...FILE_METHODS,
  "session.create": {
    access: { ...RUNNER, grant: true },
    params: OfSession.extend({
      kind: SessionKind,
      /** Absent: the first of `remote.roots`. */
      directory: Path.optional(),
      /** Absent: the machine's `mode`. */
      mode: Mode.optional(),
      /** PROVIDER/MODEL. Absent: the machine's own choice. */
      model: z.string().max(200).optional(),
      /** Absent: the provider's own. */
      effort: Effort.optional(),
      /** True: the caller sees no direct chat of theirs here. If another of their windows has just begun one, they get that. */
      first: z.boolean().optional(),
      /** True: it is one machine's part of a fan-out, which lists of chats leave out. */
      fan_out: z.boolean().optional(),
      /** Present: a coordinator for these machines. */
      targets: z
        .array(Target.extend({ hostname: z.string().max(253) }))
        .min(1)
        .optional(),
    }),
    /** `instead`: with `first`, the session to use. Absent: the one that was asked for. */
    result: z.object({ instead: SessionId.optional() }),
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
      /** Present: the agent is to submit a short answer as well. */
      answer: AnswerWanted.optional(),
      age: Age,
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
   * Stops that turn if it runs, or withdraws its message if it is queued. Without `queued`, it touches no other turn.
   * It is not throttled, so that whoever has flooded the machine can still stop what they started.
   */
  "session.cancel": {
    access: { ...AUTHOR, grant: true, guest: "drive", throttled: false },
    urgent: true,
    params: OfSession.extend({
      turn: z.string(),
      /**
       * The messages that the caller has seen waiting or has sent. Present: they are cancelled too, and if that stops
       * a turn, so is all else that waits, so that nothing starts.
       */
      queued: z.array(z.string()).max(1_000).optional(),
    }),
    /** `withdrawn`: the caller's own messages that this call kept from running. Absent: there were none. */
    result: z.object({ withdrawn: z.array(z.string()).optional() }),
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
    params: OfMachine,
    result: z.array(OfSession.extend({ card: Card, answerable: z.boolean() })),
  },
  "card.answer": {
    access: { ...RUNNER, guest: "drive or approve", audit: "once" },
    params: OfSession.extend({ id: CommandId, card: CommandId, ...Answer.shape }),
    result: Nothing,
  },
  /** From `farhand askpass`, whose process is `pid`: waits until an approver has answered sudo's prompt. */
  "sudo.ask": {
    access: localOnly("Only sudo on the machine can ask for its password."),
    params: OfSession.extend({ call: z.string(), pid: z.int().positive(), prompt: z.string() }),
    result: z.object({ password: z.string() }),
  },
} as const satisfies Record<string, MachineMethod>;
