import { FarhandError } from "../../base/errors.ts";
import { callerRefusal } from "../../policy/limits.ts";
import type { Decision } from "../../protocol/inspection.ts";
import { type AuditEntry, entriesBefore } from "../audit/entries.ts";
import { whyUnconfined } from "../gate/policy.ts";
import type { Caller, DaemonParts, MachineMethods } from "../methods.ts";
import { listDirectories } from "./directories.ts";

const PAGE_ENTRIES = 100;
/** A page stops here even if little has matched, so that a rare match can't hold the daemon up. */
const SCANNED_ENTRIES = 5_000;
const SUBJECT_LENGTH = 1_000;

export function inspectionMethods(
  parts: DaemonParts,
): Pick<MachineMethods, "machine.inspect" | "directories.list" | "audit.read"> {
  const { machine, vitals, store, listing } = parts;

  /** An approver may look at a machine that takes no remote work, if only to learn that. */
  function admit({ role, approver }: Caller): void {
    const refused = !approver && callerRefusal(role, machine.policy());
    if (refused) throw new FarhandError("denied", refused);
  }

  /** What was done in a session that stays off the hub stays off it here too. */
  function maySee({ session, role, user_id }: AuditEntry, caller: Caller): boolean {
    if (caller.role === "local") return true;
    if (user_id === caller.person.id) return true;
    if (!caller.approver) return false;
    const row = store.find(session);
    if (!row) return role !== "local";
    return row.workspace === caller.workspace || listing.audienceOf(row)?.approvers === true;
  }

  return {
    "machine.inspect"(_params, caller) {
      admit(caller);
      const { enabled, scope, roots, read_roots, max_mode, require_trust, terminal } =
        machine.config().remote;
      const limits = { enabled, scope, roots, read_roots, max_mode, require_trust, terminal };
      return { ...vitals.read(), limits, unconfined_because: whyUnconfined(machine) ?? null };
    },

    "directories.list": ({ path }, caller) => listDirectories(parts, path, caller),

    "audit.read"({ before = Number.POSITIVE_INFINITY, decision }, caller) {
      admit(caller);
      const entries: Decision[] = [];
      let scanned = 0;
      for (const entry of entriesBefore(machine.paths.audit, before)) {
        if (entries.length === PAGE_ENTRIES || ++scanned > SCANNED_ENTRIES)
          return { entries, next: entry.n + 1 };
        if (maySee(entry, caller) && (!decision || decision === entry.decision)) entries.push(shown(entry));
      }
      return { entries };
    },
  };
}

function shown({
  n,
  time,
  user,
  tool,
  decision,
  source,
  reason,
  answer,
  answered_by,
  ...rest
}: AuditEntry): Decision {
  const whole = rest.command ?? rest.path ?? rest.target ?? "";
  const subject = whole.length > SUBJECT_LENGTH ? `${whole.slice(0, SUBJECT_LENGTH).toWellFormed()}…` : whole;
  return { n, time, user, tool, subject, decision, source, reason, answer, answered_by };
}
