import {
  type Answer,
  type ApprovalCard,
  type Card,
  type CardEnd,
  needsApprover,
  type OwnCard,
  type PlanCard,
  type QuestionCard,
  type SudoCard,
} from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";
import type { Confinement } from "../protocol/policy.ts";
import { nameOf } from "../protocol/records.ts";
import { revealText } from "./text.ts";

/** One way to answer a card. */
export interface CardChoice {
  /** Unique within the card. An editor sends it back over ACP. */
  id: string;
  label: string;
  description?: string;
  recommended?: boolean;
  /** The word that picks it at a line prompt, where its first letter will do. */
  key?: string;
  answer: Answer;
  /** Present: the person also writes something, which goes into this field of the answer. */
  input?: ChoiceInput;
}

interface ChoiceInput {
  field: "note" | "command";
  prompt: string;
  /** The label of the button that sends it. */
  submit: string;
  prefilled?: string;
}

export type CardWithNote = ApprovalCard | QuestionCard | PlanCard;

const ALLOW: CardChoice = { id: "allow", label: "Allow", key: "yes", answer: { answer: "allow" } };
const ALWAYS: CardChoice = {
  id: "always",
  label: "Always in this chat",
  key: "always",
  answer: { answer: "always" },
};
export const DENY: CardChoice = { id: "deny", label: "Deny", key: "no", answer: { answer: "deny" } };
export const DISMISS: CardChoice = {
  id: "dismiss",
  label: "Dismiss",
  key: "dismiss",
  answer: { answer: "dismiss" },
};
export const UNLOCK: CardChoice = { id: "unlock", label: "Unlock", answer: { answer: "allow" } };

/** The choices that a card offers, in every client. Someone who is no `approver` may still deny their own call. */
export function cardChoices(card: OwnCard, approver = true): CardChoice[] {
  switch (card.kind) {
    case "approval": {
      const allows = approver || !needsApprover(card) ? [ALLOW, ALWAYS, ...editChoice(card)] : [];
      return [...allows, DENY, noteChoice(card)];
    }
    case "question": {
      const options = card.options.map(
        (option, index): CardChoice => ({
          ...option,
          id: `reply-${index + 1}`,
          answer: { answer: "reply", note: option.label },
        }),
      );
      return [...options, noteChoice(card), DISMISS];
    }
    case "plan": {
      const accepts = card.modes.map(
        (mode): CardChoice => ({
          id: mode,
          label: `Carry out in ${mode} mode`,
          key: mode,
          answer: { answer: "accept", mode },
        }),
      );
      return [...accepts, noteChoice(card), DISMISS];
    }
    case "password":
      return [UNLOCK, DISMISS];
    case "sudo":
      // The password is typed into a masked field, which is no choice.
      return [DISMISS];
  }
}

function editChoice({ command }: ApprovalCard): CardChoice[] {
  if (command === undefined) return [];
  const prompt = "Run this instead";
  const input = { field: "command", prompt, submit: prompt, prefilled: revealText(command) } as const;
  return [{ id: "edit", label: "Edit the command", key: "edit", answer: ALLOW.answer, input }];
}

/** The choice in which the person answers in their own words. */
export function noteChoice(card: CardWithNote): CardChoice & { input: ChoiceInput } {
  const note = (answer: Answer["answer"], label: string, prompt: string, submit: string) =>
    ({ id: "note", label, answer: { answer }, input: { field: "note", prompt, submit } }) as const;
  if (card.kind === "approval") return note("deny", "Deny, and say why", "A note to deny with", DENY.label);
  if (card.kind === "plan") return note("reply", "Send back", "Notes to send it back with", "Send back");
  const label = card.options.length > 0 ? "Something else" : "Your answer";
  return note("reply", label, label, "Answer");
}

/** The answer that a choice gives, with what the person wrote for it. */
export function answerOf({ answer, input }: CardChoice, written?: string): Answer {
  return input ? { ...answer, [input.field]: written } : answer;
}

/** A choice's label where there is only plain text to mark a recommendation with. */
export function plainLabel({ label, recommended }: Pick<CardChoice, "label" | "recommended">): string {
  return recommended ? `${label} (recommended)` : label;
}

/** The choices on one line, such as "Allow? [y]es, [a]lways, [n]o, or a note to deny with: ". */
export function linePrompt(card: CardWithNote, choices: readonly CardChoice[]): string {
  const free = noteChoice(card).input.prompt;
  if (card.kind === "question")
    return card.options.length > 0 ? `A number, or ${free.toLowerCase()}: ` : `${free}: `;
  const keys = choices.flatMap(({ key, answer }) =>
    key ? `${answer.mode ? "carry out in " : ""}[${key[0]}]${key.slice(1)}` : [],
  );
  return `${card.kind === "plan" ? "Plan:" : "Allow?"} ${keys.join(", ")}, or ${free.toLowerCase()}: `;
}

/** The reply that typed text stands for. A number picks that option, unless it is itself an option's label. */
export function replyTo({ options }: QuestionCard, typed: string): string {
  const picked =
    /^\d$/.test(typed) && !options.some(({ label }) => label === typed) && options[Number(typed) - 1];
  return picked ? picked.label : typed;
}

/** Says where to answer a card that waits, for a client that can't ask. */
export function whereToAnswer(card: OwnCard): string {
  if (card.kind !== "sudo") return 'Answer in the web app, or with "farhand approvals".';
  return `Give the password in the web app, or with "farhand approvals allow ${card.id}". Never write it in a chat.`;
}

/** A card's first line, for the machines that raised it. */
export function cardHeading(card: OwnCard, names: string): string {
  if (card.kind === "password") return `${card.machine.hostname} needs its password.`;
  if (card.kind === "question") return `${names} asks: ${card.question}`;
  if (card.kind === "plan") return `${names} proposes a plan.`;
  if (card.kind === "sudo") return `On ${names}, for ${card.caller.name}. ${sudoReason(card)}`;
  return `On ${names}, for ${card.caller.name}. ${card.reason}`;
}

export function sudoReason({ wrong, follow_up }: SudoCard): string {
  if (wrong) return `sudo refused that ${follow_up ? "answer" : "password"}, and asks again.`;
  return follow_up ? "sudo asks for more than the password." : "sudo needs a password for this command.";
}

/** The label of the masked field: sudo's own prompt, if the machines that ask agree on it. */
export function sudoPrompt(group: readonly { card: OwnCard }[]): string {
  const [prompt, other] = new Set(group.map(({ card }) => card.kind === "sudo" && card.prompt));
  return prompt && other === undefined ? revealText(prompt).replace(/\s+/g, " ") : "Password for sudo:";
}

export const SUDO_STAKES =
  "Only an approver can give it. It goes to sudo alone, and is not stored or shown to the model.";

/** A card in a few words. */
export function subjectOfCard(card: Card): string {
  if (card.kind === "relayed") return `${card.machine.hostname}: ${subjectOfCard(card.card)}`;
  if (card.kind === "password") return `the password of ${card.machine.hostname}`;
  if (card.kind === "question") return card.question;
  if (card.kind === "sudo") return `sudo's password, for ${card.command}`;
  return card.kind === "plan" ? card.plan : (card.command ?? `${card.tool} ${card.path ?? card.target}`);
}

/** What an approval with no command or diff asks for, with nothing hidden. */
export function describeRequest(card: ApprovalCard): string {
  return revealText(subjectOfCard(card) + (card.input ? `\n${JSON.stringify(card.input, null, 2)}` : ""));
}

export const RIGHTS: Record<Confinement, string> = {
  none: "with the account's full rights",
  roots: "in a sandbox that can write only under the roots",
  "read-only": "in the read-only sandbox",
};

/** What a person must know before allowing an approval, one sentence to a line. */
export function describeStakes(card: ApprovalCard, approver: boolean): string {
  const { runs, tried, covers, has_input } = card;
  const sentences = [
    has_input === "keys" && "It can read what is typed at its caller's terminal while it runs.",
    has_input === true && "It is given standard input, which is not shown here and may decide what it does.",
    tried && "Nothing has changed so far. If allowed, it runs again from the start.",
    !approver &&
      needsApprover(card) &&
      "Only an approver can allow this. That is the machine's owner, or an admin if it has none.",
    runs &&
      (runs.approved === runs.otherwise
        ? `It will run ${RIGHTS[runs.approved]}.`
        : `Allowed by an approver, it runs ${RIGHTS[runs.approved]}; by anyone else, ${RIGHTS[runs.otherwise]}.`),
    covers && `"Always" covers: ${revealText(covers)}`,
  ];
  return sentences.filter(Boolean).join("\n");
}

const OUTCOMES: Record<CardEnd["outcome"], string> = {
  allowed: "Allowed",
  denied: "Denied",
  expired: "Nobody answered in time",
  cancelled: "Closed with its turn",
  replied: "Answered",
  accepted: "Accepted",
  dismissed: "Dismissed",
};

export function describeEnd(kind: Card["kind"], { outcome, by, note, always, command }: CardEnd): string {
  if (kind === "sudo" && outcome === "allowed") return `Password given to sudo${by ? ` by ${by.name}` : ""}`;
  const usual = kind === "plan" && outcome === "replied" ? "Sent back" : OUTCOMES[outcome];
  const what = always ? "Allowed for this session" : command ? "Edited" : usual;
  const detail = command ?? note;
  return `${what}${by ? ` by ${by.name}` : ""}${detail ? `: ${detail}` : ""}`;
}

/** How a card in a transcript ended. A relayed one names its machine. */
export function describeCardEnd(
  card: Card,
  end: CardEnd,
  name: (machine: Target) => string = nameOf,
): string {
  return card.kind === "relayed"
    ? `${name(card.machine)}: ${describeEnd(card.card.kind, end)}`
    : describeEnd(card.kind, end);
}
