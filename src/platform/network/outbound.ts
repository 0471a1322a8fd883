import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { pipeline, type Readable } from "node:stream";
import { createUnzip } from "node:zlib";
import { untilAborted } from "../../base/async.ts";
import { agentFor } from "./agent.ts";

const WITHOUT_BODY = [204, 205, 304];

/**
 * Sends all of this process's HTTP through the outbound agent, libraries' calls too, so that no caller can forget to.
 * Only the command line calls it: the typed client leaves its host program's globals alone.
 */
export function routeOutbound(): void {
  Object.assign(http, { globalAgent: agentFor("http:") });
  Object.assign(https, { globalAgent: agentFor("https:") });
  globalThis.fetch = fetchThroughAgent;
}

/**
 * `fetch` over Node's HTTP client. Node 20's own takes no agent, and never settles if a server hangs up at once.
 * This one follows no redirect, which could take a key to another host.
 */
export async function fetchThroughAgent(
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  const request = new Request(input, { ...init, signal: null });
  // The caller's own signal: a Request's copy stops following it once the Request is collected.
  const signal = init?.signal ?? (input instanceof Request ? input.signal : new AbortController().signal);
  const body = request.body ? Buffer.from(await request.arrayBuffer()) : undefined;
  const url = new URL(request.url);
  const headers = { accept: "*/*", "user-agent": "farhand", ...Object.fromEntries(request.headers) };
  const options = { method: request.method, headers, signal, agent: agentFor(url.protocol) };
  const answered = new Promise<IncomingMessage>((resolve, reject) => {
    (url.protocol === "https:" ? https : http).request(url, options, resolve).on("error", reject).end(body);
  });
  const answer = await untilAborted(answered, signal);
  const { statusCode: status = 0, statusMessage: statusText, headersDistinct } = answer;
  if (status > 599) {
    answer.destroy();
    throw new Error(`it answered ${status}`);
  }
  const pairs = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value): [string, string] => [name, value]),
  );
  const empty = request.method === "HEAD" || WITHOUT_BODY.includes(status);
  if (empty) answer.resume();
  return new Response(empty ? null : bodyOf(answer, signal), { status, statusText, headers: pairs });
}

function bodyOf(answer: IncomingMessage, signal: AbortSignal): ReadableStream {
  const stop = () => answer.destroy(signal.reason);
  signal.addEventListener("abort", stop);
  answer.once("close", () => signal.removeEventListener("abort", stop));
  // Object stores send a compressed file as it is, asked or not. The reader is told of any failure.
  const compressed = /^(gzip|deflate)$/i.test(answer.headers["content-encoding"] ?? "");
  const source: Readable = compressed ? pipeline(answer, createUnzip(), () => undefined) : answer;
  // Node 20's Readable.toWeb throws from an event handler if data follows a cancel.
  const chunks = source[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void answer.destroy(),
  });
}
