import { chmodSync, statSync, writeFileSync } from "node:fs";
import { parseEnv } from "node:util";
import { keyVariables, readConfig } from "../../config/config.ts";
import type { Paths } from "../../config/paths.ts";
import { makeParentFolder, readText } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import { PROXY_VARIABLES } from "../../platform/network/proxy.ts";
import { findAccount, type ServiceDefinition } from "./definition.ts";

/** Adds service.env's variables to those that this process lacks. Gives their names, to be kept from commands. */
export function loadServiceEnvironment(paths: Paths, log: Log): string[] {
  const variables = serviceVariables(paths);
  for (const [name, value] of Object.entries(variables)) process.env[name] ||= value;
  const exposed = exposureWarning(paths);
  if (exposed) log.warn(exposed);
  return Object.keys(variables);
}

/** Puts the proxies that have a password in service.env, and drops its lines for any that the shell now sets. */
export function saveProxies({ environment, secretProxies, paths, account }: ServiceDefinition): void {
  const given = Object.keys({ ...environment, ...secretProxies }).map((name) => name.toUpperCase());
  const replaced = PROXY_VARIABLES.filter((name) => given.includes(name));
  if (replaced.length === 0) return;
  const outdated = new RegExp(`^[ \\t]*(export +)?(${replaced.join("|")}) *=.*\\r?\\n?`, "gim");
  const added = Object.entries(secretProxies).map(
    ([name, url]) => `${name}='${url.replaceAll("'", "%27")}'\n`,
  );
  const file = paths.serviceEnvironment;
  asAccount(account, () => {
    const before = readText(file) ?? "";
    const after = added.join("") + before.replace(outdated, "");
    if (after === before) return;
    makeParentFolder(file);
    writeFileSync(file, after, { mode: 0o600 });
    chmodSync(file, 0o600);
  });
}

/** Root must not write in an account's folder as root: a link there could lead anywhere. */
function asAccount<T>(account: string | undefined, work: () => T): T {
  if (account === undefined || process.geteuid?.() !== 0) return work();
  const [{ uid, gid }, ownGroup = 0] = [findAccount(account), process.getegid?.()];
  process.setegid?.(gid);
  process.seteuid?.(uid);
  try {
    return work();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(ownGroup);
  }
}

/** Warns of keys that the service needs and lacks, and of a service.env that others can read. */
export function keyWarnings(paths: Paths): string[] {
  const variables = serviceVariables(paths);
  const missing = keyVariables(readConfig(paths.config))
    .filter((name) => !variables[name])
    .map(
      (name) =>
        `config.yaml needs ${name}, and the service can't see your shell's variables. ` +
        `Add ${name}=… to ${paths.serviceEnvironment} (mode 600), and install again.`,
    );
  return [...missing, exposureWarning(paths) ?? []].flat();
}

export function serviceVariables(paths: Paths): NodeJS.Dict<string> {
  return parseEnv(readText(paths.serviceEnvironment) ?? "") as NodeJS.Dict<string>;
}

function exposureWarning({ serviceEnvironment }: Paths): string | undefined {
  const mode = statSync(serviceEnvironment, { throwIfNoEntry: false })?.mode ?? 0;
  return mode & 0o077 ? `${serviceEnvironment} is open to other accounts. Give it mode 600.` : undefined;
}
