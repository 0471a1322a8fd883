import { hostname } from "node:os";
import { type Config, configReader } from "../platform/config.ts";
import { type Credentials, machineIdentity, readCredentials } from "../platform/credentials.ts";
import type { Paths } from "../platform/paths.ts";

/** This machine's settings. The functions read the files as they are now, so an edit applies to the next call. */
export interface ThisMachine {
  id: string;
  paths: Paths;
  config(): Config;
  credentials(): Credentials | undefined;
  /** The name that it enrolled under, which is the one its callers know. */
  hostname(): string;
}

export function thisMachine(paths: Paths): ThisMachine {
  const credentials = () => readCredentials(paths);
  return {
    id: machineIdentity(paths).id,
    paths,
    config: configReader(paths.config),
    credentials,
    hostname: () => credentials()?.machine?.hostname ?? hostname(),
  };
}
