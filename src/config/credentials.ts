import { randomBytes, randomUUID } from "node:crypto";
import { hostname } from "node:os";
import * as z from "zod";
import { MachineId } from "../base/ids.ts";
import { Damage } from "../platform/damage.ts";
import { readJson, readOrCreateJson, writeJson } from "../platform/files.ts";
import { sha256 } from "../platform/hashes.ts";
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

const Identity = z.object({
  id: MachineId,
  proof: z.string(),
  /** The hash of the machine's credential that was there when this identity was made, and so is an earlier identity's. */
  predecessor: z.string().optional(),
});

/** The machine makes its own id, so that its sessions have an address before it meets any hub. */
export function machineIdentity(paths: Paths): { id: string; proof: string } {
  const { id, proof } = readIdentity(paths);
  return { id, proof };
}

function readIdentity(paths: Paths): z.infer<typeof Identity> {
  return readOrCreateJson(paths.identity, Identity, () => {
    const enrolled = readCredentials(paths)?.machine;
    const predecessor = enrolled && sha256(enrolled.credential);
    return { id: randomUUID(), proof: randomBytes(32).toString("hex"), predecessor };
  });
}

/** Present if the enrolment is that of an identity which has been lost. The hub would list the machine, and no call would reach it. */
export function lostIdentity(paths: Paths, credentials: Credentials | undefined): Damage | undefined {
  if (!credentials?.machine) return undefined;
  const { credential, hostname } = credentials.machine;
  if (readIdentity(paths).predecessor !== sha256(credential)) return undefined;
  const step =
    "Restore the old one from a backup, and restart the daemon. Or enrol this as a new machine: " +
    `"farhand login ${credentials.hub} --name NAME", with another name than ${hostname}.`;
  return new Damage(paths.identity, "is not the identity that this machine enrolled with", { step });
}

export function thisHostname(paths: Paths, credentials = readCredentials(paths)): string {
  return credentials?.machine?.hostname ?? hostname();
}
