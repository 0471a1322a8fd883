import { revealText } from "../../present/text.ts";
import type { Answer, ApprovalCard, OwnCard, PlanCard, QuestionCard } from "../../protocol/cards.ts";
import { remark } from "../process/output.ts";

type Read = (prompt: string, prefilled?: string) => Promise<string | undefined>;

export async function askPerson(card: OwnCard, read: Read): Promise<Answer> {
  if (card.kind === "approval") return askApproval(card, read);
  if (card.kind === "question") return askQuestion(card, read);
  return card.kind === "plan" ? askPlan(card, read) : { answer: "dismiss" };
}

/** When several machines raise the same card, asks which of them the answer is for. */
export async function chooseAmong(hostnames: string[], read: Read): Promise<string[]> {
  for (;;) {
    const typed = (await read(`Enter to answer for all ${hostnames.length}, or name some: `)) ?? "";
    const names = typed
      .toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean);
    const unknown = names.find((name) => !hostnames.some((known) => known.toLowerCase() === name));
    if (!unknown)
      return hostnames.filter((known) => names.length === 0 || names.includes(known.toLowerCase()));
    remark(`${unknown} is not one of them.`, "yellow");
  }
}

async function askApproval({ command }: ApprovalCard, read: Read): Promise<Answer> {
  // The one-line editor can't hold a second line, or show hidden characters.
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

/** The reply that typed text stands for. A number picks that option, unless it is itself an option's label. */
export function replyTo({ options }: QuestionCard, typed: string): string {
  const picked =
    /^\d$/.test(typed) && !options.some(({ label }) => label === typed) && options[Number(typed) - 1];
  return picked ? picked.label : typed;
}
