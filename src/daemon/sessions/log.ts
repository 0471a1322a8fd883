import { isDeepStrictEqual } from "node:util";
import { closingEvents, type Ending } from "../../agent/ending.ts";
import type { Journal } from "../../agent/journal.ts";
import { FarhandError } from "../../base/errors.ts";
import type { LoggedEvent, NewEvent } from "../../protocol/events.ts";
import type { Draft } from "../../protocol/transcript.ts";
import type { Masker } from "../../secrets/masker.ts";
import { carriedPast } from "./carried.ts";
import { maskEvent } from "./masked-events.ts";
import type { Appended, AppendOptions, SessionStore } from "./store.ts";
import type { SessionRow } from "./summary.ts";

/** One active session's log. Events are masked, then stored, then published, so no window sees what a crash loses. */
export class SessionLog implements Journal {
  private cached?: LoggedEvent[];
  private pieces: Draft[] = [];
  /** The open cards in which the log has masked something, as they were raised. */
  private readonly openCards = new Map<string, NewEvent>();

  constructor(
    private readonly id: string,
    private readonly store: SessionStore,
    private readonly masker: Masker,
    private readonly publish: (appended: Appended) => void,
    /** Streaming has no caller to throw to. */
    private readonly onStreamFailure: (error: unknown) => void,
  ) {}

  summary(): SessionRow {
    const row = this.store.find(this.id);
    if (!row) throw new FarhandError("not_found", `There is no session ${this.id}.`);
    return row;
  }

  /** It may lack what the latest summary stands in for, so a long chat costs a turn no more than a short one. */
  history(): readonly LoggedEvent[] {
    this.cached ??= this.store.readSinceSummary(this.id).filter(({ type }) => type !== "delta");
    return this.cached;
  }

  append(events: NewEvent[], options?: AppendOptions): LoggedEvent[] {
    this.flush();
    const whole = events.map((event) =>
      event.type === "compacted"
        ? { ...event, machineOnly: { carried: carriedPast(this.history(), event) } }
        : maskEvent(event, this.masker),
    );
    const appended = this.store.append(this.id, whole, options);
    for (const [index, event] of events.entries()) {
      if (event.type === "card" && !isDeepStrictEqual(event, whole[index]))
        this.openCards.set(event.id, event);
      if (event.type === "card_end") this.openCards.delete(event.id);
    }
    this.cached?.push(...appended.events);
    this.publish(this.withTrueCards(appended));
    return appended.events;
  }

  /**
   * A card must show truly what will run, even if a password was written into it. So while it is open, clients get it
   * as it was raised. The masked one goes along as `stored`, which is all that the hub keeps.
   */
  withTrueCards<Events extends { events: { type: string }[] }>(span: Events): Events {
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
    if (!last) setImmediate(() => this.flushUnattended());
    if (last?.item === piece.item) last.text += piece.text;
    else this.pieces.push({ ...piece });
  }

  /** Closes the open turn, if there is one. */
  endTurn(ending: Ending, options?: AppendOptions): void {
    this.flush();
    const from = this.summary().turn_seq;
    if (from) this.append(closingEvents(this.store.read(this.id, from), ending), options);
  }

  private flush(): void {
    if (this.pieces.length === 0) return;
    const deltas = this.pieces.map((piece): NewEvent => maskEvent({ type: "delta", ...piece }, this.masker));
    this.pieces = [];
    this.publish(this.store.append(this.id, deltas));
  }

  private flushUnattended(): void {
    try {
      this.flush();
    } catch (error) {
      this.onStreamFailure(error);
    }
  }
}
