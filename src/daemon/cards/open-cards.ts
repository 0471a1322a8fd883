import { type Deferred, deferred } from "../../base/async.ts";
import { type Deadlines, MAX_TIMER_MS } from "../../base/deadlines.ts";
import { randomId } from "../../base/ids.ts";
import type { Card, CardEnd } from "../../protocol/cards.ts";
import type { NewEvent } from "../../protocol/events.ts";
import type { SessionLog } from "../store/log.ts";
import type { Receipt } from "../store/store.ts";

type WithoutId<C> = C extends unknown ? Omit<C, "id"> : never;

/** A session's open cards. Each ends once: by an answer, with its turn, or, for an approval, by its timeout. */
export class OpenCards {
  private readonly waiting = new Map<string, { card: Card; answer: Deferred<CardEnd> }>();

  constructor(
    private readonly log: SessionLog,
    private readonly deadlines: Deadlines,
  ) {}

  get all(): Card[] {
    return [...this.waiting.values()].map(({ card }) => card);
  }

  /** Stores a card and waits for its end. The session's deadlines stand still meanwhile. */
  async raise(fields: WithoutId<Card>, signal: AbortSignal, id = randomId()): Promise<CardEnd> {
    signal.throwIfAborted();
    const card: Card = { id, ...fields };
    const answer = deferred<CardEnd>();
    this.log.append([{ type: "card", ...card }]);
    this.waiting.set(card.id, { card, answer });
    this.deadlines.pause();

    const end = (outcome: "expired" | "cancelled") => {
      try {
        this.settle(card.id, { outcome });
      } catch (error) {
        answer.reject(error);
      }
    };
    const cancel = () => end("cancelled");
    const timer =
      "timeout" in card
        ? setTimeout(() => end("expired"), Math.min(card.timeout * 1000, MAX_TIMER_MS))
        : undefined;
    signal.addEventListener("abort", cancel);
    try {
      return await answer.promise;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", cancel);
      this.waiting.delete(card.id);
      if (this.waiting.size === 0) this.deadlines.resume();
    }
  }

  /** Ends a card. Accepting a plan switches the session's mode in the same transaction. An "always" ends with `lease`. */
  settle(id: string, end: CardEnd, receipt?: Receipt, lease?: string): void {
    const { card, answer } = this.waiting.get(id) ?? {};
    if (!answer) return;
    const switched: NewEvent[] =
      card?.kind === "plan" && end.by && end.mode ? [{ type: "settings", by: end.by, mode: end.mode }] : [];
    const machineOnly = end.always && lease !== undefined ? { lease } : undefined;
    this.log.append([{ type: "card_end", id, ...end, machineOnly }, ...switched], { receipt });
    this.waiting.delete(id);
    answer.resolve(end);
  }
}
