import { chmodSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseEnv } from "node:util";
import { FarhandError } from "../../base/errors.ts";
import { keyVariables, readConfig } from "../../config/config.ts";
import type { Paths } from "../../config/paths.ts";
import { makeParentFolder, readText } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import { PROXY_VARIABLES } from "../../platform/network/proxy.ts";
import { actAs } from "./accounts.ts";
import type { ServiceDefinition } from "./definition.ts";

/** Adds service.env's variables to those that this process lacks. Gives their names, to be kept from commands. */
export function loadServiceEnvironment(paths: Paths, log: Log): string[] {
  const variables = serviceVariables(paths);
  for (const [name, value] of Object.entries(variables)) process.env[name] ||= value;
  const exposed = exposureWarning(paths);
  if (exposed) log.warn(exposed);
  return Object.keys(variables);
}

/** Puts the proxies that have a password in a file of variables, and drops its lines for any that the shell now sets. */
export function saveProxies(definition: ServiceDefinition, file = definition.paths.serviceEnvironment): void {
  saveVariables(file, definition, {});
}

/** A hub's settings can hold passwords, so they are kept out of its unit. */
export function hubSettingsFile({ config }: Paths): string {
  return join(dirname(config), "hub.env");
}

/** Saves the settings that are given, with the proxies, and keeps the others that the file has. */
export function saveHubSettings(definition: ServiceDefinition, settings: Record<string, string>): void {
  saveVariables(hubSettingsFile(definition.paths), definition, settings);
}

export function loadHubSettings(paths: Paths): void {
  for (const [name, value] of Object.entries(variablesIn(hubSettingsFile(paths))))
    process.env[name] ||= value;
}

function saveVariables(
  file: string,
  { environment, secretProxies, account }: ServiceDefinition,
  settings: Record<string, string>,
): void {
  const given = Object.keys({ ...environment, ...secretProxies }).map((name) => name.toUpperCase());
  const replaced = [...PROXY_VARIABLES.filter((name) => given.includes(name)), ...Object.keys(settings)];
  if (replaced.length === 0) return;
  const outdated = new RegExp(`^[ \\t]*(export +)?(${replaced.join("|")}) *=.*\\r?\\n?`, "gim");
  const proxies = Object.entries(secretProxies).map(
    ([name, url]) => [name, url.replaceAll("'", "%27")] as const,
  );
  const added = [...proxies, ...Object.entries(settings)].map(([name, value]) => lineFor(name, value));
  const actAsRoot = actAs(account);
  try {
    const before = readText(file) ?? "";
    const after = added.join("") + before.replace(outdated, "");
    if (after === before) return;
    makeParentFolder(file);
    writeFileSync(file, after, { mode: 0o600 });
    chmodSync(file, 0o600);
  } finally {
    actAsRoot();
  }
}

/** The format has no escapes, so a value goes between quotes that it does not hold. */
function lineFor(name: string, value: string): string {
  const quote = ["'", "`"].find((mark) => !value.includes(mark));
  if (quote && !/\p{Cc}/u.test(value)) return `${name}=${quote}${value}${quote}\n`;
  throw new FarhandError(
    "invalid",
    `${name} can't be saved: it holds a control character, or both ' and \`.`,
  );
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
  return variablesIn(paths.serviceEnvironment);
}

function variablesIn(file: string): NodeJS.Dict<string> {
  return parseEnv(readText(file) ?? "") as NodeJS.Dict<string>;
}

function exposureWarning({ serviceEnvironment }: Paths): string | undefined {
  const mode = statSync(serviceEnvironment, { throwIfNoEntry: false })?.mode ?? 0;
  return mode & 0o077 ? `${serviceEnvironment} is open to other accounts. Give it mode 600.` : undefined;
}
