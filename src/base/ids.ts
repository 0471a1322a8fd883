import * as z from "zod";

const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const SESSION_PREFIX = "machine_";

export const Person = z.object({ id: z.string(), name: z.string() });
export type Person = z.infer<typeof Person>;

/** The id of whoever is on a machine's own socket, and so the author of every terminal session. */
export const LOCAL_PERSON = "local";

export const MachineId = z.string().regex(new RegExp(`^${UUID}$`), "expected a lower-case UUID");

export const SessionId = z
  .string()
  .regex(new RegExp(`^${SESSION_PREFIX}${UUID}_[0-9a-f]{1,64}$`), "expected machine_<uuid>_<hex>");

/** Chosen by a command's sender, who repeats the command under it until it is acknowledged. */
export const CommandId = z
  .string()
  .max(128)
  // SQLite would cut it at a NUL, and take two commands for one.
  .regex(/^[^\p{Cc}\p{Cs}]+$/u, "expected an id with no control characters");

/** `crypto.randomUUID` is missing from pages served over plain HTTP; this works everywhere. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function mintSessionId(machine: string, digits = randomId()): string {
  return `${SESSION_PREFIX}${machine}_${digits}`;
}

/** The id of a session's machine, which is part of the session's own id. */
export function machineOf(session: string): string {
  return session.slice(SESSION_PREFIX.length, session.lastIndexOf("_"));
}
