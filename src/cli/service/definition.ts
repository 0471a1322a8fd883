import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { absolutePath, farhandPaths, type Paths } from "../../platform/paths.ts";
import { ownPath } from "../../platform/processes/environment.ts";
import { accountName } from "../../platform/system.ts";
import { FarhandError } from "../../protocol/errors.ts";
import { ownCommand } from "../serving.ts";
import { attempt } from "./run.ts";

/** They say where Farhand's files are. Any other variable may hold a secret, and a unit is for all to read. */
const PLACES = ["FARHAND_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"];

/** What a service manager is to run. */
export interface Definition {
  command: string[];
  environment: Record<string, string>;
  paths: Paths;
  /** Absent: the account that installs it. */
  account?: string;
}

export function defineService(account?: string): Definition {
  const environment: Record<string, string> = { PATH: ownPath().join(delimiter) };
  const someoneElse = account !== undefined && account !== accountName();
  // This account's XDG folders are not another's.
  for (const name of someoneElse ? ["FARHAND_HOME"] : PLACES) {
    const value = process.env[name];
    if (value) environment[name] = absolutePath(value);
  }
  const command = ownCommand("daemon");
  const odd = [...command, ...Object.values(environment)].find((text) => /\p{Cc}/u.test(text));
  if (odd) {
    const message = `${JSON.stringify(odd)} has a control character, which a service's file can't hold.`;
    throw new FarhandError("invalid", message);
  }
  return { command, environment, account, paths: servicePaths({ environment, account }) };
}

/** Farhand's files as the service finds them. */
export function servicePaths({ environment, account }: Pick<Definition, "environment" | "account">): Paths {
  const home = account === undefined ? homedir() : homeOf(account);
  return farhandPaths({
    XDG_CONFIG_HOME: join(home, ".config"),
    XDG_STATE_HOME: join(home, ".local/state"),
    XDG_DATA_HOME: join(home, ".local/share"),
    ...environment,
  });
}

function homeOf(account: string): string {
  if (!/^\w[\w.@-]*$/.test(account))
    throw new FarhandError("invalid", `${JSON.stringify(account)} is not the name of an account.`);
  const found = attempt("getent", "passwd", account);
  if ("output" in found) return found.output.split(":")[5] ?? "/";
  const advice = `Make one with "useradd --system --create-home ${account}".`;
  throw new FarhandError("not_found", `This machine has no account "${account}". ${advice}`);
}
