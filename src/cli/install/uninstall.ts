import { rmSync } from "node:fs";
import { FarhandError } from "../../base/errors.ts";
import { type Installation, ownInstallation } from "../../config/installation.ts";
import { canAccess } from "../../platform/access.ts";
import { readText } from "../../platform/files.ts";
import { accountName } from "../../platform/system.ts";
import { print, remark } from "../process/output.ts";
import { hasAccount, removeAccount } from "../service/accounts.ts";
import { findAccount, type ServiceManager } from "../service/definition.ts";
import { managerFor } from "../service/install.ts";
import { runStep } from "./steps.ts";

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
  const places = manager?.placesIn(readText(manager.file) ?? "") ?? installation;
  const account = places.account ?? accountName();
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
  if (account === accountName() || hasAccount(account))
    await runStep(installation, "forget", { account, env: places.environment });
  if (made && hasAccount(made)) {
    await removeAccount(made);
    print(`Removed the account ${made}, and its home.`);
    remark(
      `If you gave ${made} a line in sudoers, remove it too. It would hold for any new account of that name.`,
    );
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
