import * as z from "zod";
import { Person } from "../base/ids.ts";
import { Target } from "./fleet.ts";
import { LIMITS } from "./limits.ts";
import { CONFINEMENTS, Mode } from "./policy.ts";

const Confinement = z.enum(CONFINEMENTS).catch("none");

/** `call` is the id of the tool call that waits. */
const place = { id: z.string(), call: z.string() };

export const ApprovalCard = z.object({
  ...place,
  kind: z.literal("approval"),
  tool: z.string(),
  reason: z.string(),
  /** Whose turn made the call. */
  caller: Person,
  /** Absent: whoever drives the session may answer. */
  for_approver: z.boolean().optional(),
  /** With `for_approver`: the caller is none, and so can't allow it themselves. */
  beyond_caller: z.boolean().optional(),
  /** An approver's turn asks for the account's full rights, which someone who only drives their chat can't give. */
  full_rights: z.boolean().optional(),
  /** Exactly one of `command`, `path` and `target` is present. */
  command: z.string().optional(),
  /** With a command: how it would run if an approver allows it, and if anyone else does. */
  runs: z.object({ approved: Confinement, otherwise: Confinement }).optional(),
  /** With a command that its sandbox stopped: what it tried, as in "connect to 127.0.0.1:5432". */
  tried: z.string().optional(),
  /** With a command: what "always" covers, with "…" for any further arguments. Absent: only this very line. */
  covers: z.string().optional(),
  /** With a command: it is given standard input, which the card can't show. "keys": that is its caller's terminal. Absent: it has none. */
  has_input: z.union([z.boolean(), z.literal("keys")]).optional(),
  /** Another machine, something on the web, or an MCP tool. `input` says what is asked of it. */
  target: z.string().optional(),
  path: z.string().optional(),
  access: z.enum(["read", "write"]).optional(),
  /** With a write: the change, or only the call's own input if the caller may not read the file. */
  diff: z.string().optional(),
  input: z.unknown().optional(),
  /** Seconds until the lack of an answer counts as a denial. */
  timeout: z.number(),
});
export type ApprovalCard = z.infer<typeof ApprovalCard>;

/** Whether only an approver's yes counts. */
export function needsApprover({
  for_approver,
  full_rights,
}: Pick<ApprovalCard, "for_approver" | "full_rights">): boolean {
  return for_approver === true || full_rights === true;
}

/** Whether the person whose turn raised a card has to wait for someone else's yes. */
export function isBeyondCaller(card: OwnCard): boolean {
  return (card.kind === "approval" ? card.beyond_caller : card.kind === "sudo" && card.for_approver) === true;
}

export const QuestionCard = z.object({
  ...place,
  kind: z.literal("question"),
  question: z.string(),
  /** The person may also write an answer of their own. */
  options: z.array(
    z.object({ label: z.string(), description: z.string().optional(), recommended: z.boolean().optional() }),
  ),
});
export type QuestionCard = z.infer<typeof QuestionCard>;

export const PlanCard = z.object({
  ...place,
  kind: z.literal("plan"),
  /** Markdown. */
  plan: z.string(),
  /** The modes that the machine would carry it out in. */
  modes: z.array(Mode),
});
export type PlanCard = z.infer<typeof PlanCard>;

/** A dispatch needs a machine's password. A client gives it to that machine itself, and then answers `allow`. */
export const PasswordCard = z.object({
  ...place,
  kind: z.literal("password"),
  machine: Target,
  timeout: z.number(),
});
export type PasswordCard = z.infer<typeof PasswordCard>;

/** A running command's sudo asks for a password. An approver answers `allow`, with the `password`. */
export const SudoCard = z.object({
  ...place,
  kind: z.literal("sudo"),
  command: z.string(),
  /** Whose turn started the command. */
  caller: Person,
  /** The caller is no approver, so the card goes to those who are. Absent: it stays in the caller's chat. */
  for_approver: z.boolean().optional(),
  /** As sudo worded it, which says whose password it wants. */
  prompt: z.string(),
  /** How many answers to this prompt sudo has refused. Absent: none. */
  wrong: z.number().optional(),
  /** It follows the password, as a request for a one-time code does. Absent: it asks for the password. */
  follow_up: z.boolean().optional(),
  timeout: z.number(),
});
export type SudoCard = z.infer<typeof SudoCard>;

/** sudo shows that a password was wrong only by asking again, some two seconds later. This long without that, it was right. */
export const SUDO_VERDICT_MS = 6_000;

/** Whether a wrong answer would be asked for again, and so be noticed. By default sudo gives up at the third. */
export function showsIfWrong({ wrong = 0, follow_up }: Pick<SudoCard, "wrong" | "follow_up">): boolean {
  return wrong < 2 && !follow_up;
}

const OwnCard = z.discriminatedUnion("kind", [ApprovalCard, QuestionCard, PlanCard, PasswordCard, SudoCard]);
export type OwnCard = z.infer<typeof OwnCard>;

/** Shows a card that another machine has raised. It is answered in the session `from`, and not here. */
export const RelayedCard = z.object({
  ...place,
  kind: z.literal("relayed"),
  machine: Target,
  from: z.string(),
  card: OwnCard,
});
export type RelayedCard = z.infer<typeof RelayedCard>;

export const Card = z.discriminatedUnion("kind", [...OwnCard.options, RelayedCard]);
export type Card = z.infer<typeof Card>;

export const Answer = z.object({
  /** An approval takes `allow`, `always` or `deny`; a question `reply` or `dismiss`; a plan those or `accept`. */
  answer: z.enum(["allow", "always", "deny", "reply", "accept", "dismiss"]),
  /** What the agent is told: the reply itself, or why it was denied. Absent: nothing. */
  note: z.string().max(10_000).optional(),
  /** With `allow`: the command to judge and run in place of the card's. */
  command: z.string().max(LIMITS.commandBytes).optional(),
  /** With `accept`: one of the card's modes. */
  mode: Mode.optional(),
  /** With `allow` on a sudo card. It is handed to sudo, and never stored. */
  password: z.string().max(1_000).optional(),
});
export type Answer = z.infer<typeof Answer>;

export const CardEnd = z.object({
  outcome: z
    .enum(["allowed", "denied", "expired", "cancelled", "replied", "accepted", "dismissed"])
    .catch("cancelled"),
  /** Absent: nobody answered. */
  by: Person.optional(),
  /** Absent: `by` is not one of the machine's approvers. */
  approver: z.boolean().optional(),
  /** The same call, or what its card `covers`, by the same caller needs no further card in this session. Absent: this once. */
  always: z.boolean().optional(),
  ...Answer.omit({ answer: true, password: true }).shape,
});
export type CardEnd = z.infer<typeof CardEnd>;
