import type { Adapter } from "../adapter.ts";
import { readEvents } from "../event-stream.ts";
import { refusal } from "../failures.ts";
import { ModelError } from "../model.ts";
import { ChunkReader } from "./reader.ts";
import { requestBody } from "./request.ts";

/** OpenAI's chat completions, as Ollama, llama.cpp, vLLM, OpenRouter and their kind speak them. */
export const chatCompletions: Adapter = async ({ baseUrl, apiKey, model }, request, exchange) => {
  const { signal, reply, alive } = exchange;
  const response = await fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    signal,
    headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
    body: JSON.stringify(requestBody(model, request)),
  });
  if (!response.ok) throw refusal(response.status, response.headers, await response.text());

  const reader = new ChunkReader(reply);
  if (/application\/json|text\/html/.test(response.headers.get("content-type") ?? "")) {
    reader.read(await response.text());
    reader.read("[DONE]");
    return reader.finish();
  }
  await readEvents(response, (data) => reader.read(data), alive).catch((error) => {
    // Once the reply has ended, a broken connection can cost only the usage.
    if (error instanceof ModelError || signal.aborted || !reader.ended) throw error;
  });
  return reader.finish();
};
