import type {
  ElicitationSchema,
  PermissionOption,
  RequestPermissionRequest,
  SendRequestOptions,
  ToolCallContent,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import {
  type CardWithNote,
  cardChoices,
  cardHeading,
  DISMISS,
  describeRequest,
  describeStakes,
  noteChoice,
  plainLabel,
  subjectOfCard,
} from "../../present/cards.ts";
import { revealCommand, revealText } from "../../present/text.ts";
import type { Answer, ApprovalCard, QuestionCard } from "../../protocol/cards.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Editor } from "./editor.ts";
import { changesOf, prose, verbatim } from "./tool-calls.ts";

interface CardRequest {
  card: CardWithNote;
  toolCallId: string;
  /** The machines that raised the card. */
  names: string;
  approver: boolean;
  /** Aborting withdraws the request from the editor. */
  signal: AbortSignal;
}

const OPTION_KINDS: Record<Answer["answer"], PermissionOption["kind"]> = {
  allow: "allow_once",
  reply: "allow_once",
  accept: "allow_once",
  always: "allow_always",
  deny: "reject_once",
  dismiss: "reject_once",
};

/** Shows a card in the editor. Gives `undefined` if the editor closed it with no answer. */
export async function requestAnswer(editor: Editor, request: CardRequest): Promise<Answer | undefined> {
  const { card, toolCallId, approver, signal } = request;
  if (card.kind === "question" && editor.capabilities.elicitation?.form) return elicit(editor, card, request);
  // A permission request has no field to write in.
  const choices = cardChoices(card, approver).filter(({ input }) => !input);
  const asked: RequestPermissionRequest = {
    sessionId: editor.sessionId,
    toolCall: { toolCallId, status: "pending", ...describeCard(request) },
    options: choices.map((choice) => ({
      optionId: choice.id,
      name: plainLabel(choice),
      kind: OPTION_KINDS[choice.answer.answer],
    })),
  };
  const { outcome } = await editor.client.request("session/request_permission", asked, withdrawnBy(signal));
  if (outcome.outcome !== "selected") return undefined;
  const chosen = choices.find(({ id }) => id === outcome.optionId);
  if (chosen) return chosen.answer;
  throw new Error(`The editor chose "${outcome.optionId}", which was not offered.`);
}

/** Tells the editor when a request is withdrawn, and doesn't wait for an editor that goes on showing it. */
function withdrawnBy(signal: AbortSignal): SendRequestOptions {
  return { cancellationSignal: signal, stopWaitingOnCancel: true };
}

function describeCard({ card, names, approver }: CardRequest): Pick<ToolCallUpdate, "title" | "content"> {
  if (card.kind === "plan") return { title: `${names} proposes a plan`, content: [prose(card.plan)] };
  if (card.kind === "question") {
    const options = card.options.flatMap(({ label, description }) =>
      description ? `- ${label}: ${description}` : [],
    );
    const other = "To answer in your own words, dismiss this and write a message.";
    return { title: `${names} asks`, content: [prose([card.question, ...options, other].join("\n\n"))] };
  }
  return {
    title: titleOf(`${names}: ${revealCommand(subjectOfCard(card))}`),
    content: [
      ...describeAction(card),
      prose(`On ${names}. ${card.reason} ${describeStakes(card, approver)}`.trim()),
    ],
  };
}

/** What a person approves is shown whole, with nothing in it hidden. */
function describeAction(card: ApprovalCard): ToolCallContent[] {
  const { command, diff } = card;
  if (command !== undefined) return [verbatim(revealCommand(command), "sh")];
  if (diff !== undefined) return changesOf(revealText(diff.replaceAll("\r\n", "\n")));
  return [verbatim(describeRequest(card))];
}

/** A form lets the person write an answer of their own, which a permission request can't. */
async function elicit(editor: Editor, card: QuestionCard, request: CardRequest): Promise<Answer | undefined> {
  const { toolCallId, names, signal } = request;
  const oneOf = card.options.map(({ label, description }) => ({ const: label, title: label, description }));
  const suggested = card.options.find(({ recommended }) => recommended)?.label;
  const requestedSchema: ElicitationSchema = {
    type: "object",
    properties: {
      ...(oneOf.length > 0 && { option: { type: "string", title: "Choose one", oneOf, default: suggested } }),
      reply: { type: "string", title: noteChoice(card).label, maxLength: 10_000 },
    },
  };
  const message = cardHeading(card, names);
  const response = await editor.client.request(
    "elicitation/create",
    { mode: "form", sessionId: editor.sessionId, toolCallId, message, requestedSchema },
    withdrawnBy(signal),
  );
  const { option, reply }: Record<string, unknown> = Object(response.action === "accept" && response.content);
  const note = [reply, option].find(
    (given): given is string => typeof given === "string" && given.trim() !== "",
  );
  return note === undefined ? DISMISS.answer : { answer: "reply", note };
}
