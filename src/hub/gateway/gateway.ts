import { FarhandError, toFailure } from "../../base/errors.ts";
import { CHARACTERS_PER_TOKEN, estimateTokens, ModelError } from "../../models/model.ts";
import { providerModel } from "../../models/provider.ts";
import { costOf, wholeTokens } from "../../protocol/credits.ts";
import { type GatewayCall, type GatewayEvent, NO_USAGE, type Usage } from "../../protocol/model.ts";
import { nameOf } from "../../protocol/records.ts";
import type { Credential } from "../auth/credentials.ts";
import { endedAmong } from "../auth/leases.ts";
import { requirePermission } from "../auth/permissions.ts";
import { checkInForce, openGrant } from "../auth/principal.ts";
import { findMember, type Member, requireWorkspace } from "../auth/users.ts";
import type { HubContext } from "../context/context.ts";
import { requireMachine } from "../machines/registry.ts";
import type { Catalogue } from "./catalogue.ts";
import { type Charge, openEntry } from "./ledger.ts";

export type Payer = Omit<Charge, "model">;

/** How much of a reply goes uncounted if the hub dies while it streams. */
const CHECKPOINT_CHARACTERS = 2_000;

/**
 * Charges a model call to its payer, or throws, and gives the function that makes the call.
 * It is made once: the machine does the retrying, where its clients can see it.
 */
export async function openModelCall(
  { db, log, meter, models }: HubContext & { models: Catalogue },
  { model: asked, request }: GatewayCall,
  payer: Payer,
) {
  const model = await models.forAgent(asked);
  const input = estimateTokens(request);
  const amend = await openEntry(db, { ...payer, model: model.name }, model.prices, { input, output: 0 });

  let [heard, saved] = [0, 0];
  let saving: Promise<unknown> = Promise.resolve();
  const guess = () => ({ input, output: heard / CHARACTERS_PER_TOKEN });
  const settle: typeof amend = (usage, options) => {
    const amended = saving
      .then(() => amend(usage, options))
      .catch((error) => {
        log.error("Could not amend a ledger entry", error);
        return 0;
      });
    saving = amended;
    return amended;
  };

  return async (send: (event: GatewayEvent) => void, signal: AbortSignal) => {
    let told = 0;
    function tellCharge(usage: Usage) {
      const cost = costOf(usage, model.prices);
      if (cost !== told) send({ charge: { ...wholeTokens(usage), cost } });
      told = cost;
    }
    tellCharge(guess());
    function onProgress(characters: number) {
      heard = characters;
      tellCharge(guess());
      if (heard - saved < CHECKPOINT_CHARACTERS) return;
      saved = heard;
      void settle(guess(), { estimated: true });
    }
    try {
      const whole = await providerModel(model)(request, {
        signal,
        onProgress,
        onDelta: (delta) => send({ delta }),
      });
      const { usage, content } = whole;
      const counted = usage ?? { input, output: estimateTokens([{ role: "assistant", content }]) };
      const cost = await settle(counted, { estimated: !usage });
      tellCharge(counted);
      meter?.modelCall("ok");
      send({ reply: { ...whole, usage: usage && { ...usage, cost: cost || undefined } } });
    } catch (error) {
      const advice: Partial<ModelError["advice"]> = error instanceof ModelError ? error.advice : {};
      const { retryable = false, retryAfterMs, usage, context } = advice;
      // A provider that fails before its first word is taken to charge nothing.
      const counted = usage ?? (heard === 0 && !signal.aborted ? NO_USAGE : guess());
      await settle(counted, { estimated: !usage });
      tellCharge(counted);
      meter?.modelCall(signal.aborted ? "stopped" : "failed");
      send({ failure: { ...toFailure(error), retryable, retry_after_ms: retryAfterMs, context } });
    }
  };
}

/** A person who calls with their own login pays, and the call belongs to no machine. */
export function paidByCaller({ user, workspace }: Member): Payer {
  const nowhere = { machine_id: "none", hostname: "not enrolled", session: null };
  return { workspace_id: workspace.id, user_id: user.id, payer: user.name, ...nowhere };
}

/** Who pays for a machine's call: the person in the turn's grant, or else the machine's owner, or the workspace if it has none. */
export async function payerOf(
  { db, vault }: HubContext,
  { workspace_id, machine_id }: Credential,
  token: string | undefined,
): Promise<Payer> {
  const machine = await requireMachine(db, workspace_id, machine_id ?? "");
  const [{ id, owner_id }, hostname] = [machine, nameOf(machine)];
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
