import { FarhandError, messageOf } from "../base/errors.ts";
import { keyVariables } from "../config/config.ts";
import type { Paths } from "../config/paths.ts";
import type { Log } from "../platform/log.ts";
import { commandEnvironment } from "../platform/processes/environment.ts";
import { Reaper } from "../platform/processes/reaper.ts";
import { tryLock } from "../platform/sqlite.ts";
import { Jobs } from "../tools/commands/job-table.ts";
import { AuditLog } from "./audit/log.ts";
import { RuleChanges } from "./audit/rule-changes.ts";
import { Shells } from "./exec/shells.ts";
import { whyUnconfined } from "./gate/policy.ts";
import { Vitals } from "./inspection/vitals.ts";
import { Leases } from "./leases.ts";
import { Link } from "./link/link.ts";
import { listenLocally } from "./local-socket.ts";
import { type ThisMachine, thisMachine } from "./machine.ts";
import { McpServers } from "./mcp/servers.ts";
import { machineApi } from "./methods.ts";
import { PasswordLock } from "./password.ts";
import { FileSearch } from "./project/file-search.ts";
import { ChangeWatch } from "./project/undo/watch.ts";
import { enforceRetention } from "./retention.ts";
import { ActiveSessions } from "./sessions/active-sessions.ts";
import { Listing } from "./sessions/listing.ts";
import { SessionStore } from "./sessions/store.ts";
import { Subscriptions } from "./sessions/subscriptions.ts";
import { Terminals } from "./terminals/terminals.ts";
import { turnRunner } from "./turn-runner.ts";

export interface Daemon {
  /** Resolves when the hub first has this machine online. */
  linked: Promise<void>;
  /** It has no window, run, job or shell. */
  isIdle(): boolean;
  /** Why commands are not confined. Absent: they are. */
  unconfined?: string;
  close(): Promise<void>;
}

/** Only one process at a time may write to a home's sessions. */
export function lockHome(paths: Paths): { release(): void } {
  const lock = tryLock(paths.lock);
  if (lock) return lock;
  throw new FarhandError(
    "conflict",
    `A daemon is already running on ${paths.socket}. Stop it first, or give this one its own FARHAND_HOME.`,
  );
}

export interface DaemonOptions {
  paths: Paths;
  log: Log;
  /** A program that ends the process trees whose leaders it is given. It runs if the daemon dies. */
  reapCommand: string[];
  /** Names further environment variables that no command may see. */
  secrets?: string[];
  /** It serves this machine's own windows, and links to the hub only for a session that one of them shares. */
  onDemand?: boolean;
}

export async function startDaemon({
  paths,
  log,
  reapCommand,
  secrets = [],
  onDemand,
}: DaemonOptions): Promise<Daemon> {
  const machine = await thisMachine(paths);
  // A mistake in the file is reported now rather than at the first call.
  machine.config();
  const lock = lockHome(paths);
  reportProtection(machine, log);

  const store = new SessionStore(paths.sessions);
  const reaper = new Reaper(reapCommand);
  const environment = (excludedRoots: readonly string[] = []) =>
    commandEnvironment({ secrets: [...secrets, ...keyVariables(machine.config())], excludedRoots });
  const [jobs, shells] = [
    new Jobs(environment, reaper, machine.sandbox),
    new Shells(environment, reaper, machine.masker),
  ];
  const terminals = new Terminals(paths, environment, reaper);
  const vitals = new Vitals(machine);
  const listing = new Listing(machine, !onDemand);
  const subscriptions = new Subscriptions(listing);
  const audit = new AuditLog(paths.audit, machine.masker);
  const services = {
    machine,
    store,
    subscriptions,
    jobs,
    shells,
    terminals,
    vitals,
    mcp: new McpServers(machine, environment, reaper),
    listing,
    files: new FileSearch(paths.recentFiles),
    changes: new ChangeWatch(machine, log),
    audit,
    ruleChanges: new RuleChanges(paths, audit),
    password: new PasswordLock(machine),
    leases: new Leases(() => sessions, log),
  };
  const runner = services.leases.guard(turnRunner(services), jobs);
  const sessions: ActiveSessions = new ActiveSessions(store, machine.masker, subscriptions, runner, log);
  const parts = { ...services, sessions };
  const api = machineApi(parts, () => link.status);

  const stopWatching = services.ruleChanges.watch((error) =>
    log.warn(`A change of the rules may be missing from the audit log: ${messageOf(error)}`),
  );
  const socket = await listenLocally(paths.socket, api);
  sessions.recoverAll();
  const link: Link = new Link(parts, api, log, onDemand);
  const closing = new AbortController();
  const retention = enforceRetention(parts, log, closing.signal);

  return {
    linked: link.linked,
    unconfined: whyUnconfined(machine),
    isIdle: () => socket.windows() + shells.count + terminals.count === 0 && !sessions.busy && !jobs.busy,
    async close() {
      closing.abort();
      // A window that came now would find the store closed. Refused, it waits for the next daemon.
      socket.refuseNew();
      // The link and the socket stay up until windows have been told how their turns ended.
      await Promise.all([
        retention,
        sessions.close().then(() => services.mcp.close()),
        shells.close(),
        terminals.close(),
      ]);
      // This closes the reaper, which the others need until they have ended.
      await jobs.close();
      stopWatching();
      link.close();
      listing.close();
      vitals.close();
      socket.close();
      store.close();
      lock.release();
    },
  };
}

function reportProtection(machine: ThisMachine, log: Log): void {
  const why = whyUnconfined(machine);
  const outcome =
    machine.config().sandbox === "require" ? "No command will run" : "Commands are not confined";
  if (why) log.warn(`${outcome}: ${why}.`);
  else log.info("The sandbox works.");
  const { loadError } = machine.rules();
  if (loadError) log.warn(`No work is taken until this is fixed: ${loadError}`);
}
