import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { isKind, messageOf } from "../../base/errors.ts";
import { type Config, configReader } from "../../config/config.ts";
import {
  type Credentials,
  lostIdentity,
  machineIdentity,
  readCredentials,
  thisHostname,
} from "../../config/credentials.ts";
import { ownLayout } from "../../config/installation.ts";
import { machineMasker } from "../../config/mask-key.ts";
import { absolutePath, type Paths } from "../../config/paths.ts";
import {
  NO_RULES,
  type PermissionsPlace,
  parsePermissions,
  permissionsPlace,
  permissionsText,
} from "../../config/permissions.ts";
import { trustedDirectories } from "../../config/trust.ts";
import { realPath } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import { commandPath } from "../../platform/processes/environment.ts";
import { readLoginPath } from "../../platform/processes/login.ts";
import { probeSandbox } from "../../platform/sandbox/sandbox.ts";
import { peoplesHomes } from "../../platform/system.ts";
import { isUnderAny } from "../../policy/paths.ts";
import { RuleBook } from "../../policy/rule-book.ts";
import type { Policy } from "../../policy/types.ts";
import type { Masker } from "../../secrets/masker.ts";
import { DISK } from "./disk.ts";

/** A rule's directory can be a link that a deployment moves, so compiled rules are not kept for long. */
const RULES_FRESH_MS = 1_000;

/** The bundle's folder, what Node reads beside it, Node itself and, from the install line, the command and every build. */
const PROGRAM = [
  ".",
  "../node_modules",
  "../package.json",
  process.execPath,
  ownLayout()?.folder,
  ownLayout()?.command,
]
  .filter((path) => path !== undefined)
  .map((path) => realPath(resolve(import.meta.dirname, path)));

/** This machine's settings. The functions read the files as they are now, so an edit applies to the next call. */
export interface ThisMachine {
  id: string;
  paths: Paths;
  masker: Masker;
  /** When this daemon started, by `performance.now`. */
  started: number;
  config(): Config;
  credentials(): Credentials | undefined;
  /** The credentials to link with. Throws if they are a lost identity's, and takes up the id of a new enrolment. */
  linkCredentials(): Credentials | undefined;
  rules(): Pick<Policy, "rules" | "loadError">;
  policy(): Policy;
  /** Why no sandbox works. Until it has been probed, none does. Undefined: it works. */
  sandboxProblem(): string | undefined;
  /** Where commands are looked up. Until the machine has been probed, it lacks what a login adds. */
  commandPath(): string[];
  /** Probes the sandbox, once, unless config.yaml turns it off. */
  probeSandbox(): Promise<void>;
  /** Probes the sandbox and the login's PATH, each once. Await it before asking how a command would run. */
  probe(): Promise<void>;
  /** The name that the machine enrolled under, which is the one its callers know. */
  hostname(): string;
}

export async function thisMachine(paths: Paths, log?: Log): Promise<ThisMachine> {
  const credentials = oncePerPass(() => readCredentials(paths));
  let sandboxProblem: string | undefined = "the sandbox has not been probed yet";
  let sandboxProbe: Promise<string | undefined> | undefined;
  let path = commandPath();
  let searchPath = path.map(DISK.realPath);
  let loginProbe: Promise<void> | undefined;

  async function trySandbox(): Promise<void> {
    if (!sandboxProbe && !wantsSandbox(machine)) return;
    sandboxProbe ??= probeSandbox(join(import.meta.dirname, "supervise.js"), null);
    sandboxProblem = await sandboxProbe;
  }

  async function probeLogin(): Promise<void> {
    path = commandPath(await loginPath(machine.policy(), log));
    searchPath = path.map(DISK.realPath);
  }

  const machine: ThisMachine = {
    id: machineIdentity(paths).id,
    paths,
    masker: machineMasker(paths),
    config: oncePerPass(configReader(paths.config)),
    credentials,
    linkCredentials() {
      const lost = lostIdentity(paths, credentials());
      if (lost) throw lost;
      if (credentials()?.machine) machine.id = machineIdentity(paths).id;
      return credentials();
    },
    rules: rulesReader(() => permissionsPlace(paths, credentials())),
    policy: oncePerPass(() => gatherPolicy(machine, searchPath)),
    started: performance.now(),
    sandboxProblem: () => sandboxProblem,
    commandPath: () => path,
    probeSandbox: trySandbox,
    async probe() {
      loginProbe ??= probeLogin();
      await Promise.all([trySandbox(), loginProbe]);
    },
    hostname: () => thisHostname(paths, credentials()),
  };
  await trySandbox();
  return machine;
}

/** The start-up files run unconfined. So they run only once, and never where a sandboxed command writes them with no card. */
async function loginPath({ home, remote, sandbox }: Policy, log?: Log): Promise<string[] | undefined> {
  const writesFreely = remote.enabled && remote.maxMode === "auto" && sandbox !== "none";
  const exposed = writesFreely && isUnderAny(home, remote.roots);
  const folders = exposed ? undefined : await readLoginPath();
  const why = exposed ? "in auto mode an agent could have written its start-up files" : "it gave none";
  if (!folders) log?.warn(`Commands don't get the login shell's PATH, since ${why}.`);
  return folders;
}

function wantsSandbox({ config }: ThisMachine): boolean {
  try {
    return config().sandbox !== "off";
  } catch (error) {
    // The mistake is reported by whoever next reads the file.
    if (isKind(error, "config", "invalid")) return true;
    throw error;
  }
}

/** Why commands are not confined. Undefined: they are. */
export function whyUnconfined({ config, sandboxProblem }: ThisMachine): string | undefined {
  if (config().sandbox === "off") return 'config.yaml says "sandbox: off"';
  return sandboxProblem();
}

/** Gathers from the disk what the pure `decide()` needs. */
function gatherPolicy(machine: ThisMachine, searchPath: string[]): Policy {
  const { paths } = machine;
  const { remote } = machine.config();
  // A dotfile manager may keep these elsewhere and link to them.
  const keyFolders = [absolutePath("~/.ssh"), absolutePath("~/.gnupg")];
  const linkable = [paths.config, paths.permissions, paths.instructions, ...keyFolders];
  const { FARHAND_HOME, XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_DATA_HOME } = process.env;
  return {
    hostname: machine.hostname(),
    home: realPath(homedir()),
    homes: peoplesHomes(),
    searchPath,
    closedFolders: [...new Set([...paths.folders, ...linkable].flatMap((path) => [realPath(path), path]))],
    program: PROGRAM,
    variables: { FARHAND_HOME, XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_DATA_HOME },
    sandbox: sandboxState(machine),
    ...machine.rules(),
    remote: {
      enabled: remote.enabled,
      scope: remote.scope,
      roots: remote.roots.map(realPath),
      readRoots: remote.read_roots.map(realPath),
      maxMode: remote.max_mode,
      trusted: remote.require_trust ? trustedDirectories(paths) : undefined,
    },
    disk: DISK,
  };
}

function sandboxState(machine: ThisMachine): Policy["sandbox"] {
  if (whyUnconfined(machine) === undefined) return "working";
  const wanted = machine.config().sandbox;
  if (wanted === "require") return "missing";
  return wanted === "auto" && process.platform === "linux" ? "broken" : "none";
}

/** Gives a function that reads the rules as they are now, and parses them only when the file has changed. */
function rulesReader(place: () => PermissionsPlace): ThisMachine["rules"] {
  let parsed = { text: "", permissions: NO_RULES };
  let compiled: { rules: RuleBook; at: number } | undefined;
  return () => {
    try {
      const where = place();
      const text = permissionsText(where);
      if (text !== parsed.text) {
        parsed = { text, permissions: parsePermissions(where.path, text) };
        compiled = undefined;
      }
    } catch (error) {
      return { rules: new RuleBook(NO_RULES, homedir(), DISK), loadError: messageOf(error) };
    }
    if (!compiled || performance.now() - compiled.at > RULES_FRESH_MS) {
      compiled = { rules: new RuleBook(parsed.permissions, homedir(), DISK), at: performance.now() };
    }
    return { rules: compiled.rules };
  };
}

/** Reads once and forgets before the next I/O event, since one call can need the same file many times. */
function oncePerPass<T>(read: () => T): () => T {
  let kept: { value: T } | undefined;
  const forget = () => {
    kept = undefined;
  };
  return () => {
    if (kept) return kept.value;
    kept = { value: read() };
    // A tick that is queued from a microtask runs after the last of them.
    queueMicrotask(() => process.nextTick(forget));
    return kept.value;
  };
}
