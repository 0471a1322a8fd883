import { isDeepStrictEqual } from "node:util";
import type { Preview } from "../../agent/tool.ts";
import type { CheckedCall } from "../../agent/tool-calls.ts";
import { decide } from "../../policy/decide.ts";
import type { PathAccess } from "../../policy/types.ts";
import type { ApprovalCard, CardEnd } from "../../protocol/cards.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import type { Person } from "../../protocol/ids.ts";
import type { Judgement } from "./judge.ts";

export type Request = Omit<ApprovalCard, "id" | "timeout">;

/** What a card would ask, short of the diff. */
export function requestFor(
  { id, tool, input }: CheckedCall,
  { call, decision }: Judgement,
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
    ...(subject && "path" in subject && { path: subject.path, access: subject.kind }),
    ...(subject?.kind === "dispatch" && { target: subject.host, input }),
    ...(subject?.kind === "web" && { target: subject.target }),
    ...(subject?.kind === "mcp" && { target: subject.target, input }),
    ...(subject?.kind === "command" && { command: subject.command }),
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
      (["command", "path", "access", "target"] as const).every((field) => event[field] === request[field]) &&
      (request.access === "write" ||
        (event.tool === request.tool && isDeepStrictEqual(event.input, request.input))) &&
      (event.runs?.approved === "none" || event.runs?.approved === request.runs?.approved)
        ? event.id
        : [],
    ),
  );
  return history
    .filter((event) => event.type === "card_end")
    .findLast((end) => end.always && alike.has(end.id) && settles(end, request));
}

export function settles({ approver }: CardEnd, { for_approver }: Pick<Request, "for_approver">): boolean {
  return approver === true || !for_approver;
}

export function describeRefusal({ outcome, by, note }: CardEnd, timeout: number): string {
  if (outcome === "expired") return `Nobody approved this within ${timeout} s, so it did not run.`;
  return `${by?.name ?? "The person"} denied this, so it did not run.${note ? ` Their note: ${note}` : ""}`;
}
