import { formatCard } from "../present/node/card.ts";
import { plainText, revealText } from "../present/text.ts";
import { type Answer, type ApprovalCard, needsApprover, type OwnCard } from "../protocol/cards.ts";
import type { Body } from "./dialogs.ts";
import { bold, markdown, wrap } from "./lines.ts";
import type { Entry } from "./menu.ts";

/** One way to answer a card. With `writes`, the person's words go into that field of the answer. */
export interface Way extends Entry {
  answer: Answer;
  writes?: { field: "note" | "command"; prompt: string; prefilled?: string };
}

export function cardBody(card: OwnCard, hostnames: string): Body {
  return (width) => {
    const heading = (text: string) => wrap(plainText(text), width).map(bold);
    if (card.kind === "plan")
      return [...heading(`${hostnames} proposes a plan.`), "", ...markdown(card.plan, width)];
    if (card.kind === "question") return heading(`${hostnames} asks: ${card.question}`);
    return wrap(formatCard(card, hostnames, process.stdout), width);
  };
}

export function waysToAnswer(card: OwnCard, approver: boolean): Way[] {
  const dismiss: Way = { label: "Dismiss", answer: { answer: "dismiss" } };
  const reply = (label: string, prompt: string): Way => ({
    label,
    answer: { answer: "reply" },
    writes: { field: "note", prompt },
  });
  switch (card.kind) {
    case "approval":
      return [
        ...(approver || !needsApprover(card) ? waysToAllow(card) : []),
        { label: "Deny", answer: { answer: "deny" } },
        {
          label: "Deny, and say why",
          answer: { answer: "deny" },
          writes: { field: "note", prompt: "What should the agent know?" },
        },
      ];
    case "question":
      return [
        ...card.options.map(
          ({ label, description, recommended }): Way => ({
            label: recommended ? `${label} (recommended)` : label,
            description,
            answer: { answer: "reply", note: label },
          }),
        ),
        reply(card.options.length > 0 ? "Something else" : "Answer", "Your answer:"),
        dismiss,
      ];
    case "plan":
      return [
        ...card.modes.map(
          (mode): Way => ({ label: `Carry it out in ${mode} mode`, answer: { answer: "accept", mode } }),
        ),
        reply("Send it back", "What should change?"),
        dismiss,
      ];
    case "password":
      return [{ label: "Type the password", answer: { answer: "allow" } }, dismiss];
  }
}

function waysToAllow({ command }: ApprovalCard): Way[] {
  const ways: Way[] = [
    { label: "Allow", answer: { answer: "allow" } },
    { label: "Always allow this in this chat", answer: { answer: "always" } },
  ];
  if (command === undefined) return ways;
  const writes = { field: "command", prompt: "Run this instead:", prefilled: revealText(command) } as const;
  return [...ways, { label: "Edit the command", answer: { answer: "allow" }, writes }];
}
