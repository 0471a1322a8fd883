import { FarhandError, isKind } from "../../base/errors.ts";
import { decide } from "../../policy/decide/decide.ts";
import type { PathAccess } from "../../policy/paths.ts";
import type { Policy, Situation, Verdict } from "../../policy/types.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import { type Place, type Principal, situationOf } from "../auth/principal.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { locatePath } from "./judge.ts";

interface PassOptions {
  /** The id of the copy that the path is part of. */
  copy?: string;
  /** Whether the audit log has this decision already. */
  isRecorded?(decision: "allow" | "deny"): boolean | undefined;
  /** Words the refusal of a caller who would need an approver. Absent: it is the bare reason. */
  explain?(reason: string): string;
}

/** The gate for what Farhand itself does with files on a person's word: mentions, file lists, commands, undo and copies. */
export class PathGate {
  readonly situation: Situation;
  /** The policy is read once, since a gate serves one request, which may judge many paths. */
  private policy?: Policy;

  constructor(
    readonly machine: ThisMachine,
    private readonly audit: AuditLog,
    private readonly principal: Principal,
    place: Place,
    private readonly session?: string,
  ) {
    this.situation = situationOf(principal, place);
  }

  /** Whether a file needs no approval. It is for one that the person has not named. */
  allows(access: PathAccess): boolean {
    return this.judge(access).decision === "allow";
  }

  /** Whether naming a path would be enough to read it. Undefined: it leads nowhere, as a loop of links does. */
  wouldRead(path: string): boolean | undefined {
    try {
      return this.wouldPass(locatePath("read", path, this.situation.directory));
    } catch (error) {
      if (isKind(error, "invalid")) return undefined;
      throw error;
    }
  }

  /** Whether `pass` would let this through. */
  wouldPass(access: PathAccess): boolean {
    return this.passes(this.judge(access, true));
  }

  /** Audits a path that the person named, or throws `denied`. Naming it counts as any approval that they could give. */
  pass(purpose: string, access: PathAccess, { copy, isRecorded, explain }: PassOptions = {}): void {
    const verdict = this.judge(access, true);
    const { source, reason } = verdict;
    const { person } = this.principal;
    const passed = this.passes(verdict);
    const decision = passed ? "allow" : "deny";
    if (!isRecorded?.(decision))
      this.audit.append({
        ...askedBy(this.principal, this.session),
        tool: purpose,
        path: access.path,
        copy,
        decision,
        source,
        reason,
        ...(passed && verdict.decision === "ask" && { answer: "typed", answered_by: person.name }),
      });
    if (!passed)
      throw new FarhandError("denied", verdict.decision === "ask" && explain ? explain(reason) : reason);
  }

  /** Has the next path judged by the rules as they then stand. */
  forgetPolicy(): void {
    this.policy = undefined;
  }

  private judge(access: PathAccess, typed = false): Verdict {
    const tool = access.kind === "read" ? "read_file" : "file_write";
    this.policy ??= this.machine.policy();
    return decide({ tool, accesses: [access], typed }, this.situation, this.policy);
  }

  private passes({ decision, forApprover }: Verdict): boolean {
    return decision === "allow" || (decision === "ask" && (this.situation.approver || !forApprover));
  }
}
