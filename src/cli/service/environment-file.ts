import { statSync } from "node:fs";
import { parseEnv } from "node:util";
import { keyVariables, readConfig } from "../../platform/config.ts";
import { readText } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import type { Paths } from "../../platform/paths.ts";

/** Adds service.env's variables to those that this process lacks. Gives their names, to be kept from commands. */
export function loadServiceEnvironment(paths: Paths, log: Log): string[] {
  const variables = serviceVariables(paths);
  for (const [name, value] of Object.entries(variables)) process.env[name] ||= value;
  const exposed = exposure(paths);
  if (exposed) log.warn(exposed);
  return Object.keys(variables);
}

/** What would keep the service from its keys, or give them away. */
export function keyWarnings(paths: Paths): string[] {
  const variables = serviceVariables(paths);
  const missing = keyVariables(readConfig(paths.config))
    .filter((name) => !variables[name])
    .map(
      (name) =>
        `config.yaml needs ${name}, and the service can't see your shell's variables. ` +
        `Add ${name}=… to ${paths.serviceEnvironment} (mode 600), and install again.`,
    );
  return [...missing, exposure(paths) ?? []].flat();
}

export function serviceVariables(paths: Paths): NodeJS.Dict<string> {
  return parseEnv(readText(paths.serviceEnvironment) ?? "") as NodeJS.Dict<string>;
}

function exposure({ serviceEnvironment }: Paths): string | undefined {
  const mode = statSync(serviceEnvironment, { throwIfNoEntry: false })?.mode ?? 0;
  return mode & 0o077 ? `${serviceEnvironment} is open to other accounts. Give it mode 600.` : undefined;
}
