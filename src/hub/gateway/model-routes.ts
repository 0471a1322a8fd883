import { listModels } from "../../models/list-models.ts";
import { providerModel } from "../../models/provider.ts";
import type { ModelRequest } from "../../protocol/model.ts";
import { recordChange } from "../audit.ts";
import { hangUpOf } from "../http/event-stream.ts";
import type { HandlersOf } from "../http/handlers.ts";

const LISTING_SECONDS = 15;
/** A local server may have to load the model first. */
const TRIAL_SECONDS = 120;

const TRIAL: ModelRequest = {
  system: "This is a connection test.",
  messages: [{ role: "user", content: [{ type: "text", text: "Reply with the word OK." }] }],
  // Some models take no tools, and are of no use to an agent.
  tools: [
    { name: "time", description: "The current time.", input_schema: { type: "object", properties: {} } },
  ],
};

export const modelRoutes: HandlersOf<"models."> = {
  "models.list": (_input, { models }) => models.list(),

  "models.choices": ({ type, base_url, api_key }) =>
    listModels(
      { type, baseUrl: base_url, apiKey: api_key || undefined },
      AbortSignal.timeout(LISTING_SECONDS * 1000),
    ),

  async "models.save"({ base_url: baseUrl, api_key, ...given }, visit) {
    const { models, reply } = visit;
    const model = {
      ...given,
      baseUrl,
      ...(api_key ? { apiKey: api_key } : await models.storedKey(given.name, baseUrl)),
    };
    await providerModel(model, TRIAL_SECONDS)(TRIAL, { signal: hangUpOf(reply), onDelta() {} });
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
