import { isKind, messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { mergeCards, type Placed, place } from "../../client/cards.ts";
import type { Connection } from "../../client/connection.ts";
import { deliver } from "../../client/deliver.ts";
import { type Answer, needsApprover } from "../../protocol/cards.ts";
import { openCards, type Transcript } from "../../protocol/transcript.ts";
import type { Doorkeeper } from "../unattended.ts";
import { requestAnswer } from "./card-requests.ts";
import type { Editor } from "./editor.ts";
import type { Route } from "./reach.ts";
import { toolCallIdOf } from "./tool-calls.ts";

type Waiting = Placed & { toolCallId: string };
type Alike = [Waiting, ...Waiting[]];

interface Means {
  hub(): Promise<Connection>;
  doorkeeper: Doorkeeper;
  /** Whether the person is an approver of the session's own machine. */
  approver: boolean;
}

/**
 * Puts a session's open cards to the editor, and withdraws a request whose card ends anywhere else.
 * They go one at a time, because an editor holds one request for a call, and a fan-out raises many.
 */
export class CardDesk {
  private waiting: Waiting[] = [];
  /** Open cards that the editor has had its say on. Those that it left unanswered wait for another window. */
  private readonly put = new Set<string>();
  private showing?: { alike: Alike; over: AbortController };

  constructor(
    private readonly editor: Editor,
    private readonly route: Route,
    private readonly means: Means,
  ) {}

  follow(transcript: Transcript): void {
    this.waiting = openCards(transcript).map(({ seq, at: _at, ...card }) => {
      const call = transcript.items.findLast((item) => item.type === "tool" && item.id === card.call);
      return {
        ...place(this.route.machine, this.route.session, card),
        toolCallId: toolCallIdOf(call ?? { seq }),
      };
    });
    for (const id of this.put) if (!this.isOpen(id)) this.put.delete(id);
    if (this.showing?.alike.every(({ card }) => !this.isOpen(card.id))) this.withdraw();
    this.putNext();
  }

  close(): void {
    this.waiting = [];
    this.showing?.over.abort();
  }

  private isOpen(id: string): boolean {
    return this.waiting.some(({ card }) => card.id === id);
  }

  private withdraw(): void {
    this.showing?.over.abort();
    this.showing = undefined;
  }

  private putNext(): void {
    const [alike] = mergeCards(this.waiting.filter(({ card }) => !this.put.has(card.id)));
    if (this.showing || !alike) return;
    const showing = { alike, over: new AbortController() };
    this.showing = showing;
    for (const { card } of alike) this.put.add(card.id);
    void this.settle(alike, showing.over.signal).then(() => {
      if (this.showing !== showing) return;
      this.showing = undefined;
      this.putNext();
    });
  }

  private async settle(alike: Alike, signal: AbortSignal): Promise<void> {
    try {
      const answer = await this.answerFor(alike, signal);
      const still = alike.filter(({ card }) => this.isOpen(card.id));
      if (answer) await Promise.all(still.map((waiting) => this.send(waiting, answer, signal)));
    } catch (error) {
      // A conflict means that another window was first.
      if (signal.aborted || isKind(error, "conflict")) return;
      this.editor.remark(
        `${messageOf(error)} The card still waits: answer in the web app, or with "farhand approvals".`,
      );
    }
  }

  private answerFor(alike: Alike, signal: AbortSignal): Promise<Answer | undefined> {
    const [{ card, session, toolCallId }] = alike;
    if (card.kind === "password") return this.means.doorkeeper.answerFor(card.machine);
    const hostnames = alike.map(({ machine }) => machine.hostname).join(", ");
    const restricted = card.kind === "approval" && needsApprover(card) && session === this.route.session;
    const mayAllow = !restricted || this.means.approver;
    return requestAnswer(this.editor, { card, toolCallId, hostnames, mayAllow, signal });
  }

  private async send({ session, card }: Waiting, answer: Answer, signal: AbortSignal): Promise<void> {
    const via = session === this.route.session ? this.route.connection : await this.means.hub();
    // The person has answered, so a link that is down for the moment is waited for.
    await deliver(
      via,
      "card.answer",
      { session, id: randomId(), card: card.id, ...answer },
      { signal, sent: true },
    );
  }
}
