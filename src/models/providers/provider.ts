import type { ModelRequest } from "../../protocol/model.ts";
import type { Adapter } from "../adapter.ts";
import { estimateTokens } from "../estimate.ts";
import { explain } from "../failures.ts";
import { checkContext, limitsOf } from "../limits.ts";
import { type Endpoint, type Model, ModelError } from "../model.ts";
import { ReplyBuilder } from "../reply-builder.ts";
import { fitSchema } from "../tool-schema.ts";
import { withWatchdog } from "../watchdog.ts";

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
        const { message, advice } = explain(error, endpoint);
        throw new ModelError(message, { ...advice, context });
      }
    });
  };
}

async function loadAdapter({ type }: Endpoint): Promise<Adapter> {
  return type === "openai-compatible"
    ? (await import("../chat-completions/adapter.ts")).chatCompletions
    : (await import("../sdk/adapter.ts")).throughSdk;
}

/** Refuses an overflow as other servers do, for one that would answer from part of the conversation. */
function checkRoom(request: ModelRequest, context: number): void {
  checkContext(context);
  const tokens = Math.round(estimateTokens(request));
  if (tokens <= context) return;
  throw new ModelError(
    `This request has about ${tokens} tokens, and the model's context length is ${context}.`,
    { retryable: false },
  );
}
