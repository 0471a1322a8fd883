import type { ModelRequest } from "../protocol/model.ts";
import { type Adapter, ReplyBuilder } from "./adapter.ts";
import { toModelError } from "./failures.ts";
import { withWatchdog } from "./http.ts";
import { type Endpoint, estimateTokens, type Model, ModelError } from "./model.ts";
import { checkContext, limitsOf } from "./model-info.ts";
import { fitSchema } from "./tool-schema.ts";

/** A reasoning model, or a local one on a CPU, can be silent for minutes before its first word. */
const STALL_SECONDS = 240;

export function providerModel(endpoint: Endpoint, stallSeconds = STALL_SECONDS): Model {
  const stalled = () =>
    new ModelError(`The provider sent nothing for ${stallSeconds} s.`, { retryable: true });

  return async (given, { signal, onDelta, onProgress }) => {
    const adapter = await loadAdapter(endpoint);
    const reply = new ReplyBuilder(onDelta, onProgress);
    const tools = given.tools.map((tool) => ({
      ...tool,
      input_schema: fitSchema(tool.input_schema, endpoint),
    }));
    const request = { ...given, tools };
    return withWatchdog({ ms: stallSeconds * 1000, signal, stalled }, async (signal, alive) => {
      const { context, maxOutput, truncates } = await limitsOf(endpoint, signal);
      alive();
      try {
        if (truncates && context) checkRoom(request, context);
        const ending = await adapter({ ...endpoint, maxOutput }, request, { signal, reply, alive });
        return { ...reply.finish(ending), context };
      } catch (error) {
        const { message, advice } = toModelError(error, endpoint);
        throw new ModelError(message, { ...advice, context });
      }
    });
  };
}

async function loadAdapter({ type }: Endpoint): Promise<Adapter> {
  return type === "openai-compatible"
    ? (await import("./chat-completions.ts")).chatCompletions
    : (await import("./ai-sdk.ts")).aiSdk;
}

/** Refuses a request that is too long, on behalf of a server that would silently drop its start. */
function checkRoom(request: ModelRequest, context: number): void {
  checkContext(context);
  const tokens = Math.round(estimateTokens(request));
  if (tokens <= context) return;
  throw new ModelError(
    `This request has about ${tokens} tokens, and the model's context length is ${context}.`,
    { retryable: false },
  );
}
