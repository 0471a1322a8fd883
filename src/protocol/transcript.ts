import type { Failure } from "../base/errors.ts";
import {
  type Earlier,
  type EventOf,
  knownEvents,
  type Lowered,
  type SessionEvent,
  type Span,
  type ToolStatus,
} from "./events.ts";
import type { FleetResult } from "./fleet.ts";
import { titleAfter } from "./messages.ts";
import { addUsage, type Effort, NO_USAGE, type Usage } from "./model.ts";
import type { Confinement, Mode } from "./policy.ts";

export type MessageItem = EventOf<"message"> & {
  /** Why the message never ran. Absent: it ran. */
  withdrawn?: Failure;
};
export type ToolItem = Omit<EventOf<"tool_start">, "type"> & {
  type: "tool";
  status: ToolStatus | "running";
  output: string;
  confinement?: Confinement;
  results?: FleetResult[];
  diff?: string;
  /** The session on another machine that carries it out. */
  remote?: string;
};
export type CardItem = EventOf<"card"> & {
  /** Absent: the card is open. */
  end?: EventOf<"card_end">;
};

/** Something with a lasting place in the transcript. Its `seq` is unique and never changes. */
export type Item =
  | MessageItem
  | ToolItem
  | CardItem
  | EventOf<"text" | "thinking" | "retry" | "settings" | "compacted" | "report" | "error" | "done">;

/** The pieces so far of an unfinished item. For `output`, `item` is the id of the tool call. */
export type Draft = Pick<EventOf<"delta">, "item" | "kind" | "text">;

/** What a client shows. Parts that an event does not touch keep their identity, so views can memoise. */
export interface Transcript {
  /** Everything up to here has been folded in. */
  readonly seq: number;
  readonly session?: EventOf<"session">;
  readonly items: readonly Item[];
  /** There are earlier items, which have not been read. */
  readonly partial?: boolean;
  readonly drafts: readonly Draft[];
  readonly queue: readonly EventOf<"message">[];
  /** Absent: the session is idle. */
  readonly turn?: EventOf<"turn">;
  /** As of the latest turn or switch. Absent: there has been neither. */
  readonly mode?: Mode;
  readonly lowered?: Lowered;
  /** Absent: the machine's own choice. */
  readonly model?: string;
  /** Absent: the provider's own. */
  readonly effort?: Effort;
  /** Empty until the first message. */
  readonly title: string;
  readonly usage: Usage;
  /** In tokens, as of the last model call. Absent: not known, as after a compaction. */
  readonly context?: { used: number; size: number };
  readonly compacting?: boolean;
}

export const EMPTY_TRANSCRIPT: Transcript = {
  seq: 0,
  items: [],
  drafts: [],
  queue: [],
  title: "",
  usage: NO_USAGE,
};

/** What to fold a page into that starts after `seq`. */
export function startingAt(seq: number, { model, effort, ...earlier }: Earlier): Transcript {
  return {
    ...EMPTY_TRANSCRIPT,
    ...earlier,
    model: model ?? undefined,
    effort: effort ?? undefined,
    seq,
    partial: true,
  };
}

/** Folds events in. One that was folded before is skipped, so a repeat is harmless. */
export function fold(transcript: Transcript, events: readonly SessionEvent[]): Transcript {
  const onlyDeltas = events.every(({ type }) => type === "delta");
  const next = { ...transcript, items: onlyDeltas ? (transcript.items as Item[]) : [...transcript.items] };
  for (const event of events) {
    if (event.seq <= next.seq) continue;
    apply(next, event);
    next.seq = event.seq;
  }
  return next;
}

/** Folds a span in. Gives `undefined` if events before it are missing: the reader must subscribe again. */
export function advance(transcript: Transcript, span: Span): Transcript | undefined {
  if (span.after > transcript.seq) return undefined;
  if (span.through <= transcript.seq) return transcript;
  return { ...fold(transcript, knownEvents(span.events)), seq: span.through };
}

export function openCards({ items }: Transcript): CardItem[] {
  return items.filter((item): item is CardItem => item.type === "card" && !item.end);
}

/** `fold` copies the items once for a whole batch, and then edits its copy. */
type Working = { -readonly [Key in keyof Transcript]: Transcript[Key] } & { items: Item[] };

function apply(state: Working, event: SessionEvent): void {
  switch (event.type) {
    case "session":
      state.session = event;
      break;
    case "message":
      state.queue = [...state.queue, event];
      state.title = titleAfter(state.title, event);
      break;
    case "title":
      state.title = event.title;
      break;
    case "turn":
      state.turn = event;
      if (!event.once) Object.assign(state, { mode: event.mode, lowered: event.lowered });
      dequeue(state, event.id);
      break;
    case "joined":
      dequeue(state, event.id);
      break;
    case "withdrawn":
      dequeue(state, event.id, { withdrawn: event.reason });
      break;
    case "delta":
      extendDraft(state, event);
      break;
    case "reset":
      dropDraft(state, event.item);
      break;
    case "text":
    case "thinking":
      dropDraft(state, event.item);
      // An item with no text is in the log only to carry a provider's signature.
      if (event.text !== "") state.items.push(event);
      break;
    case "step":
      state.compacting = undefined;
      state.usage = addUsage(state.usage, event.usage ?? NO_USAGE);
      if (event.usage && event.context)
        state.context = { used: event.usage.input + event.usage.output, size: event.context };
      break;
    case "charged":
      state.usage = addUsage(state.usage, event.usage);
      break;
    case "compacting":
      state.compacting = true;
      break;
    case "compacted":
      state.usage = addUsage(state.usage, event.usage ?? NO_USAGE);
      Object.assign(state, { compacting: undefined, context: undefined });
      state.items.push(event);
      break;
    case "tool_start":
      state.items.push({ ...event, type: "tool", status: "running", output: "" });
      break;
    case "tool_end": {
      const { id, status, output, confinement, results, diff } = event;
      dropDraft(state, id);
      amend<ToolItem>(state, "tool", id, { status, output, confinement, results, diff });
      break;
    }
    case "nested":
      amend<ToolItem>(state, "tool", event.call, { remote: event.remote });
      break;
    case "settings":
      if (event.mode) Object.assign(state, { mode: event.mode, lowered: event.lowered });
      if (event.model !== undefined) state.model = event.model ?? undefined;
      if (event.effort !== undefined) state.effort = event.effort ?? undefined;
      state.items.push(event);
      break;
    case "card_end":
      amend<CardItem>(state, "card", event.id, { end: event });
      if (event.command !== undefined) showEdited(state, event.id, event.command);
      break;
    case "card":
    case "retry":
    case "report":
    case "error":
      state.items.push(event);
      break;
    case "done":
      Object.assign(state, { turn: undefined, compacting: undefined });
      state.items.push(event);
      break;
    default:
      event satisfies never;
  }
}

function dequeue(state: Working, id: string, change?: Partial<MessageItem>): void {
  const message = state.queue.find((queued) => queued.id === id);
  if (!message) return;
  state.queue = state.queue.filter((queued) => queued !== message);
  state.items.push({ ...message, ...change });
}

/** The call shows the command that was put in its place, since the original never runs. */
function showEdited(state: Working, id: string, command: string): void {
  const card = state.items.findLast((item): item is CardItem => item.type === "card" && item.id === id);
  if (card) amend<ToolItem>(state, "tool", card.call, { input: { command } });
}

function extendDraft(state: Working, { item, kind, text }: Draft): void {
  const draft = state.drafts.find((open) => open.item === item);
  state.drafts = draft
    ? state.drafts.map((open) => (open === draft ? { item, kind, text: draft.text + text } : open))
    : [...state.drafts, { item, kind, text }];
}

function dropDraft(state: Working, item: string): void {
  state.drafts = state.drafts.filter((draft) => draft.item !== item);
}

function amend<T extends ToolItem | CardItem>(
  state: Working,
  type: T["type"],
  id: string,
  change: Partial<T>,
) {
  const index = state.items.findLastIndex((item) => item.type === type && item.id === id);
  if (index >= 0) state.items[index] = { ...(state.items[index] as T), ...change };
}
