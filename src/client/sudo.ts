import { pause } from "../base/async.ts";
import { type OwnCard, SUDO_VERDICT_MS, type SudoCard, showsIfWrong } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";

interface Placed {
  machine: Target;
  card: OwnCard;
}

type Asking<T> = T & { card: SudoCard };

/** A password that the person has typed. */
interface Typed<T> {
  password: string;
  /** The card that it is tried on first. */
  first: Asking<T>;
  /** The ids of the cards that it was typed for. */
  cards: Set<string>;
  /** It is also for machines that ask later, for the same command. */
  forLater: boolean;
  /** Present while the first machine may yet refuse it. Aborting ends the wait for that. */
  trial?: AbortController;
}

interface SudoOptions<T> {
  /** Answers one card, and shows any failure. False: the machine did not get it. */
  send(card: T, password: string): Promise<boolean>;
  /** What `toAsk` gives may have changed. */
  onChange(): void;
}

/**
 * Takes a sudo password, typed once, to the machines of a fan-out. One machine tries it before the others get it,
 * since a typing mistake that reached them all could lock an account that they share.
 */
export class SudoPasswords<T extends Placed> {
  private open: readonly T[] = [];
  private typed: Typed<T>[] = [];
  /** The ids of the cards whose answer is on its way, or has arrived. */
  private readonly answered = new Set<string>();
  /** Each machine and command that has had a password. Only the person gives it a second. */
  private readonly served = new Set<string>();

  constructor(private readonly options: SudoOptions<T>) {}

  /** Takes the open cards, and answers those whose password is known. */
  update(open: readonly T[]): void {
    this.open = open;
    const refused = this.typed.filter((typed) => typed.trial && this.isRefused(typed));
    for (const typed of refused) this.drop(typed);
    for (const placed of this.waiting(open)) {
      const typed = this.typedFor(placed);
      if (typed && !typed.trial) void this.send(placed, typed);
    }
    if (refused.length > 0) this.options.onChange();
  }

  /** The cards, of any kind, that are left for the person. */
  toAsk(open: readonly T[]): T[] {
    const left = this.waiting(open).filter((placed) => !this.typedFor(placed));
    // While a machine says that the password was wrong, the others wait for the one that the person gives it next.
    const waitsForAnother = (placed: Asking<T>) =>
      this.isNew(placed) && left.some((other) => other.card.wrong && isSameCommand(other, placed));
    return open.filter((placed) => !isSudo(placed) || (left.includes(placed) && !waitsForAnother(placed)));
  }

  give(cards: readonly T[], password: string, { forLater }: { forLater: boolean }): void {
    const asking = this.waiting(cards).filter(({ card }) =>
      this.open.some((open) => open.card.id === card.id),
    );
    const [first] = asking;
    if (!first) return;
    const typed: Typed<T> = { password, first, cards: new Set(asking.map(({ card }) => card.id)), forLater };
    if (showsIfWrong(first.card)) {
      this.typed.push(typed);
      void this.tryOut(typed);
    } else for (const placed of asking) void this.send(placed, typed);
    this.options.onChange();
  }

  /** Call it when the work that the passwords were typed for is over. */
  forget(): void {
    for (const typed of this.typed) this.drop(typed);
    this.served.clear();
  }

  private waiting(cards: readonly T[]): Asking<T>[] {
    return cards.filter(isSudo).filter(({ card }) => !this.answered.has(card.id));
  }

  private isNew(placed: Asking<T>): boolean {
    return !placed.card.wrong && !placed.card.follow_up && !this.served.has(servedKey(placed));
  }

  private typedFor(placed: Asking<T>): Typed<T> | undefined {
    return this.typed.find(
      ({ cards, forLater, first }) =>
        cards.has(placed.card.id) || (forLater && this.isNew(placed) && isSameCommand(first, placed)),
    );
  }

  private isRefused({ first }: Typed<T>): boolean {
    return this.waiting(this.open).some(
      (placed) => placed.card.wrong && servedKey(placed) === servedKey(first),
    );
  }

  private async tryOut(typed: Typed<T>): Promise<void> {
    typed.trial = new AbortController();
    const { signal } = typed.trial;
    await this.send(typed.first, typed);
    await pause(SUDO_VERDICT_MS, signal);
    if (signal.aborted) return;
    typed.trial = undefined;
    this.update(this.open);
  }

  private drop(typed: Typed<T>): void {
    typed.trial?.abort();
    this.typed = this.typed.filter((other) => other !== typed);
  }

  private async send(placed: Asking<T>, typed: Typed<T>): Promise<void> {
    const { id } = placed.card;
    this.answered.add(id);
    this.served.add(servedKey(placed));
    typed.cards.delete(id);
    const arrived = await this.options.send(placed, typed.password);
    if (arrived) return;
    this.answered.delete(id);
    if (typed.trial) this.drop(typed);
    this.options.onChange();
  }
}

function isSudo<T extends Placed>(placed: T): placed is Asking<T> {
  return placed.card.kind === "sudo";
}

function isSameCommand(one: Asking<Placed>, other: Asking<Placed>): boolean {
  return one.card.command === other.card.command && one.card.caller.id === other.card.caller.id;
}

function servedKey({ machine, card }: Asking<Placed>): string {
  return `${machine.id} ${card.command}`;
}
