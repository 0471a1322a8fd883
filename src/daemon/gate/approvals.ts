import type { Preview } from "../../agent/tool.ts";
import type { CheckedCall } from "../../agent/tool-calls.ts";
import type { Person } from "../../base/ids.ts";
import { decide } from "../../policy/decide/decide.ts";
import type { PathAccess } from "../../policy/paths.ts";
import type { CardEnd } from "../../protocol/cards.ts";
import type { ApprovalRequest } from "../cards/answers.ts";
import type { Judgement } from "./judge.ts";

/** What a card for this call would ask, without a write's diff. */
export function requestFor(
  { id, tool, input }: CheckedCall,
  { call, decision, situation }: Judgement,
  caller: Person,
): ApprovalRequest {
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

/** Whether the caller may read the files that a call touches. A diff, or why an edit would fail, tells what they hold. */
export function mayReadTarget({ call, situation, policy }: Judgement): boolean {
  const accesses = call.accesses.flatMap((access): PathAccess[] =>
    "path" in access ? [{ ...access, kind: "read" }] : [],
  );
  return decide({ tool: "read_file", accesses }, situation, policy).decision === "allow";
}

/** Adds to a write's card its diff if that may be revealed, and otherwise the call's own input. */
export function withChange(
  request: ApprovalRequest,
  shown: Preview | undefined,
  input: unknown,
  reveal: boolean,
): ApprovalRequest {
  if (request.access !== "write") return request;
  return shown && reveal ? { ...request, diff: shown.diff } : { ...request, input };
}

export function describeRefusal(
  { outcome, by, note }: CardEnd,
  { tried }: ApprovalRequest,
  timeout: number,
): string {
  const result = tried ? "so it was not run again, and has changed nothing" : "so it did not run";
  if (outcome === "expired") return `Nobody approved this within ${timeout} s, ${result}.`;
  return `${by?.name ?? "The person"} denied this, ${result}.${note ? ` Their note: ${note}` : ""}`;
}
