import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { Person, SessionId } from "../base/ids.ts";
import {
  ApprovalCard,
  CardEnd,
  PasswordCard,
  PlanCard,
  QuestionCard,
  RelayedCard,
  SudoCard,
} from "./cards.ts";
import { type AnswerWanted, FleetResult, Target } from "./fleet.ts";
import { LIMITS } from "./limits.ts";
import { Effort, type Extra, type ProviderData, Usage } from "./model.ts";
import { CONFINEMENTS, Mode } from "./policy.ts";

/** `direct` is a person's continuing chat with a machine, `ask` a one-shot call, `agent` a chat in a project, `exec` one command. */
export const SessionKind = z.enum(["direct", "ask", "agent", "exec"]);
export type SessionKind = z.infer<typeof SessionKind>;

const ToolStatus = z.enum(["ok", "error", "denied", "cancelled", "unknown"]).catch("unknown");
export type ToolStatus = z.infer<typeof ToolStatus>;

const TurnStatus = z.enum(["ok", "error", "cancelled", "interrupted"]).catch("error");
export type TurnStatus = z.infer<typeof TurnStatus>;

/** Says that a mode is not the one that was asked for. */
const Lowered = z.object({ from: Mode, reason: z.string() });
export type Lowered = z.infer<typeof Lowered>;

/** A file that a client uploads for a message. The client chooses its id. */
export const Upload = z.object({
  id: z.string().regex(/^[0-9a-f]{8,64}$/),
  name: z.string().min(1).max(1_000),
  bytes: z.int().nonnegative(),
});
export type Upload = z.infer<typeof Upload>;

/** An upload as the machine took it: shown to the model as an `image` or as `text`, or only saved as a `file`. */
export const Attachment = Upload.extend({
  kind: z.enum(["image", "text", "file"]).catch("file"),
  /** Why no text could be had from a document. */
  problem: z.string().optional(),
});
export type Attachment = z.infer<typeof Attachment>;

/** An `@path` as it was typed. What the file holds stays on the machine. */
export const Mention = z.object({
  path: z.string(),
  /** Why it was left out. Absent: the model has it. */
  problem: z.string().optional(),
});
export type Mention = z.infer<typeof Mention>;

function event<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  // `at` is the machine's clock, for display. Order comes from `seq` alone.
  return z.object({ type: z.literal(type), seq: z.number(), at: z.number(), ...shape });
}

/** Always the first event. */
const Beginning = event("session", {
  kind: SessionKind.catch("agent"),
  directory: z.string(),
  mode: Mode,
  author: Person,
  /** True: it is one machine's part of a fan-out. */
  fan_out: z.boolean().optional(),
  /** Present in a coordinator, which has no local tools and reaches only these. */
  targets: z.array(Target).optional(),
});

const SessionEvent = z.discriminatedUnion("type", [
  Beginning,

  /** A message was accepted. It is queued until a `turn`, `joined` or `withdrawn` event names it. */
  event("message", {
    id: z.string(),
    text: z.string(),
    author: Person,
    attachments: z.array(Attachment).optional(),
    mentions: z.array(Mention).optional(),
  }),
  /** A turn starts with the queued message of the same id. */
  event("turn", {
    id: z.string(),
    mode: Mode,
    lowered: Lowered.optional(),
    /** The mode is a command's own, such as /review's, and the session's is back afterwards. */
    once: z.boolean().optional(),
  }),
  /** A queued message becomes part of the running turn. */
  event("joined", { id: z.string() }),
  /** A queued message will never run. */
  event("withdrawn", { id: z.string(), reason: Failure }),

  /** A piece of an unfinished item. The `text`, `thinking` or `tool_end` event of that item replaces it. */
  event("delta", { item: z.string(), kind: z.enum(["text", "thinking", "output"]), text: z.string() }),
  /** An item's pieces are void, because the model call is being made again. */
  event("reset", { item: z.string() }),
  event("retry", { attempt: z.number(), delay_ms: z.number(), message: z.string() }),
  event("text", { item: z.string(), text: z.string() }),
  event("thinking", { item: z.string(), text: z.string() }),
  /** Closes the events of one model call. `usage` is absent if the provider reported none. */
  event("step", {
    usage: Usage.optional(),
    /** How many tokens the model takes. */
    context: z.number().optional(),
  }),
  /** What the hub charged for a model call that no `step` or `compacted` counts, such as one that was stopped. */
  event("charged", { usage: Usage }),
  /** The conversation is being summarised, until `compacted` or `done`. */
  event("compacting", {}),
  /** For the model, this replaces the events up to `through`, but for the messages in `kept`. */
  event("compacted", {
    summary: z.string(),
    through: z.number(),
    kept: z.array(z.string()),
    usage: Usage.optional(),
  }),
  /** What the machine itself has to say of a command such as /undo. A `warning` is no part of the turn's reply. */
  event("report", { text: z.string(), warning: z.boolean().optional() }),

  event("tool_start", {
    id: z.string(),
    tool: z.string(),
    input: z.unknown(),
    /** Absent: the model made the call. True: a person typed it as `!command`. */
    typed: z.boolean().optional(),
  }),
  event("tool_end", {
    id: z.string(),
    status: ToolStatus,
    output: z.string(),
    /** How a command ran. Absent: no command did. */
    confinement: z.enum(CONFINEMENTS).optional().catch(undefined),
    /** Present for the command of an `exec` session that ran to its end. */
    exit_code: z.number().optional(),
    /** With `exit_code`: what its sandbox kept it from. Any other result says that in its output. */
    note: z.string().optional(),
    /** For the command of an `exec` session: how many bytes stdout and stderr had. Absent: as many as their files. */
    printed: z.array(z.number()).optional(),
    /** With `printed`: the `digest` of a result. */
    digest: z.string().optional(),
    /** Present for a short answer that was accepted. A turn's last one is its answer. */
    answer: z.string().optional(),
    /** Present for a change to a file that the caller may read. */
    diff: z.string().optional(),
    /** Present for a fan-out: each machine's own words. */
    results: z.array(FleetResult).optional(),
  }),
  /** A call is carried out in a session on another machine, which a client can follow too. */
  event("nested", { call: z.string(), remote: SessionId }),

  z.discriminatedUnion("kind", [
    event("card", ApprovalCard.shape),
    event("card", QuestionCard.shape),
    event("card", PlanCard.shape),
    event("card", PasswordCard.shape),
    event("card", SudoCard.shape),
    event("card", RelayedCard.shape),
  ]),
  event("card_end", { id: z.string(), ...CardEnd.shape }),

  /** The session's mode, model or effort was switched. A running turn follows from its next step. */
  event("settings", {
    by: Person,
    /** Absent: unchanged. */
    mode: Mode.optional(),
    lowered: Lowered.optional(),
    /** Absent: unchanged. Null: the machine's own choice. */
    model: z.string().nullish(),
    /** Absent: unchanged. Null: the provider's own. */
    effort: Effort.nullish().catch(undefined),
  }),
  /** A person named the session. Until then it goes by its first message. */
  event("title", { title: z.string(), by: Person }),

  event("error", Failure.shape),
  event("done", { turn: z.string(), status: TurnStatus, usage: Usage }),
]);
export type SessionEvent = z.infer<typeof SessionEvent>;
export type EventOf<Type extends SessionEvent["type"]> = Extract<SessionEvent, { type: Type }>;

/** The part of an event that never leaves its machine. */
export interface MachineOnly {
  provider?: ProviderData;
  /** On a message: what it takes to run it, also after a restart. */
  terms?: MessageTerms;
  /** On a message or a report: what the model reads in place of its text. */
  content?: ContentPart[];
  /** On an "always": the lease that it was given under, and that it ends with. Absent: none bounds it. */
  lease?: string;
  /** On a title that had to wait: when it was chosen. Absent: at the event's own time. */
  chosen?: number;
  /** On a step: what its request left out. Absent: nothing. */
  without?: Without;
  /** On every summary: the `seq` of each event that it covers and that is still needed. */
  carried?: number[];
}

/** What a provider has refused, and later requests to that model go without. */
export interface Without {
  effort?: boolean;
  extras?: Extra[];
  /** The images of the messages up to this `seq`. */
  images?: number;
  /** The reasoning and its signatures up to this `seq`. */
  reasoning?: number;
}

/** An image is kept in a file, so that a log stays quick to read. */
export type ContentPart =
  { type: "text"; text: string } | { type: "image"; media_type: string; file: string };

/** `local` is on the daemon's own socket, and `owner` is the account that enrolled the machine. */
export type Role = "local" | "owner" | "other";

export interface MessageTerms {
  role: Role;
  approver: boolean;
  /** A schedule or a trigger sent it. */
  unattended?: boolean;
  /** The machine that made this onward call. */
  via?: string;
  /** The hub's leases for the message and its turn, and for a guest's place in the queue. Absent: none bounds it. */
  lease?: string;
  share?: string;
  /** The terms of `exec.run`. */
  exec?: {
    typed: boolean;
    unconfined?: boolean;
    shell?: string;
    input?: "data" | "keys" | "awaited";
    limit?: number;
  };
  /** The machine's own command that the message calls, which takes a turn to itself. */
  builtIn?: { name: BuiltInName | "review"; argument: string };
  /** The agent is to submit a short answer as well. */
  answer?: AnswerWanted;
  join?: boolean;
  mode?: Mode;
  timeout?: number;
}

/** The slash commands that a machine carries out with no prompt. */
export type BuiltInName = "compact" | "undo" | "redo";

type WithoutPosition<Event> = Event extends unknown ? Omit<Event, "seq" | "at"> : never;

/** An event before the log gives it its place. */
export type NewEvent = WithoutPosition<SessionEvent> & { machineOnly?: MachineOnly };
export type LoggedEvent = SessionEvent & { machineOnly?: MachineOnly };

/** An event as it is relayed and mirrored: whole, whether or not this version knows its type. */
export const WireEvent = z.looseObject({ type: z.string(), seq: z.int().positive(), at: z.number() });
export type WireEvent = z.infer<typeof WireEvent>;

/** Drops the events that only a newer version understands. */
export function knownEvents(events: readonly WireEvent[]): SessionEvent[] {
  return events.flatMap((wire) => SessionEvent.safeParse(wire).data ?? []);
}

/** Every stored event with `after < seq <= through`. Pruned deltas leave holes in `seq`, so the bounds are stated. */
export const Span = z.object({
  session: SessionId,
  after: z.int().nonnegative(),
  through: z.int().nonnegative(),
  events: z.array(WireEvent),
});
export type Span = z.infer<typeof Span>;

/** A span read on request. `more` says that the log goes on past it. */
export const Page = Span.extend({ more: z.boolean() });
export type Page = z.infer<typeof Page>;

/** Stands in for the events before a page. No turn was open and no message waited where the page starts. */
export const Earlier = z.object({
  session: Beginning,
  title: z.string(),
  mode: Mode,
  model: z.string().nullable(),
  effort: Effort.nullable().catch(null),
  usage: Usage,
});
export type Earlier = z.infer<typeof Earlier>;

export function withoutDeltas<T extends Span>(span: T): T {
  return { ...span, events: span.events.filter(({ type }) => type !== "delta") };
}

/** How many events to measure for one page. */
export const PAGE_CANDIDATES = 2_000;

/** Where a page ends, given the sizes of the next events and the log's head. */
export function pageEnd(candidates: readonly { seq: number; bytes: number }[], head: number) {
  let total = 0;
  let taken = 0;
  for (const { bytes } of candidates) {
    total += bytes;
    if (total > LIMITS.pageBytes && taken > 0) break;
    taken++;
  }
  const whole = taken === candidates.length && taken < PAGE_CANDIDATES;
  const through = whole ? head : Math.min(head, candidates[taken - 1]?.seq ?? head);
  return { through, more: through < head };
}
