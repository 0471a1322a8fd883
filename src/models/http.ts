import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { finished } from "node:stream/promises";
import { createParser } from "eventsource-parser";
import { deferred, untilAborted } from "../base/async.ts";
import type { Endpoint } from "./model.ts";

const LINGER_MS = 1_000;

const KEY_HEADERS = {
  anthropic: "x-api-key",
  google: "x-goog-api-key",
  openai: "authorization",
  "openai-compatible": "authorization",
};

/** A path under a base URL. The base's query stays, since Azure names the API's version there. */
export function urlUnder(baseUrl: string, path: string): URL {
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/${path}`;
  return url;
}

/** The key, under the name that the provider's type gives it, and then the endpoint's own headers. */
export function headersFor({ type, apiKey, headers }: Omit<Endpoint, "model">): Record<string, string> {
  const name = KEY_HEADERS[type];
  const key = apiKey ? [[name, name === "authorization" ? `Bearer ${apiKey}` : apiKey]] : [];
  const own = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  return Object.fromEntries([...key, ...own]);
}

/**
 * Posts `body` as JSON, or makes a GET if there is none. It follows no redirect.
 * It uses Node's own client, since `fetch` costs a daemon 5 MB and each token more time.
 */
export function sendRequest(url: URL, headers: Record<string, string>, body: unknown, signal: AbortSignal) {
  const request = url.protocol === "https:" ? secureRequest : plainRequest;
  const [method, own] = body ? ["POST", { "content-type": "application/json" }] : ["GET", { accept: "*/*" }];
  const options = { method, headers: { ...own, "user-agent": "farhand", ...headers }, signal };
  const answer = new Promise<IncomingMessage & { statusCode: number }>((resolve, reject) => {
    let answered = false;
    const sent = request(url, options, (response) => {
      answered = true;
      resolve(Object.assign(response, { statusCode: response.statusCode ?? 0 }));
    });
    sent.on("error", (error: NodeJS.ErrnoException) => {
      // llama.cpp offers to keep a connection after a stream, and then closes it under the next request.
      const stale = sent.reusedSocket && !answered && /^(ECONNRESET|EPIPE)$/.test(error.code ?? "");
      if (stale) resolve(sendRequest(url, headers, body, signal));
      else reject(error);
    });
    sent.end(JSON.stringify(body));
  });
  // A request that still waits for a proxy's tunnel takes no notice of its signal.
  return untilAborted(answer, signal);
}

/** Calls `onData` with each server-sent event's data, and `alive` whenever anything at all arrives. Stops at `[DONE]`. */
export async function readEvents(
  response: IncomingMessage,
  onData: (data: string) => void,
  alive: () => void,
) {
  const over = deferred();
  let done = false;
  const parser = createParser({
    onEvent({ data }) {
      if (!done) onData(data);
      done ||= data.trim() === "[DONE]";
    },
  });
  response.setEncoding("utf8").on("data", (text: string) => {
    if (done) return;
    alive();
    try {
      parser.feed(text);
    } catch (error) {
      over.reject(error);
      response.destroy();
    }
    if (!done) return;
    over.resolve();
    // An answer that ends now leaves its connection for the next call.
    response.setTimeout(LINGER_MS, () => response.destroy());
  });
  await Promise.race([over.promise, finished(response)]);
  // Some servers leave out the blank line after their last event.
  parser.feed("\n\n");
}

/** Runs work that is aborted, with `stalled()` as the reason, if it goes `ms` without calling `alive`. */
export async function withWatchdog<T>(
  { ms, signal, stalled }: { ms: number; signal: AbortSignal; stalled(): Error },
  work: (signal: AbortSignal, alive: () => void) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const stop = new AbortController();
  const passOn = () => stop.abort(signal.reason);
  const timer = setTimeout(() => stop.abort(stalled()), ms);
  signal.addEventListener("abort", passOn);
  try {
    return await work(stop.signal, () => timer.refresh());
  } catch (error) {
    throw stop.signal.aborted ? stop.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", passOn);
  }
}
