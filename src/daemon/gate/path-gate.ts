import { FarhandError, isKind } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import { decide } from "../../policy/decide/decide.ts";
import type { PathAccess } from "../../policy/paths.ts";
import type { Policy, Situation, Verdict } from "../../policy/types.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import type { ThisMachine } from "../machine.ts";
import { locatePath } from "./policy.ts";

/** The gate for what Farhand itself does with files on a person's word: mentions, file lists, commands and undo. */
export class PathGate {
  /** A gate serves one request, which may judge many paths. */
  private policy?: Policy;

  constructor(
    readonly machine: ThisMachine,
    readonly situation: Situation,
    private readonly asker: { person: Person; session: string },
    private readonly audit: AuditLog,
  ) {}

  /** For a file that nobody has named, and so nobody has approved. */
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

  /** For what the person has named, which answers any card that they could have. Throws `denied`. Both go on record. */
  pass(purpose: string, access: PathAccess): void {
    const verdict = this.judge(access, true);
    const { source, reason } = verdict;
    const { person, session } = this.asker;
    const passed = this.passes(verdict);
    this.audit.append({
      ...askedBy(person, this.situation.role, session),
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
