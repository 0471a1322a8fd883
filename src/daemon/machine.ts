import { type Config, configReader } from "../platform/config.ts";
import { type Credentials, machineIdentity, readCredentials, thisHostname } from "../platform/credentials.ts";
import type { Paths } from "../platform/paths.ts";
import { probeSandbox, type Sandbox } from "../platform/sandbox/bubblewrap.ts";
import type { Policy } from "../policy/types.ts";
import { permissionsPlace } from "./gate/permissions-file.ts";
import { rulesReader } from "./gate/policy.ts";

/** This machine's settings. The functions read the files as they are now, so an edit applies to the next call. */
export interface ThisMachine {
  id: string;
  paths: Paths;
  config(): Config;
  credentials(): Credentials | undefined;
  rules(): Pick<Policy, "rules" | "mistake">;
  /** As it was found at the start: one that works, or why none does. */
  sandbox: Sandbox | string;
  /** The name that it enrolled under, which is the one its callers know. */
  hostname(): string;
}

export async function thisMachine(paths: Paths): Promise<ThisMachine> {
  const credentials = () => readCredentials(paths);
  return {
    id: machineIdentity(paths).id,
    paths,
    config: configReader(paths.config),
    credentials,
    rules: rulesReader(() => permissionsPlace(paths)),
    sandbox: await probeSandbox(),
    hostname: () => thisHostname(paths),
  };
}
