import { formatBytes, type Mention, type Upload } from "../protocol/attachments.ts";
import type { ApprovalCard, Card, CardEnd } from "../protocol/cards.ts";
import type { Confinement } from "../protocol/effects.ts";
import type { EventOf, ToolStatus } from "../protocol/events.ts";
import type { Scope } from "../protocol/modes.ts";
import { revealText } from "./text.ts";

const RIGHTS: Record<Confinement, string> = {
  none: "with the account's full rights",
  roots: "in a sandbox that can write only under the roots",
  "read-only": "in the read-only sandbox",
};

export const CONFINEMENT_LABELS: Record<Confinement, string> = {
  none: "unconfined",
  roots: "sandboxed to the roots",
  "read-only": "sandboxed",
};

export const TOOL_ENDINGS: Record<Exclude<ToolStatus, "ok">, string> = {
  error: "Failed",
  denied: "Denied",
  cancelled: "Stopped",
  unknown: "Outcome unknown",
};

export const INTERRUPTED = "Interrupted: Farhand stopped on the machine during this turn.";

const OUTCOMES: Record<CardEnd["outcome"], string> = {
  allowed: "Allowed",
  denied: "Denied",
  expired: "Nobody answered in time",
  cancelled: "Closed with its turn",
  replied: "Answered",
  accepted: "Accepted",
  dismissed: "Dismissed",
};

/** What a person must know of an approval, beyond what it is for. A line each. */
export function describeStakes({ runs, for_approver, tried, covers }: ApprovalCard): string {
  const sentences = [
    tried && "Nothing has changed so far. If allowed, it runs again from the start.",
    for_approver &&
      "Only an approver can allow this. That is the machine's owner, or an admin if it has none.",
    runs &&
      (runs.approved === runs.otherwise
        ? `It will run ${RIGHTS[runs.approved]}.`
        : `Allowed by an approver, it runs ${RIGHTS[runs.approved]}; by anyone else, ${RIGHTS[runs.otherwise]}.`),
    covers && `"Always" covers: ${revealText(covers)}`,
  ];
  return sentences.filter(Boolean).join("\n");
}

export function describeRights(confinement: Confinement): string {
  return RIGHTS[confinement];
}

export function describeEnd(kind: Card["kind"], { outcome, by, note, always, command }: CardEnd): string {
  const sentBack = kind === "plan" && outcome === "replied";
  const what = always
    ? "Allowed for this session"
    : command
      ? "Edited"
      : sentBack
        ? "Sent back"
        : OUTCOMES[outcome];
  const detail = command ?? note;
  return `${what}${by ? ` by ${by.name}` : ""}${detail ? `: ${detail}` : ""}`;
}

export function describeSettings(event: Omit<EventOf<"settings">, "at">): string {
  const { by, mode, lowered, model, effort } = event;
  const changes = [
    mode && `${mode} mode`,
    model === null ? "the machine's own model" : model,
    effort === null ? "the provider's own effort" : effort && `${effort} effort`,
  ].filter(Boolean);
  const why = lowered ? ` It was lowered from ${lowered.from}: ${lowered.reason}` : "";
  return `${by.name} switched to ${changes.join(" and ")}.${why}`;
}

/** A card in a few words. */
export function subjectOfCard(card: Card): string {
  if (card.kind === "relayed") return `${card.machine.hostname}: ${subjectOfCard(card.card)}`;
  if (card.kind === "password") return `the password of ${card.machine.hostname}`;
  if (card.kind === "question") return card.question;
  return card.kind === "plan" ? card.plan : (card.command ?? `${card.tool} ${card.path ?? card.target}`);
}

export const COMPACTED = "The conversation so far was summarised, to free context.";

/** What came with a message, one line each. `problem`: the model did not get it. */
export function describeEnclosures({
  attachments = [],
  mentions = [],
}: {
  attachments?: (Upload & { problem?: string })[];
  mentions?: Mention[];
}) {
  return [
    ...mentions.map(({ path, problem }) => ({ label: `@${path}`, problem })),
    ...attachments.map(({ name, bytes, problem }) => ({ label: `${name} (${formatBytes(bytes)})`, problem })),
  ];
}

/** For a card in a transcript, which may be another machine's. */
export function describeFate(card: Card, end: CardEnd): string {
  return card.kind === "relayed"
    ? `${card.machine.hostname}: ${describeEnd(card.card.kind, end)}`
    : describeEnd(card.kind, end);
}

export function describeRetry({ message, delay_ms }: EventOf<"retry">): string {
  return `${message} Trying again in ${Math.ceil(delay_ms / 1000)} s.`;
}

export function describeScope(scope: Scope): string {
  return scope === "system"
    ? "the whole machine is in view; outside the roots, private files and changes need approval"
    : "only the roots and the read roots are in view";
}
