import { toFailure } from "../../base/errors.ts";
import { CHARACTERS_PER_TOKEN, estimateTokens } from "../../models/estimate.ts";
import { ModelError } from "../../models/model.ts";
import { providerModel } from "../../models/providers/provider.ts";
import { GRANT_HEADER } from "../../protocol/http.ts";
import type { GatewayEvent } from "../../protocol/model.ts";
import { NO_USAGE } from "../../protocol/model.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import { requireAgents } from "../auth/switches.ts";
import { streamEvents } from "../http/event-stream.ts";
import type { Handlers, Visit } from "../http/handlers.ts";
import { openEntry } from "../ledger/ledger.ts";
import { type Payer, paidByCaller, payerOf } from "./payer.ts";

/** How much of a reply goes uncounted if the hub dies while it streams. */
const CHECKPOINT_CHARACTERS = 2_000;

export const gatewayRoutes: Handlers<"gateway" | "gateway.personal"> = {
  async gateway(call, visit) {
    await requireAgents(visit.db);
    const grant = visit.request.headers[GRANT_HEADER]?.toString();
    await callModel(call, await payerOf(visit, visit.credential, grant), visit);
  },

  "gateway.personal": (call, visit) => callModel(call, paidByCaller(visit.member), visit),
};

/** One attempt: the machine does the retrying, where its windows can see it. Hanging up cancels the call. */
async function callModel(
  { model: asked, request }: Parsed<"gateway">,
  payer: Payer,
  visit: Visit,
): Promise<void> {
  const { db, log, meter, models, reply, heartbeatMs } = visit;
  const model = await models.forAgent(asked);
  const input = estimateTokens(request);
  const amend = await openEntry(db, { ...payer, model: model.name }, model.prices, { input, output: 0 });

  let [heard, saved] = [0, 0];
  let saving: Promise<unknown> = Promise.resolve();
  const guess = () => ({ input, output: heard / CHARACTERS_PER_TOKEN });
  const settle: typeof amend = (usage, terms) => {
    const amended = saving
      .then(() => amend(usage, terms))
      .catch((error) => {
        log.error("Could not amend a ledger entry", error);
        return 0;
      });
    saving = amended;
    return amended;
  };

  await streamEvents<GatewayEvent>(reply, { ms: heartbeatMs, text: "data: {}" }, async (send, signal) => {
    function onProgress(characters: number) {
      heard = characters;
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
      const cost = await settle(
        usage ?? { input, output: estimateTokens([{ role: "assistant", content }]) },
        { estimated: !usage },
      );
      meter.modelCall("ok");
      send({ reply: { ...whole, usage: usage && { ...usage, cost: cost || undefined } } });
    } catch (error) {
      const {
        retryable = false,
        retryAfterMs,
        usage,
        context,
      } = error instanceof ModelError ? error.advice : {};
      // A provider that fails before its first word is taken to charge nothing.
      await settle(usage ?? (heard === 0 && !signal.aborted ? NO_USAGE : guess()), { estimated: !usage });
      meter.modelCall(signal.aborted ? "stopped" : "failed");
      send({ failure: { ...toFailure(error), retryable, retry_after_ms: retryAfterMs, context } });
    }
  });
}
