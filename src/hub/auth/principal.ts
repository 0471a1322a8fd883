import * as z from "zod";
import { FarhandError } from "../../base/errors.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { CallerIdentity } from "../../protocol/records.ts";
import type { HubContext } from "../context/context.ts";
import type { Db } from "../store/tables.ts";
import type { Vault } from "../store/vault.ts";
import type { Actor } from "./audit.ts";
import type { Credential } from "./credentials.ts";
import { requireLease } from "./leases.ts";
import { type Member, requireMember } from "./users.ts";

/** How a call reached the hub. It is fixed for the life of a request or a socket. */
export interface Origin {
  credential: Credential;
  address: string;
  /** The machines that the call has come through. Absent: none. */
  path?: string[];
  /** Present if the machine `via` is calling for a person. `credential` is then that machine's. */
  onward?: { grant: Grant; via: Target };
  /** Present if the hub itself is calling, for a person's run. The run's lease then stands for `credential`. */
  lease?: string;
  /** That run is a schedule's or a trigger's. */
  unattended?: boolean;
}

/** The person who makes a call, with the rights that they have at this moment. */
export type Principal = Actor & Origin & Member;

export type CallContext = HubContext & { actor: Principal };

/** Finds who is behind a credential that was just checked, or behind a grant. Throws `auth` if their access has ended. */
export async function principalOf(db: Db, origin: Origin): Promise<Principal> {
  const { credential, onward } = origin;
  if (origin.lease !== undefined) await requireLease(db, origin.lease);
  const member = await requireMember(db, onward ? await requireLease(db, onward.grant.lease) : credential);
  return { ...origin, ...member, name: member.user.name };
}

/** What a machine is told of who is calling. */
export function identityOf({ user, workspaceAdmin, onward, unattended }: Principal): CallerIdentity {
  return { id: user.id, name: user.name, admin: workspaceAdmin, via: onward?.via, unattended };
}

const GRANT_LIFETIME_MS = 2 * 60 * 60 * 1000;
/** How long an expired grant still pays for its turn and follows the work that it began. It starts no more. */
const GRANT_GRACE_MS = 22 * 60 * 60 * 1000;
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

/** A grant is sealed, so that the hub needs no record of it and a machine can neither read nor alter it. */
export function issueGrant(vault: Vault, grant: Omit<Grant, "expires">): string {
  return vault.seal(JSON.stringify({ ...grant, expires: Date.now() + GRANT_LIFETIME_MS }));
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
export function checkHop({ path, expires }: Grant, { id, hostname }: Target): void {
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
  if (grant.expires + GRANT_GRACE_MS < Date.now()) throw expired();
  return grant;
}

function expired(): FarhandError {
  return new FarhandError("denied", "This turn's grant has expired. Send the message again.");
}
