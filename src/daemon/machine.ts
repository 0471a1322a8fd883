import { join } from "node:path";
import { type Config, configReader } from "../config/config.ts";
import { type Credentials, machineIdentity, readCredentials, thisHostname } from "../config/credentials.ts";
import { machineMasker } from "../config/mask-key.ts";
import type { Paths } from "../config/paths.ts";
import { permissionsPlace } from "../config/permissions.ts";
import { Sandbox } from "../platform/sandbox/sandbox.ts";
import type { Policy } from "../policy/types.ts";
import type { Masker } from "../secrets/masker.ts";
import { gatherPolicy, rulesReader } from "./gate/policy.ts";

/** This machine's settings. The functions read the files as they are now, so an edit applies to the next call. */
export interface ThisMachine {
  id: string;
  paths: Paths;
  masker: Masker;
  config(): Config;
  credentials(): Credentials | undefined;
  rules(): Pick<Policy, "rules" | "loadError">;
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

/** One call can need the same file many times. This reads it once, and forgets it before the next I/O event. */
export function oncePerPass<T>(read: () => T): () => T {
  let kept: { value: T } | undefined;
  const forget = () => {
    kept = undefined;
  };
  return () => {
    if (kept) return kept.value;
    kept = { value: read() };
    // A tick that is queued from a microtask runs after the last of them.
    queueMicrotask(() => process.nextTick(forget));
    return kept.value;
  };
}
