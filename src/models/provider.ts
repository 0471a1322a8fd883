import { rootCause } from "../protocol/errors.ts";
import type { Adapter } from "./adapter.ts";
import { type Endpoint, type Model, ModelError } from "./model.ts";
import { ReplyBuilder } from "./reply-builder.ts";
import { withWatchdog } from "./watchdog.ts";

/** A reasoning model, or a local one on a CPU, can be silent for minutes before its first word. */
const STALL_SECONDS = 240;

export function providerModel(given: Endpoint, stallSeconds = STALL_SECONDS): Model {
  const endpoint = { ...given, baseUrl: given.baseUrl.replace(/\/+$/, "") };
  const stalled = () =>
    new ModelError(`The provider sent nothing for ${stallSeconds} s.`, { retryable: true });

  return async (request, { signal, onDelta, onProgress }) => {
    const adapter = await loadAdapter(endpoint);
    const reply = new ReplyBuilder(onDelta, onProgress);
    const ending = await withWatchdog({ ms: stallSeconds * 1000, signal, stalled }, (signal, alive) =>
      adapter(endpoint, request, { signal, reply, alive }).catch((error) => {
        throw explain(error, endpoint);
      }),
    );
    return reply.finish(ending);
  };
}

async function loadAdapter({ type }: Endpoint): Promise<Adapter> {
  return type === "openai-compatible"
    ? (await import("./chat-completions/adapter.ts")).chatCompletions
    : (await import("./sdk/adapter.ts")).throughSdk;
}

/** The message goes to every window, and some providers quote the key that they refuse. */
export function explain(error: unknown, { baseUrl, apiKey }: Omit<Endpoint, "model">): ModelError {
  const known = error instanceof ModelError;
  const message = known
    ? error.message
    : `The connection to the provider at ${new URL(baseUrl).origin} failed: ${rootCause(error)}.`;
  // Local servers are given words such as "none" for a key, and those may stay.
  const safe = apiKey && apiKey.length >= 8 ? message.replaceAll(apiKey, "[key]") : message;
  return new ModelError(safe, known ? error.advice : { retryable: true });
}
