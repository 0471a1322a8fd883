import type {
  ElicitationSchema,
  PermissionOption,
  RequestPermissionRequest,
  SendRequestOptions,
  ToolCallContent,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { describeStakes, subjectOfCard } from "../../present/events.ts";
import { revealCommand, revealText } from "../../present/text.ts";
import type { Answer, ApprovalCard, PlanCard, QuestionCard } from "../../protocol/cards.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Editor } from "./editor.ts";
import { changesOf, prose, verbatim } from "./tool-calls.ts";

export interface CardRequest {
  card: ApprovalCard | QuestionCard | PlanCard;
  toolCallId: string;
  /** The machines that ask it. */
  hostnames: string;
  /** False: the card is for an approver, which this person is not. They may still withdraw the call. */
  mayAllow: boolean;
  /** Aborting withdraws the request from the editor. */
  signal: AbortSignal;
}

type Way = Omit<PermissionOption, "optionId"> & { id: string; answer: Answer };

const DISMISS: Way = { id: "dismiss", name: "Dismiss", kind: "reject_once", answer: { answer: "dismiss" } };

/** Puts a card to the person. Gives `undefined` if the editor closed it with no answer. */
export async function requestAnswer(editor: Editor, request: CardRequest): Promise<Answer | undefined> {
  const { card, toolCallId, signal } = request;
  if (card.kind === "question" && editor.capabilities.elicitation?.form) return elicit(editor, card, request);
  const ways = waysToAnswer(request);
  const asked: RequestPermissionRequest = {
    sessionId: editor.sessionId,
    toolCall: { toolCallId, status: "pending", ...describeCard(request) },
    options: ways.map(({ id, name, kind }) => ({ optionId: id, name, kind })),
  };
  const { outcome } = await editor.client.request("session/request_permission", asked, withdrawnBy(signal));
  if (outcome.outcome !== "selected") return undefined;
  const chosen = ways.find(({ id }) => id === outcome.optionId);
  if (chosen) return chosen.answer;
  throw new Error(`The editor chose "${outcome.optionId}", which was not offered.`);
}

/** The editor is told, and one that goes on showing the request is not waited for. */
function withdrawnBy(signal: AbortSignal): SendRequestOptions {
  return { cancellationSignal: signal, stopWaitingOnCancel: true };
}

function waysToAnswer({ card, mayAllow }: CardRequest): Way[] {
  const choice = (id: string, name: string, answer: Answer): Way => ({
    id,
    name,
    kind: "allow_once",
    answer,
  });
  if (card.kind === "question") {
    const replies = card.options.map(({ label, recommended }, index) =>
      choice(`reply-${index + 1}`, recommended ? `${label} (recommended)` : label, {
        answer: "reply",
        note: label,
      }),
    );
    return [...replies, DISMISS];
  }
  if (card.kind === "plan") {
    const accepts = card.modes.map((mode) =>
      choice(mode, `Carry out in ${mode} mode`, { answer: "accept", mode }),
    );
    return [...accepts, DISMISS];
  }
  const deny: Way = { id: "deny", name: "Deny", kind: "reject_once", answer: { answer: "deny" } };
  if (!mayAllow) return [deny];
  return [
    choice("allow", "Allow", { answer: "allow" }),
    { id: "always", name: "Allow for this session", kind: "allow_always", answer: { answer: "always" } },
    deny,
  ];
}

function describeCard({ card, hostnames }: CardRequest): Pick<ToolCallUpdate, "title" | "content"> {
  if (card.kind === "plan") return { title: `${hostnames} proposes a plan`, content: [prose(card.plan)] };
  if (card.kind === "question") {
    const options = card.options.flatMap(({ label, description }) =>
      description ? `- ${label}: ${description}` : [],
    );
    const other = "To answer in your own words, dismiss this and write a message.";
    return { title: `${hostnames} asks`, content: [prose([card.question, ...options, other].join("\n\n"))] };
  }
  return {
    title: titleOf(`${hostnames}: ${revealCommand(subjectOfCard(card))}`),
    content: [
      ...describeAction(card),
      prose(`On ${hostnames}. ${card.reason} ${describeStakes(card)}`.trim()),
    ],
  };
}

/** What a person approves is shown whole, with nothing in it hidden. */
function describeAction(card: ApprovalCard): ToolCallContent[] {
  const { command, diff, input } = card;
  if (command !== undefined) return [verbatim(revealCommand(command), "sh")];
  if (diff !== undefined) return changesOf(revealText(diff.replaceAll("\r\n", "\n")));
  return [verbatim(revealText(`${subjectOfCard(card)}\n${input ? JSON.stringify(input, null, 2) : ""}`))];
}

/** A form lets the person write an answer of their own, which a permission request can't. */
async function elicit(editor: Editor, card: QuestionCard, request: CardRequest): Promise<Answer | undefined> {
  const { toolCallId, hostnames, signal } = request;
  const oneOf = card.options.map(({ label, description }) => ({ const: label, title: label, description }));
  const suggested = card.options.find(({ recommended }) => recommended)?.label;
  const requestedSchema: ElicitationSchema = {
    type: "object",
    properties: {
      ...(oneOf.length > 0 && { option: { type: "string", title: "Choose one", oneOf, default: suggested } }),
      reply: {
        type: "string",
        title: oneOf.length > 0 ? "Or write your own" : "Your answer",
        maxLength: 10_000,
      },
    },
  };
  const message = `${hostnames} asks: ${card.question}`;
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
