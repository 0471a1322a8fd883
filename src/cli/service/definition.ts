import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { absolutePath, farhandPaths, type Paths } from "../../config/paths.ts";
import { AUTHORITY_VARIABLES } from "../../platform/network/authorities.ts";
import { PROXY_VARIABLES } from "../../platform/network/proxy.ts";
import { ownPath } from "../../platform/processes/environment.ts";
import { accountName } from "../../platform/system.ts";
import { ownCommand } from "../serving.ts";
import { attempt } from "./run.ts";

/** They say where Farhand's files are. A unit is for all to read, so it gets only variables that hold no secret. */
const PLACES = ["FARHAND_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"];

/** What a service manager is to run. */
export interface Definition {
  command: string[];
  environment: Record<string, string>;
  /** Proxies whose URL holds a password. They go in service.env. */
  secretProxies: Record<string, string>;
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
  for (const name of AUTHORITY_VARIABLES) {
    const places = process.env[name]?.split(delimiter).filter(Boolean);
    if (places?.length) environment[name] = places.map((place) => absolutePath(place)).join(delimiter);
  }
  const secretProxies: Record<string, string> = {};
  for (const name of PROXY_VARIABLES.flatMap((name) => [name, name.toLowerCase()])) {
    const value = process.env[name]?.trim().replace(/\s+/g, " ");
    if (value) (value.includes("@") ? secretProxies : environment)[name] = value;
  }
  const command = ownCommand("daemon");
  const odd = [...command, ...Object.values(environment)].find((text) => /\p{Cc}/u.test(text));
  if (odd) {
    const message = `${JSON.stringify(odd)} has a control character, which a service's file can't hold.`;
    throw new FarhandError("invalid", message);
  }
  return { command, environment, secretProxies, account, paths: servicePaths({ environment, account }) };
}

/** Farhand's files as the service finds them. */
export function servicePaths({ environment, account }: Pick<Definition, "environment" | "account">): Paths {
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
  const found = attempt("getent", "passwd", account);
  if ("output" in found) {
    const [, , uid, gid, , home = "/"] = found.output.split(":");
    return { uid: Number(uid), gid: Number(gid), home };
  }
  const advice = `Make one with "useradd --system --create-home ${account}".`;
  throw new FarhandError("not_found", `This machine has no account "${account}". ${advice}`);
}
