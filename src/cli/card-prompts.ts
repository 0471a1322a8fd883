import type { Connection } from "../client/connection.ts";
import { deliver } from "../client/deliver.ts";
import { revealText } from "../client/describe.ts";
import { describeEnd, subjectOfCard } from "../client/describe-events.ts";
import type { TurnEvent } from "../client/turn-report.ts";
import type { Answer, ApprovalCard, Card, PlanCard, QuestionCard } from "../protocol/cards.ts";
import { isKind, messageOf } from "../protocol/errors.ts";
import { randomId } from "../protocol/ids.ts";
import { formatCard } from "./output/card.ts";
import { oneLine, remark } from "./output/terminal.ts";
import { readLine } from "./read-line.ts";

type Read = (prompt: string, prefilled?: string) => Promise<string | undefined>;

/** Puts a turn's cards to the person at the terminal, one at a time. */
export class CardPrompts {
  private readonly open = new Map<string, { kind: Card["kind"]; settled: AbortController }>();
  private queue = Promise.resolve();

  constructor(
    private readonly connection: Connection,
    private readonly hostname: string,
  ) {}

  follow(event: TurnEvent): void {
    if (event.type === "card_end") {
      const card = this.open.get(event.id);
      card?.settled.abort();
      if (card) remark(describeEnd(card.kind, event));
    }
    if (event.type !== "card") return;
    const settled = new AbortController();
    this.open.set(event.id, { kind: event.kind, settled });
    if (!process.stdin.isTTY || !process.stderr.isTTY) {
      const where = 'Answer in the web app, or with "farhand approvals".';
      remark(
        `The ${event.kind} ${event.id} waits: ${oneLine(subjectOfCard(event), 200)}\n${where}`,
        "yellow",
      );
      return;
    }
    this.queue = this.queue.then(() =>
      this.put(event, settled.signal).catch((error) => {
        if (!settled.signal.aborted) remark(messageOf(error), "yellow");
      }),
    );
  }

  close(): void {
    for (const { settled } of this.open.values()) settled.abort();
  }

  private async put(card: Card & { session: string }, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    process.stderr.write(`\n${formatCard(card, this.hostname, process.stderr)}\n`);
    const { session } = card;
    while (!signal.aborted) {
      const answer = await askPerson(card, (prompt, prefilled) => readLine(prompt, signal, prefilled));
      try {
        await deliver(this.connection, "card.answer", { session, id: randomId(), card: card.id, ...answer });
        return;
      } catch (error) {
        if (!isKind(error, "invalid", "offline")) throw error;
        remark(error.message, "yellow");
      }
    }
  }
}

function askPerson(card: Card, read: Read): Promise<Answer> {
  if (card.kind === "approval") return askApproval(card, read);
  return card.kind === "question" ? askQuestion(card, read) : askPlan(card, read);
}

async function askApproval({ command }: ApprovalCard, read: Read): Promise<Answer> {
  // A one-line editor can't hold more, or show what is hidden.
  const editable = command !== undefined && !command.includes("\n") && revealText(command) === command;
  const typed =
    (await read(`Allow? [y]es, [a]lways, ${editable ? "[e]dit, " : ""}[n]o, or a note to deny with: `)) ?? "";
  if (/^y(es)?$/i.test(typed)) return { answer: "allow" };
  if (/^a(lways)?$/i.test(typed)) return { answer: "always" };
  if (!editable || !/^e(dit)?$/i.test(typed))
    return { answer: "deny", note: /^no?$/i.test(typed) ? undefined : typed };
  const edited = await read("$ ", command);
  return edited ? { answer: "allow", command: edited } : { answer: "deny" };
}

async function askQuestion(card: QuestionCard, read: Read): Promise<Answer> {
  const typed = await read(card.options.length > 0 ? "A number, or something else: " : "Your answer: ");
  return typed === undefined ? { answer: "dismiss" } : { answer: "reply", note: replyTo(card, typed) };
}

async function askPlan({ modes }: PlanCard, read: Read): Promise<Answer> {
  const choices = modes.map((mode) => `carry out in [${mode[0]}]${mode.slice(1)}, `).join("");
  const typed = (await read(`Plan: ${choices}[d]ismiss, or notes to send it back with: `)) ?? "d";
  const mode = modes.find((known) => [known, known[0]].includes(typed.toLowerCase()));
  if (mode) return { answer: "accept", mode };
  return /^d(ismiss)?$/i.test(typed) ? { answer: "dismiss" } : { answer: "reply", note: typed };
}

/** A number picks that option, unless it is itself an option's label. */
export function replyTo({ options }: QuestionCard, typed: string): string {
  const picked =
    /^\d$/.test(typed) && !options.some(({ label }) => label === typed) && options[Number(typed) - 1];
  return picked ? picked.label : typed;
}
