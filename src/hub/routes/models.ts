import { listModels } from "../../models/model-info.ts";
import { providerModel } from "../../models/provider.ts";
import { GRANT_HEADER } from "../../protocol/http.ts";
import type { GatewayCall } from "../../protocol/model.ts";
import { recordChange } from "../auth/audit.ts";
import { requireAgents } from "../auth/permissions.ts";
import {
  type Change,
  changesEndpoint,
  describeChange,
  type HubModel,
  requireKey,
} from "../gateway/catalogue.ts";
import { openModelCall, type Payer, paidByCaller, payerOf } from "../gateway/gateway.ts";
import { listLedger, usageCsv, usageRows } from "../gateway/ledger.ts";
import { type HandlersOf, hangUpOf, type RequestContext, streamEvents } from "../http/handlers.ts";

const LISTING_SECONDS = 15;

export const modelRoutes: HandlersOf<"gateway" | "lentModels" | "models." | "usage." | "ledger."> = {
  async gateway(call, context) {
    await requireAgents(context.db);
    const grant = context.request.headers[GRANT_HEADER]?.toString();
    await callModel(context, call, await payerOf(context, context.actor.credential, grant));
  },

  "gateway.personal": (call, context) => callModel(context, call, paidByCaller(context.actor)),

  lentModels: (_input, { models }) => models.lent(),

  "models.list": (_input, { models }) => models.list(),

  "models.choices": ({ type, base_url, api_key, headers }) =>
    listModels(
      { type, baseUrl: base_url, apiKey: api_key || undefined, headers },
      AbortSignal.timeout(LISTING_SECONDS * 1000),
    ),

  "models.save": ({ name, ...change }, context) => saveModel(context, "model.save", name, change),

  "models.update": ({ name, ...change }, context) => saveModel(context, "model.update", name, change),

  async "models.delete"({ name }, context) {
    await context.models.remove(name);
    await recordChange(context, "model.remove", name);
  },

  "usage.get": (query, { db }) => usageRows(db, query),

  async "usage.csv"(query, { db, reply }) {
    const csv = await usageCsv(db, query);
    return reply
      .type("text/csv; charset=utf-8")
      .header("content-disposition", `attachment; filename="farhand-usage-by-${query.by}.csv"`)
      .send(csv);
  },

  "ledger.list": (query, { db }) => listLedger(db, query),
};

async function saveModel(
  context: RequestContext,
  action: string,
  name: string,
  change: Change,
): Promise<void> {
  const trial = (model: HubModel) =>
    context.tryModel(providerModel(requireKey(model)), hangUpOf(context.reply));
  await context.models.save(name, change, changesEndpoint(change) ? trial : undefined);
  await recordChange(context, action, name, describeChange(change));
}

/** Streams a model's reply. Hanging up cancels the call. */
function callModel(context: RequestContext, call: GatewayCall, payer: Payer): Promise<void> {
  const beat = { ms: context.heartbeatMs, text: "data: {}" };
  return context.track(
    openModelCall(context, call, payer).then((work) => streamEvents(context.reply, beat, work)),
  );
}
