import { dirname } from "node:path";
import { FarhandError, messageOf } from "../base/errors.ts";
import { keyVariables } from "../config/config.ts";
import type { Paths } from "../config/paths.ts";
import type { Log } from "../platform/log.ts";
import { commandEnvironment } from "../platform/processes/environment.ts";
import { Reaper } from "../platform/processes/tree.ts";
import { type Lock, tryLock } from "../platform/sqlite.ts";
import { titleOf } from "../protocol/messages.ts";
import { machineApi } from "./api/api.ts";
import { copyMethods } from "./api/copy-methods.ts";
import { execMethods } from "./api/exec-methods.ts";
import { isListening, listenLocally, localMethods } from "./api/local-socket.ts";
import { machineMethods } from "./api/machine-methods.ts";
import { processMethods } from "./api/process-methods.ts";
import { SessionAccess } from "./api/session-access.ts";
import { sessionMethods } from "./api/session-methods.ts";
import { vitalsMethods } from "./api/vitals-methods.ts";
import { recordEnd } from "./audit/command-ends.ts";
import { AuditLog } from "./audit/log.ts";
import { RuleChanges } from "./audit/rule-changes.ts";
import { Leases } from "./auth/leases.ts";
import { PasswordLock } from "./auth/password.ts";
import { AgentEngine } from "./engines/agent.ts";
import { BuiltInEngine } from "./engines/built-in.ts";
import { CommandEngine } from "./engines/command.ts";
import { CommandTurns } from "./engines/command-turns.ts";
import { turnRunner } from "./engines/engine.ts";
import { McpServers } from "./engines/mcp/servers.ts";
import { Link } from "./link/link.ts";
import { prepareHome } from "./machine/home.ts";
import { type ThisMachine, thisMachine, whyUnconfined } from "./machine/machine.ts";
import { Vitals } from "./machine/vitals.ts";
import { Execs } from "./processes/execs.ts";
import { Forwards } from "./processes/forwards.ts";
import { ChatJobs } from "./processes/jobs.ts";
import { KeptOutput } from "./processes/kept-output.ts";
import { Processes } from "./processes/processes.ts";
import { Shells } from "./processes/shells.ts";
import { Terminals } from "./processes/terminals.ts";
import { FileSearch } from "./project/file-search.ts";
import { ChangeRecorder } from "./project/undo/recorder.ts";
import { ActiveSessions } from "./sessions/active-sessions.ts";
import { SessionDeleter } from "./sessions/deletion.ts";
import { Subscriptions } from "./sessions/subscriptions.ts";
import { LocalSessionVisibility } from "./sessions/visibility.ts";
import { SessionStore } from "./store/store.ts";
import { copySessions, restoreSessions } from "./upgrade/trial.ts";
import { Upgrades } from "./upgrade/upgrades.ts";

/** How often kept output is made to give way, if something else is filling the disk. */
const DISK_WATCH_MS = 30_000;

export interface Daemon {
  /** Resolves when the hub first has this machine online. */
  linked: Promise<void>;
  /** It has no client, run, job or shell. */
  isIdle(): boolean;
  /** A turn is running, which closing would cut short. Jobs and shells would go on under the next daemon. */
  isInTurn(): boolean;
  /** Has an on-demand daemon serve the hub as a lasting one does, or stop doing so. */
  standIn(serving: boolean): void;
  /** Why commands are not confined. Absent: they are. */
  unconfined?: string;
  close(): Promise<void>;
}

/** Only one process at a time may write to a home's sessions. */
export async function lockHome(paths: Paths): Promise<Lock> {
  const lock = tryLock(paths.lock);
  // A daemon whose lock file has been removed still answers on its socket.
  if (lock && !(await isListening(paths.socket))) return lock;
  lock?.release();
  throw new FarhandError(
    "conflict",
    `A daemon is already running on ${paths.socket}. Stop it first, or give this one its own FARHAND_HOME.`,
  );
}

export interface DaemonOptions {
  paths: Paths;
  log: Log;
  /** A program that ends the process trees whose leaders it is given. It runs if their parent dies. */
  reapCommand: string[];
  /** Names further environment variables that no command may see. */
  secrets?: string[];
  /** It serves this machine's own clients, and links to the hub only for a session that one of them shares. */
  onDemand?: boolean;
  /** An upgrader watches for its requests. */
  upgradable?: boolean;
}

export async function startDaemon(options: DaemonOptions): Promise<Daemon> {
  const { paths, log, reapCommand, secrets = [], onDemand } = options;
  const machine = await thisMachine(paths, log);
  // A mistake in config.yaml is reported now rather than at the first call.
  machine.config();
  const lock = await lockHome(paths);
  prepareHome(paths, log);
  reportProtection(machine, log);
  // A login shell can be slow. The first command waits for it, and is told of any failure.
  machine.probe().catch(() => undefined);

  restoreSessions(paths, log);
  const store = new SessionStore(paths.sessions);
  const audit = new AuditLog(paths.audit, machine.masker);
  const ruleChanges = new RuleChanges(paths, audit);
  const password = new PasswordLock(machine);
  const leases = new Leases(log);
  const vitals = new Vitals(machine);
  const files = new FileSearch(paths.recentFiles);

  const reaper = new Reaper(reapCommand);
  const environment = (excludedRoots: readonly string[] = []) =>
    commandEnvironment({
      secrets: [...secrets, ...keyVariables(machine.config())],
      path: machine.commandPath(),
      excludedRoots,
    });
  const processes = new Processes({
    folder: paths.keepers,
    reapCommand,
    leases,
    onProcess: (process) => void recordEnd(process, audit, log),
  });
  await processes.adopt();
  const keptOutput = new KeptOutput(paths.sessionFiles, dirname(paths.sessions));
  const host = { processes, environment, keptOutput, paths, masker: machine.masker };
  const [jobs, execs, shells] = [new ChatJobs(host), new Execs(host), new Shells(host)];
  const [terminals, forwards] = [new Terminals(host), new Forwards(processes)];
  await terminals.adopt();
  const mcp = new McpServers(machine, environment, reaper);
  const changes = new ChangeRecorder(machine, jobs, log);

  const visibility = new LocalSessionVisibility(machine, !onDemand);
  const subscriptions = new Subscriptions(visibility);
  const engines = {
    agent: new AgentEngine({ jobs, processes, mcp, changes }),
    command: new CommandEngine({ jobs, execs, shells, processes, changes }),
    builtIn: new BuiltInEngine(changes),
  };
  const commands = new CommandTurns({ ...host, jobs, execs });
  const runner = turnRunner(engines, { visibility, audit, leases, commands });
  const sessions = new ActiveSessions(store, machine.masker, subscriptions, leases, runner, log);

  const services = { machine, store, sessions, subscriptions, visibility, audit };
  const access = new SessionAccess(services);
  const deleter = new SessionDeleter({ ...services, processes, jobs, keptOutput, terminals, log });
  const methods = {
    ...vitalsMethods({ ...services, access, vitals, processes }),
    ...machineMethods({
      ...services,
      access,
      vitals,
      password,
      files,
      processes,
      linkStatus: () => link.status,
    }),
    ...copyMethods({ ...services, access, leases }),
    ...sessionMethods({ ...services, access, deleter, files }),
    ...execMethods({ ...services, access, execs, shells, processes }),
    ...processMethods({ ...services, access, shells, terminals, forwards, processes, password }),
  };
  const api = machineApi(methods, localMethods(services, access, ruleChanges), machine, password);

  const stopWatchingRules = ruleChanges.watch((error) =>
    log.warn(`A change of the rules may be missing from the audit log: ${messageOf(error)}`),
  );
  const socket = await listenLocally(paths.socket, api, log);
  sessions.recoverAll();
  commands.endTurnsBut(sessions.all());
  const upgrades = new Upgrades({ machine, audit, password, log, upgradable: options.upgradable });
  let servesHub = !onDemand;
  const newLink = (): Link => new Link({ ...services, leases, upgrades, log }, api, !servesHub);
  let link = newLink();
  const closing = new AbortController();
  const giveWay = () => void keptOutput.makeRoom();
  const diskWatch = setInterval(giveWay, DISK_WATCH_MS).unref();
  store.reserve.on("spent", giveWay);
  const retention = deleter.enforceRetention(closing.signal);

  return {
    linked: link.linked,
    unconfined: whyUnconfined(machine),
    isIdle: () => socket.clients() === 0 && !sessions.busy && !processes.busy,
    isInTurn: () => sessions.busy,
    standIn(serving) {
      if (serving === servesHub) return;
      servesHub = serving;
      link.close();
      visibility.serve(serving);
      link = newLink();
    },
    async close() {
      closing.abort();
      upgrades.close();
      // A client that came now would find the store closed. Refused, it waits for the next daemon.
      socket.refuseNew();
      clearInterval(diskWatch);
      reportSurvivors(processes, log);
      // The processes are let go first, so that ending the turns does not end them.
      const lettingGo = processes.close();
      // The link and the socket stay up until clients have been told how their turns ended.
      await Promise.all([retention, lettingGo, sessions.close().then(() => mcp.close())]);
      for (const part of [shells, terminals, forwards]) part.leave();
      for (const part of [execs, reaper]) part.close();
      stopWatchingRules();
      for (const part of [link, visibility, vitals, files, changes, socket, store]) part.close();
      copySessions(paths, log);
      lock.release();
    },
  };
}

function reportSurvivors(processes: Processes, log: Log): void {
  const running = processes.all().filter((process) => process.running);
  if (running.length === 0) return;
  log.warn(
    'These go on, and the next daemon takes them over. "farhand connect jobs MACHINE --stop ID" then ends one.',
  );
  for (const { id, note, state } of running) {
    const pid = state.pid ? `, pid ${state.pid}` : "";
    log.warn(`  ${id}: ${note.person.name}'s ${note.kind}${pid}: ${titleOf(note.title)}`);
  }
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
