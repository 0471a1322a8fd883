import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import type { Paths } from "../../config/paths.ts";
import { accountName } from "../../platform/system.ts";
import { linkStatus } from "../connections/daemon.ts";
import { runAsAccount } from "./accounts.ts";
import { defineService, type ServiceDefinition, type ServiceManager } from "./definition.ts";
import { keyWarnings, saveHubSettings, saveProxies } from "./environment-file.ts";
import { launchd } from "./launchd.ts";
import { systemd } from "./systemd.ts";

/** Which service is meant. */
export interface Which {
  /** The system's, and not this account's. */
  system?: boolean;
  /** The hub's, and not the daemon's. */
  hub?: boolean;
}

export function managerFor({ system = false, hub = false }: Which): ServiceManager {
  if (process.platform !== "darwin") return systemd(system, hub);
  if (system)
    throw new FarhandError("unsupported", "On macOS the service is a launchd agent, with no --system.");
  return launchd(hub);
}

interface InstallOptions {
  account?: string;
  /** Present: the service is a hub, and these variables are its settings. */
  hubSettings?: Record<string, string>;
  /** The install line asks. It has spoken of the account's limits already, and makes a user's service outlast a logout. */
  byLine?: boolean;
}

/** Writes a service's file and starts it, afresh if it runs already. */
export async function installService(
  manager: ServiceManager,
  { account, hubSettings, byLine }: InstallOptions,
): Promise<{ paths: Paths; warnings: string[] }> {
  const definition = defineService({ account, hub: hubSettings !== undefined });
  const { paths } = definition;
  // The line has run the program as the account already.
  const isUntried = account !== undefined && account !== accountName() && !byLine;
  const ofAccount = isUntried ? await tryAsAccount(account, definition) : [];
  // This comes first, because a mistake in config.yaml would keep the daemon from starting.
  const warnings = hubSettings ? [] : keyWarnings(paths);
  warnings.push(...ofAccount);
  if (!hubSettings && !manager.state().running && (await linkStatus(paths)).daemon)
    warnings.push("Another daemon is running here. The service takes over when that one stops.");
  if (hubSettings) saveHubSettings(definition, hubSettings);
  else saveProxies(definition);
  mkdirSync(dirname(manager.file), { recursive: true });
  writeFileSync(manager.file, manager.render(definition), { mode: 0o644 });
  if (byLine) manager.linger();
  await manager.start(definition);
  return { paths, warnings: [...warnings, manager.advice() ?? []].flat() };
}

/** Throws unless the account can run Farhand. Gives what it says of its own limits, which root could not tell. */
async function tryAsAccount(
  account: string,
  { program, environment, hub }: ServiceDefinition,
): Promise<string[]> {
  const attempt = (...words: string[]) => runAsAccount(account, [...program, ...words], environment);
  if (!(await attempt("--version")).succeeded) {
    const advice = "Install Node and Farhand where it can read them, or use the hub's install line.";
    throw new FarhandError("denied", `The account ${account} can't run ${program.join(" ")}. ${advice}`);
  }
  if (hub) return [];
  const { stdout, stderr } = await attempt("remote", "status", "--json");
  const disabled = `It takes no remote work until you run "sudo -Hu ${account} farhand remote enable --root DIR".`;
  return [...stderr.split("\n").filter(Boolean), ...(stdout.includes('"enabled":false') ? [disabled] : [])];
}
