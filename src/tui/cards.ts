import { type CardDecision, type CardGroup, CardQueue, namesOf } from "../client/cards.ts";
import { PasswordUnlocker } from "../client/passwords.ts";
import type { SessionLocator } from "../client/session.ts";
import {
  answerOf,
  type CardChoice,
  cardChoices,
  cardHeading,
  DISMISS,
  plainLabel,
  sudoPrompt,
} from "../present/cards.ts";
import { formatCard } from "../present/node/card.ts";
import { plainText } from "../present/text.ts";
import { type Answer, isBeyondCaller, type OwnCard } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";
import { nameOf } from "../protocol/records.ts";
import type { Chat } from "./chat.ts";
import type { Body, Dialogs, Entry } from "./dialogs.ts";
import { accent, bold, markdown, wrap } from "./lines.ts";

/** Draws cards and password prompts as dialogs. */
export class CardDialogs {
  private readonly unlocker: PasswordUnlocker;

  constructor(
    private readonly dialogs: Dialogs,
    private readonly locator: SessionLocator,
    private readonly onFailure: (error: unknown) => void,
  ) {
    // No preset: opening a chat must not send a password that is meant for another machine.
    this.unlocker = new PasswordUnlocker(() => locator.hub());
  }

  /** A queue for one chat's cards. A card whose answer fails is shown again. */
  queueFor(chat: Chat): CardQueue {
    return new CardQueue({
      own: chat.route,
      hub: () => this.locator.hub(),
      regroup: true,
      ask: (group, withdrawn) => this.ask(chat, group, withdrawn),
      onFailure: (error) => {
        this.onFailure(error);
        return true;
      },
    });
  }

  /** False: the person gave up. */
  unlock(machine: Target, signal?: AbortSignal): Promise<boolean> {
    return this.unlocker.unlock(machine, (refusal = `${nameOf(machine)} needs its password.`) =>
      this.dialogs.secret((width) => heading(refusal, width), signal),
    );
  }

  /** Going back from any later step shows the whole group again. */
  private async ask(chat: Chat, group: CardGroup, signal: AbortSignal): Promise<CardDecision> {
    for (let only = group; ; ) {
      const [{ card, session }] = only;
      const approver =
        (session === chat.route.session ? chat.offer?.approver : undefined) ?? !isBeyondCaller(card);
      const body = cardBody(card, namesOf(only), approver);
      if (card.kind === "sudo" && approver) return this.askSudo(group, signal);
      const choices = cardChoices(card, approver);
      const entries: (Entry & { choice?: CardChoice })[] = [
        ...choices.map((choice) => ({ label: plainLabel(choice), description: choice.description, choice })),
        ...(only.length > 1 ? [{ label: "Answer for one machine only" }] : []),
      ];
      const { choice } = await this.dialogs.answer(body, entries, signal);
      if (choice) {
        const answer = await this.complete(card, choice, body, signal);
        if (answer) return { answer, only };
        only = group;
      } else {
        const machines = group.map((placed) => ({ label: nameOf(placed.machine), placed }));
        const one = await this.dialogs.pick("Which machine?", machines, { signal });
        if (one) only = [one.placed];
      }
    }
  }

  /** Machines that have refused a password may each have their own, so they are asked about one at a time. */
  private async askSudo(group: CardGroup, signal: AbortSignal): Promise<CardDecision> {
    const [first] = group;
    const only = first.card.kind === "sudo" && first.card.wrong ? [first] : group;
    const body = cardBody(first.card, namesOf(only), true);
    const password = await this.dialogs.password(body, sudoPrompt(only), signal);
    return { only, answer: password ? { answer: "allow", password } : DISMISS.answer };
  }

  /** Asks for the password or the text that a choice needs. `undefined`: the person went back. */
  private async complete(
    card: OwnCard,
    choice: CardChoice,
    body: Body,
    signal: AbortSignal,
  ): Promise<Answer | undefined> {
    const { answer, input } = choice;
    if (card.kind === "password" && answer.answer === "allow")
      return (await this.unlock(card.machine, signal)) ? answer : undefined;
    if (!input) return answer;
    const prompt: Body = (width) => [...body(width), "", accent(`${input.prompt}:`)];
    const written = await this.dialogs.write(prompt, signal, input.prefilled);
    return written ? answerOf(choice, written) : undefined;
  }
}

function cardBody(card: OwnCard, names: string, approver: boolean): Body {
  return (width) => {
    if (card.kind === "approval" || card.kind === "sudo")
      return wrap(formatCard(card, names, process.stdout, approver), width);
    const plan = card.kind === "plan" ? ["", ...markdown(card.plan, width)] : [];
    return [...heading(cardHeading(card, names), width), ...plan];
  };
}

function heading(text: string, width: number): string[] {
  return wrap(plainText(text), width).map(bold);
}
