import { text } from "node:stream/consumers";
import type { Adapter } from "../adapter.ts";
import { refusal } from "../failures.ts";
import { headersFor, sendRequest, readEvents, urlUnder } from "../http.ts";
import { ModelError } from "../model.ts";
import { ChunkReader } from "./reader.ts";
import { requestBody } from "./request.ts";

/** OpenAI's chat completions, as Ollama, llama.cpp, vLLM, OpenRouter and their kind speak them. */
export const chatCompletions: Adapter = async (endpoint, request, exchange) => {
  const { signal, reply, alive } = exchange;
  const url = urlUnder(endpoint.baseUrl, "chat/completions");
  const response = await sendRequest(url, headersFor(endpoint), requestBody(endpoint, request), signal);
  const { statusCode, headers } = response;
  if (statusCode >= 300) throw refusal(statusCode, headers, await text(response));

  const reader = new ChunkReader(reply);
  if (/application\/json|text\/html/.test(headers["content-type"] ?? "")) {
    reader.read(await text(response));
    reader.read("[DONE]");
    return reader.finish();
  }
  await readEvents(response, (data) => reader.read(data), alive).catch((error) => {
    // Once the reply has ended, a broken connection can cost only the usage.
    if (error instanceof ModelError || signal.aborted || !reader.ended) throw error;
  });
  return reader.finish();
};
