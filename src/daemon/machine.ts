import { join } from "node:path";
import { type Config, configReader } from "../platform/config.ts";
import { type Credentials, machineIdentity, readCredentials, thisHostname } from "../platform/credentials.ts";
import type { Paths } from "../platform/paths.ts";
import { oncePerPass } from "../platform/per-pass.ts";
import { Sandbox } from "../platform/sandbox/sandbox.ts";
import type { Policy } from "../policy/types.ts";
import type { Masker } from "../secrets/masker.ts";
import { permissionsPlace } from "./gate/permissions-file.ts";
import { gatherPolicy, rulesReader } from "./gate/policy.ts";
import { machineMasker } from "./mask-key.ts";

/** This machine's settings. The functions read the files as they are now, so an edit applies to the next call. */
export interface ThisMachine {
  id: string;
  paths: Paths;
  masker: Masker;
  config(): Config;
  credentials(): Credentials | undefined;
  rules(): Pick<Policy, "rules" | "mistake">;
  policy(): Policy;
  /** As it was found at the start: one that works, or why none does. */
  sandbox: Sandbox | string;
  /** The name that it enrolled under, which is the one its callers know. */
  hostname(): string;
}

export async function thisMachine(paths: Paths): Promise<ThisMachine> {
  const credentials = oncePerPass(() => readCredentials(paths));
  const machine: ThisMachine = {
    id: machineIdentity(paths).id,
    paths,
    masker: machineMasker(paths),
    config: oncePerPass(configReader(paths.config)),
    credentials,
    rules: rulesReader(() => permissionsPlace(paths, credentials())),
    policy: oncePerPass(() => gatherPolicy(machine)),
    sandbox: await Sandbox.probe(join(import.meta.dirname, "supervise.js"), null),
    hostname: () => thisHostname(paths, credentials()),
  };
  return machine;
}
