import { type Deferred, deferred } from "../../base/async.ts";
import { type Deadlines, MAX_TIMER_MS } from "../../base/deadlines.ts";
import { randomId } from "../../base/ids.ts";
import type { Card, CardEnd } from "../../protocol/cards.ts";
import type { NewEvent } from "../../protocol/events.ts";
import type { SessionLog } from "../store/log.ts";
import type { Receipt } from "../store/store.ts";

type WithoutId<C> = C extends unknown ? Omit<C, "id"> : never;

/** A card's end as whoever raised it hears of it. The `password` of a sudo card is not in the log. */
type Settled = CardEnd & { password?: string };

/** What comes with an answer and is no part of its event. An "always" ends with `lease`. */
interface Accompanying {
  receipt?: Receipt;
  lease?: string;
  password?: string;
}

/** A session's open cards. Each ends once: by an answer, with its turn, or, for an approval, by its timeout. */
export class OpenCards {
  private readonly waiting = new Map<string, { card: Card; answer: Deferred<Settled> }>();
  private turn = new AbortController();

  constructor(
    private readonly log: SessionLog,
    private readonly deadlines: Deadlines,
  ) {}

  get all(): Card[] {
    return [...this.waiting.values()].map(({ card }) => card);
  }

  /** Aborts when the running turn ends, in whatever way. It is for a card that no tool call waits on. */
  get turnEnded(): AbortSignal {
    return this.turn.signal;
  }

  endTurn(): void {
    this.turn.abort();
    this.turn = new AbortController();
  }

  /** Stores a card and waits for its end. The session's deadlines stand still meanwhile. */
  async raise(fields: WithoutId<Card>, signal: AbortSignal, id = randomId()): Promise<Settled> {
    signal.throwIfAborted();
    const card: Card = { id, ...fields };
    const answer = deferred<Settled>();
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

  /** Ends a card. Accepting a plan switches the session's mode in the same transaction. */
  settle(id: string, end: CardEnd, { receipt, lease, password }: Accompanying = {}): void {
    const { card, answer } = this.waiting.get(id) ?? {};
    if (!answer) return;
    const switched: NewEvent[] =
      card?.kind === "plan" && end.by && end.mode ? [{ type: "settings", by: end.by, mode: end.mode }] : [];
    const machineOnly = end.always && lease !== undefined ? { lease } : undefined;
    this.log.append([{ type: "card_end", id, ...end, machineOnly }, ...switched], { receipt });
    this.waiting.delete(id);
    answer.resolve(card?.kind === "sudo" ? { ...end, password } : end);
  }
}
