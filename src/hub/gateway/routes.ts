import { PassThrough } from "node:stream";
import type { FastifyInstance } from "fastify";
import { listModels } from "../../models/list-models.ts";
import { type Endpoint, type Model, ModelError } from "../../models/model.ts";
import { providerModel } from "../../models/provider.ts";
import { parse, toFailure } from "../../protocol/errors.ts";
import { GatewayCall, type GatewayEvent } from "../../protocol/gateway.ts";
import { NewModel, ProviderAccess, ROUTES } from "../../protocol/http.ts";
import type { ModelRequest } from "../../protocol/model.ts";
import { openTo } from "../auth/guard.ts";
import { requireAgents, requirePermission } from "../auth/switches.ts";
import { requireMember } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { requireMachine } from "../machines/registry.ts";

const MAX_REQUEST_BYTES = 64_000_000;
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

export function gatewayRoutes(app: FastifyInstance, { db, models, heartbeatMs }: HubContext): void {
  app.post(
    `/${ROUTES.gateway}`,
    { ...openTo("machine"), bodyLimit: MAX_REQUEST_BYTES },
    async ({ body, credential }, reply) => {
      const { model, request } = parse(GatewayCall, body, "The model call");
      await requireAgents(db);
      const { owner_id, workspace_id } = await requireMachine(
        db,
        credential.workspace_id,
        credential.machine_id ?? "",
      );
      // Otherwise anyone who can enrol a machine could spend the hub's models.
      if (owner_id) requirePermission(await requireMember(db, { user_id: owner_id, workspace_id }), "run");
      const stream = streamCall(providerModel(await models.forAgent(model)), request, heartbeatMs);
      // The last header keeps nginx from holding the stream back.
      return reply.type("text/event-stream").header("x-accel-buffering", "no").send(stream);
    },
  );

  app.post(`/${ROUTES.modelChoices}`, openTo("admin"), ({ body }) =>
    listModels(
      accessOf(parse(ProviderAccess, body, "The provider")),
      AbortSignal.timeout(LISTING_SECONDS * 1000),
    ),
  );

  app.post(`/${ROUTES.models}`, openTo("admin"), async ({ body }, reply) => {
    const { name, model, ...access } = parse(NewModel, body, "The model");
    const endpoint = { ...accessOf(access), model };
    const abandoned = new AbortController();
    reply.raw.once("close", () => abandoned.abort());
    await providerModel(endpoint, TRIAL_SECONDS)(TRIAL, { signal: abandoned.signal, onDelta() {} });
    await models.save({ ...endpoint, name, agent: true });
    return {};
  });
}

/** One attempt: the machine does the retrying, where its windows can see it. Hanging up cancels the call. */
function streamCall(model: Model, request: ModelRequest, keepAliveMs: number): PassThrough {
  const stream = new PassThrough();
  const hungUp = new AbortController();
  const send = (event: GatewayEvent) => stream.write(`data: ${JSON.stringify(event)}\n\n`);
  const keepAlive = setInterval(() => send({}), keepAliveMs);
  stream.once("close", () => hungUp.abort());
  send({});
  void model(request, { signal: hungUp.signal, onDelta: (delta) => send({ delta }) })
    .then((reply) => send({ reply }))
    .catch((error) => {
      const { retryable = false, retryAfterMs } = error instanceof ModelError ? error.advice : {};
      send({ failure: { ...toFailure(error), retryable, retry_after_ms: retryAfterMs } });
    })
    .finally(() => {
      clearInterval(keepAlive);
      stream.end();
    });
  return stream;
}

function accessOf({ type, base_url, api_key }: ProviderAccess): Omit<Endpoint, "model"> {
  return { type, baseUrl: base_url, apiKey: api_key || undefined };
}
