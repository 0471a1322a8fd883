import { checkContext } from "../../models/limits.ts";
import { listModels } from "../../models/list-models.ts";
import { providerModel } from "../../models/providers/provider.ts";
import { recordChange } from "../audit.ts";
import { hangUpOf } from "../http/event-stream.ts";
import type { HandlersOf } from "../http/handlers.ts";

const LISTING_SECONDS = 15;

export const modelRoutes: HandlersOf<"models."> = {
  "models.list": (_input, { models }) => models.list(),

  "models.choices": ({ type, base_url, api_key, headers }) =>
    listModels(
      { type, baseUrl: base_url, apiKey: api_key || undefined, headers },
      AbortSignal.timeout(LISTING_SECONDS * 1000),
    ),

  async "models.save"({ base_url: baseUrl, api_key, headers, ...given }, visit) {
    const { models, reply } = visit;
    const model = {
      ...given,
      baseUrl,
      ...(api_key ? { apiKey: api_key } : await models.storedKey(given.name, baseUrl)),
      headers: headers ?? (await models.storedHeaders(given.name, baseUrl)),
      context: given.context ?? undefined,
      maxOutput: given.max_output ?? undefined,
    };
    checkContext(model.context);
    await visit.tryModel(providerModel(model), hangUpOf(reply));
    await models.save(model);
    await recordChange(visit, "model.save", given.name, { ...given, host: new URL(baseUrl).host });
  },

  async "models.update"({ name, ...change }, visit) {
    await visit.models.update(name, change);
    await recordChange(visit, "model.update", name, change);
  },

  async "models.delete"({ name }, visit) {
    await visit.models.remove(name);
    await recordChange(visit, "model.remove", name);
  },
};
