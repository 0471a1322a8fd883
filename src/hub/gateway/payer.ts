import { FarhandError } from "../../base/errors.ts";
import type { Credential } from "../auth/credentials.ts";
import { endedAmong } from "../auth/leases.ts";
import { requirePermission } from "../auth/switches.ts";
import { findMember, type Member, requireWorkspace } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import type { Charge } from "../ledger/ledger.ts";
import { requireMachine } from "../machines/registry.ts";
import { checkInForce, openGrant } from "../relay/grants.ts";

export type Payer = Omit<Charge, "model">;

/** A person who calls with their own login pays, and the call belongs to no machine. */
export function paidByCaller({ user, workspace }: Member): Payer {
  const nowhere = { machine_id: "none", hostname: "not enrolled", session: null };
  return { workspace_id: workspace.id, user_id: user.id, payer: user.name, ...nowhere };
}

/** The person in the turn's grant pays; else the machine's owner, or the workspace if it has none. */
export async function payerOf(
  { db, vault }: HubContext,
  credential: Credential,
  token: string | undefined,
): Promise<Payer> {
  const { id, hostname, owner_id, workspace_id } = await requireMachine(
    db,
    credential.workspace_id,
    credential.machine_id ?? "",
  );
  const grant = token === undefined ? undefined : checkInForce(openGrant(vault, token, id));
  async function permitted(user_id: string, who: string) {
    const member = await findMember(db, { user_id, workspace_id });
    if (!member)
      throw new FarhandError(
        "denied",
        `${who} is disabled or has left the workspace, so the hub lends it no model.`,
      );
    await requirePermission(db, member, "run");
    return member.user;
  }
  // The owner is checked whoever pays. Otherwise anyone who can enrol a machine could spend with its visitors' grants.
  const owner = owner_id ? await permitted(owner_id, `The owner of ${hostname}`) : undefined;
  const person = grant ? await permitted(grant.user, "The person who wrote into this turn") : owner;
  if (grant && (await endedAmong(db, [grant.lease])).length > 0)
    throw new FarhandError("denied", "The access that this turn was begun with has been ended.");
  const payer = person?.name ?? `workspace ${(await requireWorkspace(db, workspace_id)).name}`;
  return {
    workspace_id,
    user_id: person?.id ?? null,
    payer,
    machine_id: id,
    hostname,
    session: grant?.session ?? null,
  };
}
