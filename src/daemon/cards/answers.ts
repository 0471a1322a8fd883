import { isDeepStrictEqual } from "node:util";
import { FarhandError } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import {
  type Answer,
  type ApprovalCard,
  type Card,
  type CardEnd,
  needsApprover,
} from "../../protocol/cards.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";

const OUTCOMES: Record<Card["kind"], Partial<Record<Answer["answer"], CardEnd["outcome"]>>> = {
  approval: { allow: "allowed", always: "allowed", deny: "denied" },
  question: { reply: "replied", dismiss: "dismissed" },
  plan: { accept: "accepted", reply: "replied", dismiss: "dismissed" },
  password: { allow: "allowed", dismiss: "dismissed" },
  sudo: { allow: "allowed", dismiss: "dismissed" },
  relayed: {},
};

/** What an approval card asks. */
export type ApprovalRequest = Omit<ApprovalCard, "id" | "timeout">;

/** A principal's rights over one session's cards. */
export interface CardRights {
  /** They may write in the session. */
  drives: boolean;
  /** They are an approver of the machine, in a workspace that knows of the session. */
  approver: boolean;
}

export function isForApprover(card: Card): boolean {
  return "for_approver" in card && card.for_approver === true;
}

/** An approver sees the cards that are for them, and nothing else of another person's chat. */
export function maySee(card: Card, { drives, approver }: CardRights): boolean {
  if (card.kind === "relayed") return false;
  return drives || (approver && isForApprover(card));
}

export function mayAnswer(card: Card, { drives, approver }: CardRights): boolean {
  if (isForApprover(card)) return approver;
  const onlyApprovers = card.kind === "sudo" || (card.kind === "approval" && needsApprover(card));
  return drives && (approver || !onlyApprovers);
}

/** How a card ends if this person gives this answer. Throws if they may not, or if it doesn't fit the card. */
export function endFor(
  card: Card,
  { answer, command, mode, password, ...rest }: Answer,
  by: Person,
  rights: CardRights,
): CardEnd {
  const outcome = OUTCOMES[card.kind][answer];
  const note = rest.note?.trim() || undefined;
  if (!outcome) throw unfit(`This ${card.kind} card takes ${Object.keys(OUTCOMES[card.kind]).join(", ")}.`);
  // Anyone may withdraw their own request.
  const withdraws = rights.drives && (outcome === "denied" || outcome === "dismissed");
  if (!mayAnswer(card, rights) && !withdraws) {
    throw new FarhandError(
      "denied",
      "This card is for an approver: the machine's owner, or a workspace admin if it is shared.",
    );
  }
  const end: CardEnd = { outcome, by, approver: rights.approver || undefined };

  if (card.kind === "sudo") {
    if (outcome === "allowed" && !/^[^\0\r\n]+$/.test(password ?? ""))
      throw unfit('A sudo card is allowed with a "password" of one line.');
    // A note is stored, and a password may have been put there by mistake.
    return end;
  }
  if (outcome === "replied" && !note) throw unfit("A reply needs some text.");
  if (outcome === "accepted" && card.kind === "plan") {
    const chosen = mode ?? card.modes.at(-1);
    if (chosen && card.modes.includes(chosen)) return { ...end, mode: chosen, note };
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

/** An earlier "always" on a card that showed the same caller asking for the same thing, with no fewer rights. */
export function standingAnswer(
  history: readonly LoggedEvent[],
  request: ApprovalRequest,
): CardEnd | undefined {
  const alike = new Set(
    history.flatMap((event) =>
      event.type === "card" &&
      event.kind === "approval" &&
      event.caller.id === request.caller.id &&
      asksTheSame(event, request) &&
      (event.runs?.approved === "none" || event.runs?.approved === request.runs?.approved)
        ? event.id
        : [],
    ),
  );
  return history
    .filter((event) => event.type === "card_end")
    .findLast((end) => end.always && alike.has(end.id) && settles(end, request));
}

function asksTheSame(card: ApprovalCard, request: ApprovalRequest): boolean {
  if (card.covers !== undefined && card.covers === request.covers) return true;
  return (
    (["command", "path", "access", "target"] as const).every((field) => card[field] === request[field]) &&
    (request.access === "write" ||
      (card.tool === request.tool && isDeepStrictEqual(card.input, request.input)))
  );
}

/** Whether the person who gave this answer had the authority that the request needs. */
export function settles({ approver }: CardEnd, request: ApprovalRequest): boolean {
  return approver === true || !needsApprover(request);
}
