import { dirname, join } from "node:path";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { trustedDirectories } from "../../config/trust.ts";
import { isClosed } from "../../policy/floor.ts";
import { callerRefusal, effectiveMode } from "../../policy/limits.ts";
import { isUnderAny } from "../../policy/paths.ts";
import type { AuditEntry } from "../../protocol/audit.ts";
import { LANES } from "../../protocol/files.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Decision, DirectoryListing } from "../../protocol/records.ts";
import { subjectOfCall } from "../../protocol/timeline.ts";
import { uploadSink } from "../attachments/attachments.ts";
import { AuditedCalls } from "../audit/calls.ts";
import { entriesBefore, masked } from "../audit/entries.ts";
import type { PasswordLock } from "../auth/password.ts";
import { acceptStream, NO_FILES, type Principal } from "../auth/principal.ts";
import { ownModels } from "../engines/models.ts";
import { admitWork } from "../gate/admission.ts";
import { locatePath } from "../gate/judge.ts";
import { PathGate } from "../gate/path-gate.ts";
import { whyUnconfined } from "../machine/machine.ts";
import type { Vitals } from "../machine/vitals.ts";
import type { CommandNote } from "../processes/commands.ts";
import type { Processes } from "../processes/processes.ts";
import { listCommands } from "../project/commands.ts";
import type { FileSearch } from "../project/file-search.ts";
import { entriesOf } from "../project/list-files.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

const PAGE_ENTRIES = 100;
/** A page of the audit log stops here even if little has matched, so that a rare match can't hold the daemon up. */
const SCANNED_ENTRIES = 5_000;
const SUBJECT_LENGTH = 1_000;
const MAX_DIRECTORIES = 300;

interface Dependencies extends SessionServices {
  access: SessionAccess;
  vitals: Vitals;
  password: PasswordLock;
  files: FileSearch;
  processes: Processes;
  linkStatus(): Result<"machine.status">;
}

/** The methods that tell of the machine, its files and its audit log, and that take uploads. */
export function machineMethods(
  deps: Dependencies,
): Methods<"machine" | "directories" | "files" | "commands" | "upload" | "audit"> {
  const { machine, access, store, vitals, password, files, processes, linkStatus } = deps;
  const calls = new AuditedCalls(machine);

  /** An approver may look at a machine that takes no remote work, if only to learn that. */
  function admit({ role, approver }: Principal): void {
    const refused = !approver && callerRefusal(role, machine.policy());
    if (refused) throw new FarhandError("denied", refused);
  }

  const maySee = ({ session, user_id }: AuditEntry, principal: Principal) =>
    access.mayKnowOf({ session, person: user_id }, principal);

  return {
    "machine.status": linkStatus,

    "machine.unlock": (params, { person }) => password.unlock(person.id, params.password).then(() => ({})),

    async "machine.describe"({ session }, principal) {
      await machine.probeSandbox();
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

    async "machine.inspect"(_params, principal) {
      await machine.probeSandbox();
      admit(principal);
      const { enabled, scope, roots, read_roots, max_mode, require_trust, terminal } =
        machine.config().remote;
      const limits = { enabled, scope, roots, read_roots, max_mode, require_trust, terminal };
      return { ...vitals.read(), limits, unconfined_because: whyUnconfined(machine) ?? null };
    },

    "directories.list": ({ path }, principal) => listDirectories(deps, path, principal),

    "files.search": ({ session, query }, principal) =>
      files.search(query, access.enter(session, principal).gate),

    "commands.list": ({ session }, principal) => listCommands(access.enter(session, principal).gate),

    "upload.put"({ session, upload, stream: offer }, principal) {
      const { ownFiles } = access.enter(session, principal);
      const { sink, held } = uploadSink(ownFiles, upload, store.reserve);
      const stream = acceptStream(principal, offer);
      stream.serve(stream.receive(LANES.files, sink, held));
      return {};
    },

    "audit.read"({ before = Number.POSITIVE_INFINITY, decision }, principal) {
      admit(principal);
      const entries: Decision[] = [];
      let scanned = 0;
      for (const entry of entriesBefore(machine.paths.audit, before)) {
        if (entries.length === PAGE_ENTRIES || ++scanned > SCANNED_ENTRIES)
          return { entries, next: entry.n + 1 };
        const isWanted = decision ? decision === entry.decision : entry.decision !== "end";
        if (isWanted && maySee(entry, principal)) entries.push(toDecision(masked(entry, machine.masker)));
      }
      return { entries };
    },

    async "audit.calls"(range, principal) {
      admit(principal);
      // This is read first, so that a command which ends meanwhile has its end in the log.
      const running = new Set(
        processes.all<CommandNote>("job", "exec").map(({ note }) => note.audited?.call),
      );
      const found = await calls.read(range, (entry) => maySee(entry, principal));
      return found.map((call) =>
        running.has(call.n) && !call.ended ? { ...call, outcome: "running" } : call,
      );
    },
  };
}

function toDecision(entry: AuditEntry): Decision {
  const { n, time, user, tool, decision, source, reason, answer, answered_by } = entry;
  const whole = subjectOfCall(entry);
  const subject = whole.length > SUBJECT_LENGTH ? `${whole.slice(0, SUBJECT_LENGTH).toWellFormed()}…` : whole;
  return { n, time, user, tool, subject, decision, source, reason, answer, answered_by };
}

/** Lists directories, each with the refusal that starting a chat there would meet. */
function listDirectories(
  { machine, audit }: Dependencies,
  given: string | undefined,
  principal: Principal,
): DirectoryListing {
  const { role, approver } = principal;
  const policy = machine.policy();
  const refused = callerRefusal(role, policy);
  if (refused) throw new FarhandError("denied", refused);
  const { roots } = policy.remote;
  const modes = {
    mode: effectiveMode(machine.config().mode, role, policy),
    max_mode: effectiveMode("auto", role, policy),
  };
  const judged = (path: string) => {
    try {
      admitWork(machine, principal, { directory: path });
      return { path };
    } catch (error) {
      return { path, refusal: messageOf(error) };
    }
  };

  if (given === undefined) {
    // Only an approver may learn of the trusted directories outside the roots.
    const trusted = trustedDirectories(machine.paths).filter((path) => approver || isUnderAny(path, roots));
    return { ...modes, entries: [...new Set([...roots, ...trusted])].map(judged) };
  }
  const place = locatePath("read", given, roots[0] ?? "/");
  const { path } = place;
  if (!isUnderAny(path, roots)) return { ...modes, here: judged(place.named), entries: [] };
  const listing = {
    ...modes,
    here: judged(path),
    parent: path !== "/" && isUnderAny(dirname(path), roots) ? dirname(path) : undefined,
  };
  const gate = new PathGate(machine, audit, principal, { mode: "plan", directory: path, ownFiles: NO_FILES });
  if (!gate.wouldRead(place.named))
    return { ...listing, entries: [], problem: "This machine's rules don't let you list this directory." };
  const inside = entriesOf(path)
    .filter((entry) => entry.isDirectory() && !entry.name.startsWith("."))
    .map(({ name }) => join(path, name))
    .filter((child) => !isClosed({ path: child, named: child }, policy));
  const problem =
    inside.length > MAX_DIRECTORIES
      ? `Only the first ${MAX_DIRECTORIES} are listed. Type a path to reach another.`
      : undefined;
  return { ...listing, problem, entries: inside.slice(0, MAX_DIRECTORIES).map(judged) };
}
