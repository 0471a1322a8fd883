import { FarhandError } from "../base/errors.ts";
import type { Person } from "../base/ids.ts";
import type { Role } from "../protocol/events.ts";
import type { Call } from "../protocol/frames.ts";
import { dispatch, type Handlers, type MACHINE_METHODS, type Result } from "../protocol/methods.ts";
import type { Peer } from "../protocol/peer.ts";
import type { Jobs } from "../tools/commands/job-table.ts";
import { storePiece } from "./attachments/uploads.ts";
import type { AuditLog } from "./audit/log.ts";
import type { RuleChanges } from "./audit/rule-changes.ts";
import { cardMethods } from "./card-methods.ts";
import { ownModels } from "./choose-model.ts";
import { execMethods } from "./exec/methods.ts";
import { shellMethods } from "./exec/shell-methods.ts";
import type { Shells } from "./exec/shells.ts";
import { whyUnconfined } from "./gate/policy.ts";
import { inspectionMethods } from "./inspection/methods.ts";
import type { Vitals } from "./inspection/vitals.ts";
import type { Leases } from "./leases.ts";
import type { ThisMachine } from "./machine.ts";
import type { McpServers } from "./mcp/servers.ts";
import type { PasswordLock } from "./password.ts";
import { listCommands } from "./project/commands.ts";
import type { FileSearch } from "./project/file-search.ts";
import type { ChangeWatch } from "./project/undo/watch.ts";
import type { ActiveSessions } from "./sessions/active-sessions.ts";
import type { Listing } from "./sessions/listing.ts";
import { enterPlace } from "./sessions/lookup.ts";
import { sessionMethods } from "./sessions/methods.ts";
import type { SessionStore } from "./sessions/store.ts";
import type { Subscriptions } from "./sessions/subscriptions.ts";
import { terminalMethods } from "./terminals/methods.ts";
import type { Terminals } from "./terminals/terminals.ts";
import { Throttle } from "./throttle.ts";

/** A local caller is a window on the daemon's socket. A remote one is whoever the hub says, in its workspace. */
export type Caller = {
  person: Person;
  approver: boolean;
  /** The machine that is calling on their behalf. */
  via?: string;
  grant?: string;
  /** As in the hub's `CallerIdentity`. */
  lease?: string;
  share?: string;
  /** The session that the call is about was shared with them on the hub. */
  guest?: boolean;
} & ({ role: "local"; window: Peer } | { role: Exclude<Role, "local">; workspace: string });

export type MachineMethods = Handlers<typeof MACHINE_METHODS, Caller>;

export interface DaemonParts {
  machine: ThisMachine;
  store: SessionStore;
  sessions: ActiveSessions;
  subscriptions: Subscriptions;
  jobs: Jobs;
  audit: AuditLog;
  ruleChanges: RuleChanges;
  shells: Shells;
  password: PasswordLock;
  listing: Listing;
  files: FileSearch;
  changes: ChangeWatch;
  terminals: Terminals;
  vitals: Vitals;
  mcp: McpServers;
  leases: Leases;
}

/** The machine API, the same for the Unix socket and the link. */
export type MachineApi = (call: Call, caller: Caller) => Promise<unknown>;

type LinkStatus = () => Result<"machine.status">;

export function machineApi(parts: DaemonParts, linkStatus: LinkStatus): MachineApi {
  const methods = machineMethods(parts, linkStatus);
  const throttle = new Throttle(parts.machine);
  return (call, caller) => {
    const answer = () => dispatch(methods, call, caller);
    // Whoever has flooded the machine must still be able to stop what they started.
    return call.method === "session.cancel" ? answer() : throttle.run(caller.person.id, answer);
  };
}

function machineMethods(parts: DaemonParts, linkStatus: LinkStatus): MachineMethods {
  const { machine, store } = parts;
  return {
    ...sessionMethods(parts),
    ...cardMethods(parts),
    ...execMethods(parts),
    ...shellMethods(parts),
    ...terminalMethods(parts),
    ...inspectionMethods(parts),

    "machine.unlock": ({ password }, { person }) =>
      parts.password.unlock(person.id, password).then(() => ({})),

    "machine.status": linkStatus,

    "audit.editing"({ editing }, caller) {
      if (caller.role !== "local")
        throw new FarhandError("denied", "The rules are changed only on the machine.");
      parts.ruleChanges.setEditor(editing ? caller.person.name : undefined, caller.window.closed);
      return {};
    },

    "machine.describe"({ session }, caller) {
      const { directory, mode } = enterPlace(parts, session, caller);
      const { model = null, remote } = machine.config();
      return {
        directory,
        mode,
        model,
        models: ownModels(machine, caller.approver),
        max_mode: caller.role === "local" ? "auto" : remote.max_mode,
        approver: caller.approver,
        unconfined_because: whyUnconfined(machine) ?? null,
      };
    },

    "files.search": ({ session, query }, caller) =>
      parts.files.search(query, enterPlace(parts, session, caller).gate),

    "commands.list": ({ session }, caller) => listCommands(enterPlace(parts, session, caller).gate),

    "upload.put"({ session, ...piece }, caller) {
      const { ownFiles } = enterPlace(parts, session, caller).gate.situation;
      if (!store.reserve.review()) throw store.reserve.fullError;
      return { received: storePiece(ownFiles, piece) };
    },
  };
}
