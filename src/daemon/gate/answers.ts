import { FarhandError } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import type { Authority } from "../../policy/types.ts";
import { type Answer, type Card, type CardEnd, needsApprover } from "../../protocol/cards.ts";
import { LIMITS } from "../../protocol/limits.ts";

const OUTCOMES: Record<Card["kind"], Partial<Record<Answer["answer"], CardEnd["outcome"]>>> = {
  approval: { allow: "allowed", always: "allowed", deny: "denied" },
  question: { reply: "replied", dismiss: "dismissed" },
  plan: { accept: "accepted", reply: "replied", dismiss: "dismissed" },
  password: { allow: "allowed", dismiss: "dismissed" },
  relayed: {},
};

export interface Answerer extends Authority {
  person: Person;
  /** It is their session, or they are the local user. */
  drives: boolean;
}

export function isForApprover(card: Card): boolean {
  return card.kind === "approval" && card.for_approver === true;
}

/** An approver sees the cards that are for them, and nothing else of another person's chat. */
export function maySee(card: Card, { drives, approver }: Answerer): boolean {
  if (card.kind === "relayed") return false;
  return drives || (approver && isForApprover(card));
}

export function mayAnswer(card: Card, { drives, approver }: Answerer): boolean {
  if (isForApprover(card)) return approver;
  return drives && (approver || card.kind !== "approval" || !needsApprover(card));
}

/** How a card ends if this person gives this answer. Throws if they may not, or if it doesn't fit the card. */
export function endFor(card: Card, { answer, command, mode, ...rest }: Answer, answerer: Answerer): CardEnd {
  const outcome = OUTCOMES[card.kind][answer];
  const note = rest.note?.trim() || undefined;
  if (!outcome) throw unfit(`This ${card.kind} card takes ${Object.keys(OUTCOMES[card.kind]).join(", ")}.`);
  // Anyone may withdraw their own request.
  if (!mayAnswer(card, answerer) && !(outcome === "denied" && answerer.drives)) {
    throw new FarhandError(
      "denied",
      "This card is for an approver: the machine's owner, or a workspace admin if it is shared.",
    );
  }
  const end: CardEnd = { outcome, by: answerer.person, approver: answerer.approver || undefined };

  if (outcome === "replied" && !note) throw unfit("A reply needs some text.");
  if (outcome === "accepted" && card.kind === "plan") {
    const chosen = mode ?? card.modes.at(-1);
    if (chosen && card.modes.includes(chosen)) return { ...end, mode: chosen };
    throw unfit(
      `This machine can carry a plan out in ${card.modes.join(" or ") || "no mode, because of its max_mode"}.`,
    );
  }
  if (outcome !== "allowed" || card.kind !== "approval") return { ...end, note };
  if (command === undefined || command === card.command)
    return { ...end, always: answer === "always" || undefined };
  if (card.command === undefined || answer === "always")
    throw unfit("Only a command can be edited, and only to run once.");
  if (command.trim() === "" || command.length > LIMITS.commandBytes)
    throw unfit("The edited command is empty or over 120 kB.");
  return { ...end, command };
}

function unfit(message: string): FarhandError {
  return new FarhandError("invalid", message);
}
