import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { ownInstallation } from "../../config/installation.ts";
import { absolutePath, farhandPaths, type Paths } from "../../config/paths.ts";
import { errorCode } from "../../platform/files.ts";
import { AUTHORITY_VARIABLES } from "../../platform/network/authorities.ts";
import { PROXY_VARIABLES } from "../../platform/network/proxy.ts";
import { ownPath } from "../../platform/processes/environment.ts";
import { accountName } from "../../platform/system.ts";
import { ownCommand } from "../process/lifetime.ts";

/** The variables that say where Farhand's files are. Anyone can read a unit, so it gets none that holds a secret. */
export const PATH_VARIABLES = ["FARHAND_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"];

/** What a service manager is to run. */
export interface ServiceDefinition {
  /** What runs Farhand, and the whole of what the service runs. */
  program: string[];
  command: string[];
  /** True: it is a hub. Absent: a daemon. */
  hub?: boolean;
  environment: Record<string, string>;
  /** Proxies whose URL holds a password. They go in service.env. */
  secretProxies: Record<string, string>;
  paths: Paths;
  /** Absent: the account that installs it. */
  account?: string;
}

export interface LogOptions {
  lines: number;
  follow?: boolean;
}

/** The operating system's way to keep a program running. */
export interface ServiceManager {
  name: "systemd" | "launchd";
  file: string;
  isInstalled(): boolean;
  /** Whether the installed file names this program. */
  runs(program: string): boolean;
  render(definition: ServiceDefinition): string;
  /** What the installed file says of where the service's own files are. */
  placesIn(text: string): Pick<ServiceDefinition, "environment" | "account">;
  /** Throws, saying what to do, unless the manager can be reached. */
  check(): void;
  /** Starts the service from its file, afresh if it runs already, and at every boot or login. */
  start(definition: ServiceDefinition): void | Promise<void>;
  /** Stops it for good, and removes its file. */
  remove(): void | Promise<void>;
  /** `state` is in the manager's own words, and `pid` is null if the service has no process. */
  state(): { running: boolean; state: string; pid: number | null };
  /** Has it start at boot with nobody logged in, if this account may decide that. */
  linger(): void;
  /** What more it takes to keep the service up. */
  advice(): string | undefined;
  logCommand(options: LogOptions, paths: Paths): string[];
}

export function defineService({
  account,
  hub,
}: Pick<ServiceDefinition, "account" | "hub">): ServiceDefinition {
  const environment: Record<string, string> = { PATH: ownPath().join(delimiter) };
  const someoneElse = account !== undefined && account !== accountName();
  // This account's XDG folders are not another's.
  for (const name of someoneElse ? ["FARHAND_HOME"] : PATH_VARIABLES) {
    const value = process.env[name];
    if (value) environment[name] = absolutePath(value);
  }
  for (const name of AUTHORITY_VARIABLES) {
    const places = process.env[name]?.split(delimiter).filter(Boolean);
    if (places?.length) environment[name] = places.map((place) => absolutePath(place)).join(delimiter);
  }
  const secretProxies: Record<string, string> = {};
  for (const name of PROXY_VARIABLES.flatMap((name) => [name, name.toLowerCase()])) {
    const value = process.env[name]?.trim().replace(/\s+/g, " ");
    if (value) (value.includes("@") ? secretProxies : environment)[name] = value;
  }
  // The install line's command follows upgrades.
  const program = [ownInstallation()?.command ?? ownCommand()].flat();
  const command = [...program, ...(hub ? ["service", "run-hub"] : ["daemon"])];
  const unwritable = [...command, ...Object.values(environment)].find((text) => /\p{Cc}/u.test(text));
  if (unwritable) {
    const message = `${JSON.stringify(unwritable)} has a control character, which a service's file can't hold.`;
    throw new FarhandError("invalid", message);
  }
  const paths = servicePaths({ environment, account });
  return { program, command, hub, environment, secretProxies, account, paths };
}

/** Farhand's files as the service finds them. */
export function servicePaths({
  environment,
  account,
}: Pick<ServiceDefinition, "environment" | "account">): Paths {
  const home = account === undefined ? homedir() : findAccount(account).home;
  return farhandPaths({
    XDG_CONFIG_HOME: join(home, ".config"),
    XDG_STATE_HOME: join(home, ".local/state"),
    XDG_DATA_HOME: join(home, ".local/share"),
    ...environment,
  });
}

export function findAccount(account: string): { uid: number; gid: number; home: string } {
  if (!/^\w[\w.@-]*$/.test(account))
    throw new FarhandError("invalid", `${JSON.stringify(account)} is not the name of an account.`);
  const { output } = tryRun("getent", "passwd", account);
  if (output !== undefined) {
    const [, , uid, gid, , home = "/"] = output.split(":");
    return { uid: Number(uid), gid: Number(gid), home };
  }
  const advice = `Make one with "useradd --system --create-home ${account}".`;
  throw new FarhandError("not_found", `This machine has no account "${account}". ${advice}`);
}

/** Runs one of the system's programs, and gives its output or what went wrong. */
export function tryRun(program: string, ...args: string[]) {
  const { status, stdout, stderr, error } = spawnSync(program, args, { encoding: "utf8" });
  if (status === 0) return { output: stdout };
  const problem = error?.message ?? (stderr.trim() || `it exited with ${status}`);
  return { problem, missing: errorCode(error) === "ENOENT" };
}

export function run(program: string, ...args: string[]): string {
  const { output, problem } = tryRun(program, ...args);
  if (output !== undefined) return output;
  throw new FarhandError("config", `"${[program, ...args].join(" ")}" failed: ${problem}`);
}
