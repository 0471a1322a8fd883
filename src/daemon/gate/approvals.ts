import { isDeepStrictEqual } from "node:util";
import type { Preview } from "../../agent/tool.ts";
import type { CheckedCall } from "../../agent/tool-calls.ts";
import type { Person } from "../../base/ids.ts";
import { decide } from "../../policy/decide/decide.ts";
import type { PathAccess } from "../../policy/paths.ts";
import { type ApprovalCard, type CardEnd, needsApprover } from "../../protocol/cards.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import type { Judgement } from "./judge.ts";

export type Request = Omit<ApprovalCard, "id" | "timeout">;

/** What a card would ask, short of the diff. */
export function requestFor(
  { id, tool, input }: CheckedCall,
  { call, decision, situation }: Judgement,
  caller: Person,
): Request {
  const [subject] = call.accesses;
  const { reason, forApprover, run } = decision;
  return {
    kind: "approval",
    call: id,
    tool: tool.name,
    reason,
    caller,
    for_approver: forApprover,
    full_rights:
      (situation.approver && (run?.confinement === "none" || subject?.kind === "mcp")) || undefined,
    ...(subject && "path" in subject && { path: subject.path, access: subject.kind }),
    ...(subject?.kind === "dispatch" && { target: subject.host, input }),
    ...(subject?.kind === "web" && { target: subject.target }),
    ...(subject?.kind === "mcp" && { target: subject.target, input }),
    ...(subject?.kind === "command" && {
      command: subject.command,
      tried: subject.attempt?.action,
      covers: run?.covers,
    }),
    ...(run && { runs: { approved: run.approved, otherwise: forApprover ? run.approved : run.confinement } }),
  };
}

/** A diff, and why an edit would fail, both tell what a file holds. */
export function mayReadTarget({ call, situation, policy }: Judgement): boolean {
  const accesses = call.accesses.flatMap((access): PathAccess[] =>
    "path" in access ? [{ ...access, kind: "read" }] : [],
  );
  return decide({ tool: "read_file", accesses }, situation, policy).decision === "allow";
}

export function withChange(
  request: Request,
  shown: Preview | undefined,
  input: unknown,
  reveal: boolean,
): Request {
  if (request.access !== "write") return request;
  return shown && reveal ? { ...request, diff: shown.diff } : { ...request, input };
}

/** An earlier "always" on a card that showed the same caller asking for the same thing, with no fewer rights. */
export function standingAnswer(history: readonly LoggedEvent[], request: Request): CardEnd | undefined {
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

function asksTheSame(card: ApprovalCard, request: Request): boolean {
  if (card.covers !== undefined && card.covers === request.covers) return true;
  return (
    (["command", "path", "access", "target"] as const).every((field) => card[field] === request[field]) &&
    (request.access === "write" ||
      (card.tool === request.tool && isDeepStrictEqual(card.input, request.input)))
  );
}

export function settles({ approver }: CardEnd, request: Request): boolean {
  return approver === true || !needsApprover(request);
}

export function describeRefusal({ outcome, by, note }: CardEnd, { tried }: Request, timeout: number): string {
  const result = tried ? "so it was not run again, and has changed nothing" : "so it did not run";
  if (outcome === "expired") return `Nobody approved this within ${timeout} s, ${result}.`;
  return `${by?.name ?? "The person"} denied this, ${result}.${note ? ` Their note: ${note}` : ""}`;
}
