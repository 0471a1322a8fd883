import { randomBytes, randomUUID } from "node:crypto";
import { hostname } from "node:os";
import * as z from "zod";
import { MachineId } from "../base/ids.ts";
import { readJson, readOrCreateJson, writeJson } from "../platform/files.ts";
import { Enrolled } from "../protocol/http.ts";
import type { Paths } from "./paths.ts";

const Credentials = z.looseObject({
  /** Ends in a slash. */
  hub: z.string(),
  /** The active workspace. */
  workspace: z.string(),
  /** A person's logins, by workspace. A server has none. */
  logins: z.record(
    z.string(),
    z.object({ user: z.string(), user_id: z.string(), key: z.string(), device: z.boolean().optional() }),
  ),
  /** Absent: this machine is not enrolled. */
  machine: Enrolled.extend({
    hostname: z.string(),
    /** Identifies this enrolment at the hub, through any number of logins. Absent: it began under 0.1.0. */
    enrolment: z.string().optional(),
  }).optional(),
});
export type Credentials = z.infer<typeof Credentials>;

export function readCredentials(paths: Paths): Credentials | undefined {
  return readJson(paths.credentials, Credentials);
}

export function writeCredentials(paths: Paths, credentials: Credentials): void {
  writeJson(paths.credentials, credentials);
}

const Identity = z.object({ id: MachineId, proof: z.string() });

/** The machine makes its own id, so that its sessions have an address before it meets any hub. */
export function machineIdentity(paths: Paths): z.infer<typeof Identity> {
  return readOrCreateJson(paths.identity, Identity, () => ({
    id: randomUUID(),
    proof: randomBytes(32).toString("hex"),
  }));
}

export function thisHostname(paths: Paths, credentials = readCredentials(paths)): string {
  return credentials?.machine?.hostname ?? hostname();
}
