import { isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { mergeCards, type Placed, place } from "../client/cards.ts";
import { deliver } from "../client/deliver.ts";
import { plainText } from "../present/text.ts";
import type { Answer } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";
import { openCards } from "../protocol/transcript.ts";
import { cardBody, waysToAnswer } from "./card-flows.ts";
import type { Chat } from "./chat.ts";
import type { Dialogs } from "./dialogs.ts";
import { accent, bold, wrap } from "./lines.ts";
import type { SessionLocator } from "./reach.ts";

type Alike = [Placed, ...Placed[]];

/** Puts a chat's open cards to the person, one at a time. A card that ends anywhere else closes here. */
export class CardDesk {
  private readonly answered = new Set<string>();
  private showing?: { ids: string; over: AbortController };

  constructor(
    private readonly dialogs: Dialogs,
    private readonly reach: SessionLocator,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  follow(chat: Chat): void {
    const { machine, session } = chat.opened;
    const open = openCards(chat.transcript).map(({ seq: _seq, at: _at, ...card }) =>
      place(machine, session, card),
    );
    const [alike] = mergeCards(open.filter(({ card }) => !this.answered.has(card.id)));
    const ids = alike?.map(({ card }) => card.id).join();
    if (ids === this.showing?.ids) return;
    // A machine that joins a merged card puts it afresh, so that no answer covers one that was not shown.
    this.showing?.over.abort();
    const showing = ids === undefined ? undefined : { ids, over: new AbortController() };
    this.showing = showing;
    if (!alike || !showing) return;
    const { signal } = showing.over;
    void this.put(chat, alike, signal)
      .catch((error) => signal.aborted || this.onFailure(error))
      .then(() => {
        if (this.showing !== showing) return;
        this.showing = undefined;
        this.follow(chat);
      });
  }

  /** The password goes from this window to its machine, and never into a chat. False: the person gave up. */
  async unlock({ id, hostname }: Target, signal: AbortSignal): Promise<boolean> {
    for (let heading = `${hostname} needs its password.`; ; ) {
      const password = await this.dialogs.secret(
        (width) => wrap(plainText(heading), width).map(bold),
        signal,
      );
      if (password === undefined) return false;
      try {
        await (await this.reach.hub()).call("machine.unlock", { machine: id, password });
        return true;
      } catch (error) {
        if (!isKind(error, "password_required")) throw error;
        heading = error.message;
      }
    }
  }

  /** Returning with no answer sent puts the card again. */
  private async put(chat: Chat, alike: Alike, signal: AbortSignal): Promise<void> {
    const [{ card, session }] = alike;
    const body = cardBody(card, alike.map(({ machine }) => machine.hostname).join(", "));
    const ways = waysToAnswer(card, session !== chat.opened.session || (chat.offer?.approver ?? true));
    const single = alike.length > 1 ? [{ label: "Answer for one machine only" }] : [];
    const way = await this.dialogs.answer(body, [...ways, ...single], signal);
    const chosen = ways.find((known) => known === way);
    if (!chosen) {
      const one = await this.dialogs.pick(
        "Which machine?",
        alike.map((placed) => ({ label: placed.machine.hostname, placed })),
      );
      return one && this.put(chat, [one.placed], signal);
    }

    const { answer, writes } = chosen;
    if (card.kind === "password" && answer.answer === "allow" && !(await this.unlock(card.machine, signal)))
      return;
    const words =
      writes &&
      (await this.dialogs.write(
        (width) => [...body(width), "", accent(writes.prompt)],
        signal,
        writes.prefilled,
      ));
    if (writes && !words) return;
    const whole = writes ? { ...answer, [writes.field]: words } : answer;
    await Promise.all(alike.map((placed) => this.send(chat, placed, whole)));
  }

  private async send({ opened }: Chat, { session, card }: Placed, answer: Answer): Promise<void> {
    const via = session === opened.session ? opened.connection : await this.reach.hub();
    await deliver(via, "card.answer", { session, id: randomId(), card: card.id, ...answer });
    this.answered.add(card.id);
  }
}
