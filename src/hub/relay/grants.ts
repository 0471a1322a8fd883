import * as z from "zod";
import { FarhandError } from "../../base/errors.ts";
import type { Vault } from "../store/vault.ts";

const LIFETIME_MS = 2 * 60 * 60 * 1000;
/** A turn can outlast its right to ask other machines, and must still be paid for and follow what it began. */
const AFTERLIFE_MS = 22 * 60 * 60 * 1000;
const MAX_HOPS = 3;

/** Lets the machine at the end of `path` ask others and spend credits on a person's behalf, for one of their turns. */
const Grant = z.object({
  /** The lease of the turn's message. Onward calls and calls to the hub's models end with it. */
  lease: z.string(),
  user: z.string(),
  session: z.string(),
  turn: z.string(),
  path: z.array(z.string()),
  expires: z.number(),
});
export type Grant = z.infer<typeof Grant>;

/** Sealed, so that the hub needs no record of it and a machine can neither read nor alter it. */
export function issueGrant(vault: Vault, grant: Omit<Grant, "expires">): string {
  return vault.seal(JSON.stringify({ ...grant, expires: Date.now() + LIFETIME_MS }));
}

export function openGrant(vault: Vault, token: string, machine: string | null): Grant {
  let grant: Grant;
  try {
    grant = Grant.parse(JSON.parse(vault.open(token)));
  } catch (cause) {
    throw new FarhandError("auth", "That is not a grant of this hub's.", { cause });
  }
  if (grant.path.at(-1) !== machine) throw new FarhandError("auth", "That grant is another machine's.");
  return grant;
}

/** Throws unless the grant can start work on this machine. */
export function checkHop({ path, expires }: Grant, { id, hostname }: { id: string; hostname: string }): void {
  if (expires < Date.now()) throw expired();
  if (path.includes(id))
    throw new FarhandError(
      "denied",
      `This request has already passed through ${hostname}, so asking it would be a cycle.`,
    );
  if (path.length > MAX_HOPS)
    throw new FarhandError("denied", `A request can be passed on ${MAX_HOPS} times at most.`);
}

export function checkInForce(grant: Grant): Grant {
  if (grant.expires + AFTERLIFE_MS < Date.now()) throw expired();
  return grant;
}

function expired(): FarhandError {
  return new FarhandError("denied", "This turn's grant has expired. Send the message again.");
}
