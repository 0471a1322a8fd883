import { type Deferred, deferred } from "../../protocol/async.ts";
import type { EventOf } from "../../protocol/events.ts";
import { randomId } from "../../protocol/ids.ts";
import { type Deadlines, MAX_TIMER_MS } from "./deadlines.ts";
import type { SessionLog } from "./log.ts";
import type { Receipt } from "./store.ts";

export type NewCard = Omit<EventOf<"card">, "type" | "seq" | "at" | "id">;
export type CardOutcome = Pick<EventOf<"card_end">, "outcome" | "by" | "note">;

/** A session's open cards. Each ends once: by an answer, by its timeout, or with its turn. */
export class Cards {
  private readonly open = new Map<string, Deferred<CardOutcome>>();

  constructor(
    private readonly log: SessionLog,
    private readonly deadlines: Deadlines,
  ) {}

  async raise(card: NewCard, signal: AbortSignal): Promise<CardOutcome> {
    signal.throwIfAborted();
    const id = randomId();
    const answer = deferred<CardOutcome>();
    this.log.append([{ type: "card", id, ...card }]);
    this.open.set(id, answer);
    this.deadlines.pause();

    const end = (outcome: "expired" | "cancelled") => {
      try {
        this.settle(id, { outcome });
      } catch (error) {
        answer.reject(error);
      }
    };
    const cancel = () => end("cancelled");
    const timer = setTimeout(() => end("expired"), Math.min(card.timeout * 1000, MAX_TIMER_MS));
    signal.addEventListener("abort", cancel);
    try {
      return await answer.promise;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", cancel);
      this.open.delete(id);
      if (this.open.size === 0) this.deadlines.resume();
    }
  }

  /** False if the card is not open. */
  settle(id: string, outcome: CardOutcome, receipt?: Receipt): boolean {
    const answer = this.open.get(id);
    if (!answer) return false;
    this.log.append([{ type: "card_end", id, ...outcome }], { receipt });
    this.open.delete(id);
    answer.resolve(outcome);
    return true;
  }
}
