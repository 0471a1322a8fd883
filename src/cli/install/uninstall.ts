import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { readCredentials } from "../../config/credentials.ts";
import { type Installation, ownInstallation } from "../../config/installation.ts";
import { farhandPaths } from "../../config/paths.ts";
import { endKeepers } from "../../daemon/processes/keepers.ts";
import { canAccess } from "../../platform/access.ts";
import { readText } from "../../platform/files.ts";
import { accountName } from "../../platform/system.ts";
import { isUnder } from "../../policy/paths.ts";
import { logout } from "../commands/login.ts";
import { linkStatus } from "../connections/daemon.ts";
import { print, remark } from "../process/output.ts";
import { asAccountCommand, hasAccount, removeAccount } from "../service/accounts.ts";
import { findAccount, type ServiceManager } from "../service/definition.ts";
import { managerFor } from "../service/install.ts";
import { workDirectory } from "./enrol.ts";

/** Removes all that the install line made. Without `yes`, it only says what that is. */
export async function uninstall({ yes }: { yes?: boolean }): Promise<void> {
  const installation = requireOwnInstallation();
  const { folder, command, made_account: made } = installation;
  const manager = serviceRunning(installation, {});
  const hub = serviceRunning(installation, { hub: true });
  if (hub) {
    const advice = 'Remove that first, with "farhand service uninstall --hub".';
    throw new FarhandError("conflict", `${hub.file} runs a hub from this installation. ${advice}`);
  }
  const places = manager?.placesIn(readText(manager.file) ?? "");
  const account = places?.account ?? made ?? accountName();
  if (!yes) {
    const parts = [
      manager && `the service ${manager.file}, and the commands and shells that run under it`,
      `this machine's credential, and the settings, chats and audit log of the account ${account}`,
      made && hasAccount(made) && `the account ${made}, with all that is in ${findAccount(made).home}`,
      `${command} and ${folder}`,
    ];
    print(`This would remove:\n${parts.flatMap((part) => (part ? `  ${part}\n` : [])).join("")}`);
    throw new FarhandError("invalid", "Nothing was removed. Add --yes to go ahead.");
  }

  await manager?.remove();
  if (manager) print(`Removed ${manager.file}.`);
  Object.assign(process.env, places?.environment);
  if (account === accountName()) await forgetMachine();
  else if (hasAccount(account)) forgetAs(account, command, places?.environment);
  if (made && hasAccount(made)) {
    await removeAccount(made);
    print(`Removed the account ${made}, and its home.`);
  }
  for (const path of [command, folder]) rmSync(path, { recursive: true, force: true });
  print(`Removed ${command} and ${folder}.`);
}

function requireOwnInstallation(): Installation {
  const installation = ownInstallation();
  if (!installation) {
    const advice = 'Run "farhand service uninstall" and "farhand logout", and remove it as you installed it.';
    throw new FarhandError("unsupported", `This Farhand was not installed by the install line. ${advice}`);
  }
  if (canAccess(installation.folder, "write")) return installation;
  throw new FarhandError(
    "denied",
    `This account can't remove ${installation.folder}. Run this again with sudo.`,
  );
}

/** The service that runs this installation. One that runs another Farhand is not this command's to remove. */
function serviceRunning({ command }: Installation, { hub }: { hub?: boolean }): ServiceManager | undefined {
  const scopes = process.getuid?.() === 0 && process.platform === "linux" ? [true, false] : [false];
  return scopes.map((system) => managerFor({ system, hub })).find((manager) => manager.runs(command));
}

function forgetAs(account: string, command: string, env: NodeJS.ProcessEnv = {}): void {
  const [program = "", ...args] = asAccountCommand(account, [command, "installer", "forget"]);
  if (spawnSync(program, args, { cwd: "/", env, stdio: "inherit" }).status !== 0)
    throw new FarhandError("config", `The files of ${account} were not removed. Run this again.`);
}

/** The uninstall's work in the daemon's own account. A hub's data, and whatever else shares a folder, stays. */
export async function forgetMachine(): Promise<void> {
  const paths = farhandPaths();
  if ((await linkStatus(paths)).daemon)
    throw new FarhandError("conflict", "A daemon that was started by hand is running. Stop it first.");
  await endKeepers(paths.keepers);
  const hostname = readCredentials(paths)?.machine?.hostname;
  if (existsSync(paths.credentials)) await logout();
  // If the hub could not be told, that has been said, and is no reason to stop.
  process.exitCode = 0;

  const { folders, ...files } = paths;
  const ownFiles = Object.values(files).filter((path) => !isUnder(path, dirname(paths.hubDatabase)));
  for (const path of [...ownFiles, dirname(paths.sessions)]) rmSync(path, { recursive: true, force: true });
  for (const folder of [...folders.toReversed(), workDirectory()].filter(existsSync)) {
    if (readdirSync(folder).length === 0) rmdirSync(folder);
    else if (folder === workDirectory()) remark(`${folder} is not empty, so it stays with its account.`);
  }
  print(`Removed the settings and chats of the account ${accountName()}.`);
  if (hostname)
    remark(`The hub lists it as offline, with its chats, until "farhand connect remove ${hostname}".`);
}
