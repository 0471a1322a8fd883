import type { Failure } from "../base/errors.ts";
import type { EventOf, Lowered, SessionEvent, TurnStatus } from "../protocol/events.ts";
import { NO_USAGE, type Usage } from "../protocol/model.ts";
import type { Mode } from "../protocol/modes.ts";

type Passed = EventOf<
  "reset" | "retry" | "tool_start" | "tool_end" | "card" | "card_end" | "settings" | "compacted" | "report"
>;
type Untimed<Event> = Event extends unknown ? Omit<Event, "at"> : never;

export interface TurnResult {
  status: TurnStatus;
  /** The final reply: what the model said after its last tool call, or the output of a typed command. */
  text: string;
  usage: Usage;
}

/** What `--json` prints, but for `output`, which is a piece of a running command's. */
export type TurnEvent = { session: string; seq: number } & (
  | { type: "token" | "thinking" | "output"; item: string; text: string }
  | ({ type: "lowered"; mode: Mode } & Lowered)
  | Untimed<Passed>
  | ({ type: "error" } & Failure)
  | ({ type: "done" } & TurnResult)
);

/** Picks one turn out of a session's events, and tells it with no piece of text missing or repeated. */
export class TurnReport {
  private readonly toldLength = new Map<string, number>();
  private started = false;
  private typed = false;
  private reply = "";

  constructor(
    private readonly session: string,
    private readonly turn: string,
  ) {}

  translate(event: SessionEvent): TurnEvent[] {
    const place = { session: this.session, seq: event.seq };
    if (event.type === "turn") this.started = event.id === this.turn;
    if (event.type === "withdrawn" && event.id === this.turn) {
      return [
        { type: "error", ...place, ...event.reason },
        { type: "done", ...place, status: "cancelled", text: "", usage: NO_USAGE },
      ];
    }
    if (!this.started) return [];

    switch (event.type) {
      case "turn":
        return event.lowered ? [{ type: "lowered", ...place, mode: event.mode, ...event.lowered }] : [];
      case "delta":
        if (event.kind === "output")
          return [{ type: "output", ...place, item: event.item, text: event.text }];
        return this.piece(event.seq, event.kind, event.item, event.text);
      case "text":
      case "thinking": {
        if (event.type === "text") this.reply += event.text;
        const untold = event.text.slice(this.toldLength.get(event.item) ?? 0);
        return this.piece(event.seq, event.type, event.item, untold);
      }
      case "tool_start":
        this.typed = event.typed === true;
        this.reply = "";
        return [this.pass(event)];
      case "tool_end":
        if (this.typed) this.reply = event.output;
        return [this.pass(event)];
      case "report":
        if (!event.warning) this.reply = event.text;
        return [this.pass(event)];
      case "joined":
        this.reply = "";
        return [];
      case "reset":
      case "retry":
      case "card":
      case "card_end":
      case "settings":
      case "compacted":
        return [this.pass(event)];
      case "error":
        return [{ type: "error", ...place, kind: event.kind, message: event.message }];
      case "done":
        this.started = false;
        return [{ type: "done", ...place, status: event.status, text: this.reply, usage: event.usage }];
      default:
        return [];
    }
  }

  private piece(seq: number, kind: "text" | "thinking", item: string, text: string): TurnEvent[] {
    if (text === "") return [];
    this.toldLength.set(item, (this.toldLength.get(item) ?? 0) + text.length);
    return [{ type: kind === "text" ? "token" : "thinking", session: this.session, seq, item, text }];
  }

  private pass({ at: _at, ...event }: Passed): TurnEvent {
    return { ...event, session: this.session };
  }
}
