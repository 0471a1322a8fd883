import { FarhandError } from "../../base/errors.ts";
import { callerRefusal } from "../../policy/limits.ts";
import type { Decision } from "../../protocol/inspection.ts";
import type { Result } from "../../protocol/methods.ts";
import { type AuditEntry, entriesBefore } from "../audit/entries.ts";
import type { PasswordLock } from "../auth/password.ts";
import type { Principal } from "../auth/principal.ts";
import { ownModels } from "../engines/models.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { whyUnconfined } from "../machine/machine.ts";
import type { Vitals } from "../machine/vitals.ts";
import type { LocalSessionVisibility } from "../sessions/visibility.ts";
import type { SessionStore } from "../store/store.ts";
import type { MachineMethod, Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

const PAGE_ENTRIES = 100;
/** A page stops here even if little has matched, so that a rare match can't hold the daemon up. */
const SCANNED_ENTRIES = 5_000;
const SUBJECT_LENGTH = 1_000;

interface Dependencies {
  machine: ThisMachine;
  access: SessionAccess;
  store: SessionStore;
  visibility: LocalSessionVisibility;
  vitals: Vitals;
  password: PasswordLock;
}

/** The methods that tell of the machine as a whole. */
export function machineMethods(
  { machine, access, store, visibility, vitals, password }: Dependencies,
  linkStatus: () => Result<"machine.status">,
): Methods<(MachineMethod & `machine.${string}`) | "audit.read"> {
  /** An approver may look at a machine that takes no remote work, if only to learn that. */
  function admit({ role, approver }: Principal): void {
    const refused = !approver && callerRefusal(role, machine.policy());
    if (refused) throw new FarhandError("denied", refused);
  }

  /** An approver sees others' entries, except those of a session that is kept off the hub. */
  function maySee({ session, role, user_id }: AuditEntry, principal: Principal): boolean {
    if (principal.role === "local") return true;
    if (user_id === principal.person.id) return true;
    if (!principal.approver) return false;
    const row = store.find(session);
    if (!row) return role !== "local";
    return row.workspace === principal.workspace || visibility.audienceOf(row)?.approvers === true;
  }

  return {
    "machine.status": linkStatus,

    "machine.unlock": (params, { person }) => password.unlock(person.id, params.password).then(() => ({})),

    "machine.describe"({ session }, principal) {
      const { directory, mode } = access.enter(session, principal);
      const { role, approver } = principal;
      const { model = null, remote } = machine.config();
      return {
        directory,
        mode,
        model,
        models: ownModels(machine, approver),
        max_mode: role === "local" ? "auto" : remote.max_mode,
        approver,
        unconfined_because: whyUnconfined(machine) ?? null,
      };
    },

    "machine.inspect"(_params, principal) {
      admit(principal);
      const { enabled, scope, roots, read_roots, max_mode, require_trust, terminal } =
        machine.config().remote;
      const limits = { enabled, scope, roots, read_roots, max_mode, require_trust, terminal };
      return { ...vitals.read(), limits, unconfined_because: whyUnconfined(machine) ?? null };
    },

    "audit.read"({ before = Number.POSITIVE_INFINITY, decision }, principal) {
      admit(principal);
      const entries: Decision[] = [];
      let scanned = 0;
      for (const entry of entriesBefore(machine.paths.audit, before)) {
        if (entries.length === PAGE_ENTRIES || ++scanned > SCANNED_ENTRIES)
          return { entries, next: entry.n + 1 };
        if (maySee(entry, principal) && (!decision || decision === entry.decision))
          entries.push(toDecision(entry));
      }
      return { entries };
    },
  };
}

function toDecision(entry: AuditEntry): Decision {
  const { n, time, user, tool, decision, source, reason, answer, answered_by } = entry;
  const whole = entry.command ?? entry.path ?? entry.target ?? "";
  const subject = whole.length > SUBJECT_LENGTH ? `${whole.slice(0, SUBJECT_LENGTH).toWellFormed()}…` : whole;
  return { n, time, user, tool, subject, decision, source, reason, answer, answered_by };
}
