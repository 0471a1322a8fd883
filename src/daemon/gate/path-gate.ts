import { FarhandError, isKind } from "../../base/errors.ts";
import { decide } from "../../policy/decide/decide.ts";
import type { PathAccess } from "../../policy/paths.ts";
import type { Policy, Situation, Verdict } from "../../policy/types.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import { type Place, type Principal, situationOf } from "../auth/principal.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { locatePath } from "./judge.ts";

/** The gate for what Farhand itself does with files on a person's word: mentions, file lists, commands and undo. */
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
      return this.passes(this.judge(locatePath("read", path, this.situation.directory), true));
    } catch (error) {
      if (isKind(error, "invalid")) return undefined;
      throw error;
    }
  }

  /** Audits a path that the person named, or throws `denied`. Naming it counts as any approval that they could give. */
  pass(purpose: string, access: PathAccess): void {
    const verdict = this.judge(access, true);
    const { source, reason } = verdict;
    const { person } = this.principal;
    const passed = this.passes(verdict);
    this.audit.append({
      ...askedBy(this.principal, this.session),
      tool: purpose,
      path: access.path,
      decision: passed ? "allow" : "deny",
      source,
      reason,
      ...(passed && verdict.decision === "ask" && { answer: "typed", answered_by: person.name }),
    });
    if (!passed) throw new FarhandError("denied", reason);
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
