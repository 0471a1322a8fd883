import { isDeepStrictEqual } from "node:util";
import { latestStepOfModel, modeSetBy } from "../../agent/context.ts";
import { closingEvents, type Ending, type Journal } from "../../agent/journal.ts";
import { FarhandError } from "../../base/errors.ts";
import type { EventOf, LoggedEvent, NewEvent } from "../../protocol/events.ts";
import { typedCommand } from "../../protocol/messages.ts";
import type { Draft } from "../../protocol/transcript.ts";
import type { Masker } from "../../secrets/masker.ts";
import type { SessionRow } from "./session-row.ts";
import type { Appended, AppendOptions, SessionStore } from "./store.ts";

/** One active session's log. Events are masked, then stored, then published, so no client sees what a crash loses. */
export class SessionLog implements Journal {
  private cached?: LoggedEvent[];
  private pieces: Draft[] = [];
  private handedOver = false;
  /** The open cards in which the log has masked something, as they were raised. */
  private readonly openCards = new Map<string, NewEvent>();

  constructor(
    private readonly id: string,
    private readonly store: SessionStore,
    private readonly masker: Masker,
    private readonly publish: (appended: Appended) => void,
    /** Hears of a delta that could not be stored, since streaming has no caller to throw to. */
    private readonly onStreamFailure: (error: unknown) => void,
  ) {}

  summary(): SessionRow {
    const row = this.store.find(this.id);
    if (!row) throw new FarhandError("not_found", `There is no session ${this.id}.`);
    return row;
  }

  /** The events without deltas, and without most of what the latest summary covers, so that a long chat is quick to read. */
  history(): readonly LoggedEvent[] {
    this.cached ??= this.store.readSinceSummary(this.id).filter(({ type }) => type !== "delta");
    return this.cached;
  }

  append(events: NewEvent[], options?: AppendOptions): LoggedEvent[] {
    if (this.handedOver) return [];
    this.flush();
    const whole = events.map((event) =>
      event.type === "compacted"
        ? { ...event, machineOnly: { carried: retainedSeqs(this.history(), event) } }
        : maskEvent(event, this.masker),
    );
    const appended = this.store.append(this.id, whole, options);
    for (const [index, event] of events.entries()) {
      if (event.type === "card" && !isDeepStrictEqual(event, whole[index]))
        this.openCards.set(event.id, event);
      if (event.type === "card_end") this.openCards.delete(event.id);
    }
    this.cached?.push(...appended.events);
    this.publish(this.withUnmaskedCards(appended));
    return appended.events;
  }

  /**
   * A card must show truly what will run, even if a password was written into it. So while it is open, clients get it
   * as it was raised. The masked one goes along as `stored`, which is all that the hub keeps.
   */
  withUnmaskedCards<Events extends { events: { type: string }[] }>(span: Events): Events {
    if (this.openCards.size === 0) return span;
    const events = span.events.map((stored) => {
      const raised = stored.type === "card" && "id" in stored && this.openCards.get(`${stored.id}`);
      return raised ? { ...stored, ...raised, stored } : stored;
    });
    return { ...span, events };
  }

  /** Pieces that arrive in one pass of the event loop become one delta: no delay when idle, few writes under load. */
  stream(piece: Draft): void {
    const last = this.pieces.at(-1);
    if (!last) setImmediate(() => this.flushOrReport());
    if (last?.item === piece.item) last.text += piece.text;
    else this.pieces.push({ ...piece });
  }

  /** Closes the open turn, if there is one. */
  endTurn(ending: Ending, options?: AppendOptions): void {
    this.flush();
    const from = this.summary().turn_seq;
    if (from) this.append(closingEvents(this.store.read(this.id, from), ending), options);
  }

  /** Closes all that a restart left open of the turn, but for these calls, whose commands still run. */
  resumeTurn(calls: readonly string[], options?: AppendOptions): void {
    const closing = closingEvents(this.store.read(this.id, this.summary().turn_seq ?? 0), {
      status: "interrupted",
    });
    const others = closing.filter(
      (event) => event.type !== "done" && !(event.type === "tool_end" && calls.includes(event.id)),
    );
    const text = "Farhand restarted on this machine. The command that was running has gone on.";
    this.append([...others, { type: "report", text, warning: true }], options);
  }

  /** Stores nothing more, and so leaves the turn open for the next daemon. */
  handOver(): void {
    this.flushOrReport();
    this.handedOver = true;
  }

  private flush(): void {
    if (this.pieces.length === 0 || this.handedOver) return;
    const deltas = this.pieces.map((piece): NewEvent => maskEvent({ type: "delta", ...piece }, this.masker));
    this.pieces = [];
    this.publish(this.store.append(this.id, deltas));
  }

  private flushOrReport(): void {
    try {
      this.flush();
    } catch (error) {
      this.onStreamFailure(error);
    }
  }
}

/**
 * An event as the log keeps it, and so as the model, the hub and every client get it: with masks over its secrets.
 * A person's own words are left as they are, and so are the model's, which can hold no secret that it was not told.
 */
function maskEvent(event: NewEvent, masker: Masker): NewEvent {
  switch (event.type) {
    case "message": {
      const { text, machineOnly } = event;
      const isCommand = machineOnly?.terms?.exec !== undefined || typedCommand(text) !== undefined;
      const content = machineOnly?.content?.map((part) =>
        part.type === "text" && part.text !== text ? { ...part, text: masker.mask(part.text) } : part,
      );
      // A trigger's message holds an alert, which is nobody's own words.
      if (machineOnly?.terms?.unattended && !isCommand)
        return { ...event, text: masker.mask(text), machineOnly: { ...machineOnly, content: undefined } };
      return {
        ...event,
        text: isCommand ? masker.maskCommand(text) : text,
        machineOnly: machineOnly && { ...machineOnly, content },
      };
    }
    case "delta":
      return event.kind === "output" ? { ...event, text: masker.mask(event.text) } : event;
    case "tool_start":
      return { ...event, input: masker.maskAll(event.input) };
    case "card_end":
      return event.command === undefined ? event : { ...event, command: masker.maskCommand(event.command) };
    case "tool_end":
    case "card":
    case "report":
    case "retry":
    case "error":
      return masker.maskAll(event);
    default:
      return event;
  }
}

/**
 * The `seq` of each event that a summary covers and a later turn still needs, so that the rest is never read again:
 * the session's own, the mode, what is known of the model, approvals given for good, and the messages that are kept
 * or have yet to run.
 */
function retainedSeqs(
  history: readonly LoggedEvent[],
  { through, kept }: Pick<EventOf<"compacted">, "through" | "kept">,
): number[] {
  const covered = history.filter(({ seq }) => seq <= through);
  const idsOf = (matches: (event: LoggedEvent) => unknown) =>
    new Set(covered.flatMap((event) => ("id" in event && matches(event) ? event.id : [])));
  const taken = idsOf(({ type }) => type === "turn" || type === "joined" || type === "withdrawn");
  const standing = idsOf((event) => event.type === "card_end" && event.always);
  const mode = covered.findLast(modeSetBy);
  const step = latestStepOfModel(covered);
  const needed = (event: LoggedEvent) => {
    switch (event.type) {
      case "message":
        return kept.includes(event.id) || !taken.has(event.id);
      case "turn":
      case "joined":
        return kept.includes(event.id);
      case "card":
      case "card_end":
        return standing.has(event.id);
      default:
        return event.type === "session";
    }
  };
  return covered.flatMap((event) => (event === mode || event === step || needed(event) ? event.seq : []));
}
