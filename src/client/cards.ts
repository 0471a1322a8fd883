import { untilAborted } from "../base/async.ts";
import { isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import type { Answer, Card, OwnCard } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";
import { type Named, nameOf } from "../protocol/records.ts";
import { openCards, type Transcript } from "../protocol/transcript.ts";
import { type Connection, deliver } from "./connection.ts";
import { SudoPasswords } from "./sudo.ts";

/** A card, with the machine and the session that its answer must go to. */
export interface PlacedCard {
  machine: Target & Named;
  session: string;
  card: OwnCard;
}

/** Cards that ask the same thing, each on a different machine. */
export type CardGroup<T = PlacedCard> = [T, ...T[]];

/** A relayed card is answered where it was raised, however many chats it has passed through. */
export function placeCard(machine: Target & Named, session: string, card: Card): PlacedCard {
  return card.kind === "relayed"
    ? { machine: card.machine, session: card.from, card: card.card }
    : { machine, session, card };
}

/** Groups cards in the order of each group's first. A group keeps its key while its cards come and go. */
export function groupCards<T extends PlacedCard>(all: readonly T[]): [key: string, group: CardGroup<T>][] {
  const groups = new Map<string, CardGroup<T>>();
  for (const placed of all) {
    const key = requestKey(placed.card);
    const group = groups.get(key);
    if (!group) groups.set(key, [placed]);
    else if (group.some(({ machine }) => machine.id === placed.machine.id))
      groups.set(placed.card.id, [placed]);
    else group.push(placed);
  }
  return [...groups];
}

export function namesOf(group: readonly PlacedCard[]): string {
  return group.map(({ machine }) => nameOf(machine)).join(", ");
}

/** Equal for all cards that ask the same thing. A card that came as an event also has that event's fields. */
function requestKey(card: OwnCard): string {
  const ignored = ["id", "call", "timeout", "type", "session", "seq", "at"];
  // sudo's prompt names the account, which need not be the same on each machine.
  if (card.kind === "sudo" && !card.follow_up) ignored.push("prompt");
  return JSON.stringify(Object.entries(card).filter(([field]) => !ignored.includes(field)));
}

/** Sends an answer. With `waitUntil`, a machine that is offline for the moment is waited for, until that aborts. */
export async function answerCard(
  connection: Connection,
  { session, card }: { session: string; card: { id: string } },
  answer: Answer,
  waitUntil?: AbortSignal,
): Promise<void> {
  const params = { ...answer, session, id: randomId(), card: card.id };
  await deliver(connection, "card.answer", params, { signal: waitUntil, sent: waitUntil !== undefined });
}

export interface CardRoutes {
  /** The client's own session, if it has one. Every other session's cards are answered through `hub`. */
  own?: { session: string; connection: Connection };
  hub: () => Promise<Connection>;
}

export async function connectionFor({ own, hub }: CardRoutes, session: string): Promise<Connection> {
  return session === own?.session ? own.connection : hub();
}

export interface CardDecision {
  answer: Answer;
  /** The cards that the answer is for. The rest of the group is asked again. Absent: all of them. */
  only?: readonly PlacedCard[];
}

interface CardQueueOptions extends CardRoutes {
  /** Shows a group until the person decides or `withdrawn` aborts. `undefined` leaves it for another client. */
  ask(group: CardGroup, withdrawn: AbortSignal): Promise<CardDecision | undefined>;
  /** Shows why a card could not be asked or answered. True: ask it again. */
  onFailure(error: unknown, card: PlacedCard): boolean;
  /** Awaited before each group is chosen, so that other machines have time to raise the same card. */
  gather?(): Promise<void>;
  /** Ask afresh whenever a machine joins or leaves the group. Absent: a latecomer is asked about afterwards. */
  regroup?: boolean;
}

interface QueuedCard extends PlacedCard {
  ended: AbortController;
  /** The person has had their say on this card, so it is not asked again. */
  handled: boolean;
}

/**
 * Asks a person about open cards, one group at a time, and sends the answers. An answer covers only cards that
 * were shown, and a group is withdrawn once its cards have ended anywhere else.
 */
export class CardQueue {
  private readonly open = new Map<string, QueuedCard>();
  private shown?: { group: CardGroup<QueuedCard>; withdrawn: AbortController };
  private running = false;
  private turn?: string;
  private readonly sudo = new SudoPasswords<QueuedCard>({
    send: (card, password) => this.send(card, { answer: "allow", password }),
    onChange: () => this.advance(),
  });

  constructor(private readonly options: CardQueueOptions) {}

  /** Replaces the set of open cards. */
  update(cards: readonly PlacedCard[]): void {
    const current = new Map(cards.map((placed) => [`${placed.session} ${placed.card.id}`, placed]));
    for (const [key, { ended }] of this.open) {
      if (current.has(key)) continue;
      this.open.delete(key);
      ended.abort();
    }
    for (const [key, placed] of current)
      if (!this.open.has(key))
        this.open.set(key, { ...placed, ended: new AbortController(), handled: false });
    this.sudo.update([...this.open.values()]);
    this.advance();
  }

  /** Takes the open cards from a session's transcript. */
  follow({ machine, session }: Omit<PlacedCard, "card">, transcript: Transcript): void {
    if (transcript.turn?.id !== this.turn) this.sudo.forget();
    this.turn = transcript.turn?.id;
    this.update(openCards(transcript).map((card) => placeCard(machine, session, card)));
  }

  close(): void {
    this.sudo.forget();
    this.update([]);
  }

  private nextGroup(): CardGroup<QueuedCard> | undefined {
    return groupCards(this.sudo.toAsk([...this.open.values()].filter(({ handled }) => !handled)))[0]?.[1];
  }

  private advance(): void {
    if (this.shown && this.isOutdated(this.shown.group)) this.shown.withdrawn.abort();
    if (!this.running) void this.run();
  }

  private isOutdated(group: CardGroup<QueuedCard>): boolean {
    // Asking afresh would throw away the half of a password that has been typed.
    if (!this.options.regroup || group[0].card.kind === "sudo")
      return group.every(({ ended }) => ended.signal.aborted);
    const next = this.nextGroup();
    return next?.length !== group.length || next.some((card) => !group.includes(card));
  }

  private async run(): Promise<void> {
    this.running = true;
    while (this.nextGroup()) {
      await this.options.gather?.();
      const group = this.nextGroup();
      if (group) await this.ask(group);
    }
    this.running = false;
  }

  private async ask(group: CardGroup<QueuedCard>): Promise<void> {
    const withdrawn = new AbortController();
    this.shown = { group, withdrawn };
    try {
      const decision = await untilAborted(this.options.ask(group, withdrawn.signal), withdrawn.signal);
      this.carryOut(group, decision);
    } catch (error) {
      const again = withdrawn.signal.aborted || this.options.onFailure(error, group[0]);
      for (const card of group) card.handled = !again;
    }
    this.shown = undefined;
  }

  private carryOut(group: CardGroup<QueuedCard>, decision: CardDecision | undefined): void {
    const chosen = group.filter((card) => decision?.only?.includes(card) ?? true);
    const password = decision?.answer.password;
    if (password !== undefined) {
      this.sudo.give(chosen, password, { forLater: chosen.length === group.length });
      return;
    }
    for (const card of chosen) {
      card.handled = true;
      // Answers go in the background, so that one slow machine doesn't hold up the others' cards.
      if (decision) void this.send(card, decision.answer);
    }
  }

  /** False: the machine did not take the answer. */
  private async send(card: QueuedCard, answer: Answer): Promise<boolean> {
    const { options } = this;
    const ended = card.ended.signal;
    try {
      const via = await connectionFor(options, card.session);
      if (!ended.aborted) await answerCard(via, card, answer, ended);
      return true;
    } catch (error) {
      // A conflict means that another client answered first, which the card's end will show.
      if (ended.aborted || isKind(error, "conflict")) return false;
      card.handled = !options.onFailure(error, card);
      this.advance();
      return false;
    }
  }
}
