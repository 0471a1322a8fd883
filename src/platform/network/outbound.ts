import http, { type ClientRequest, type Agent as HttpAgent, type IncomingMessage } from "node:http";
import https from "node:https";
import { connect as connectPlain, type Socket } from "node:net";
import { type Duplex, pipeline, type Readable } from "node:stream";
import { connect as connectSecure } from "node:tls";
import { createUnzip } from "node:zlib";
import { Agent, type AgentConnectOpts } from "agent-base";
import { untilAborted } from "../../base/async.ts";
import { rootCause } from "../../base/errors.ts";
import { forgetAuthorities, trustAdvice, trustedAuthorities } from "./authorities.ts";
import { proxyFor } from "./proxy.ts";

/** Shorter than the link's limit for a handshake, so that the error names the proxy. */
const TUNNEL_SECONDS = 9;
/** How long an idle connection is kept, as in Node's own agents. */
const IDLE_MS = 5_000;
const UNKNOWN_AUTHORITY = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;
const WITHOUT_BODY = [204, 205, 304];

/** Makes every outbound connection: through the environment's proxy, and trusting this machine's authorities. */
class OutboundAgent extends Agent {
  constructor(protocol: "http:" | "https:") {
    super({ keepAlive: true, timeout: IDLE_MS });
    this.protocol = protocol;
  }

  /** The library would look for "https" in a stack trace, which is slow in a large bundle. */
  override isSecureEndpoint(): boolean {
    return this.protocol === "https:";
  }

  override async connect(request: ClientRequest, options: AgentConnectOpts): Promise<Duplex | HttpAgent> {
    const { secureEndpoint: secure, host = "localhost", port } = options;
    const proxy = proxyFor({ secure, host, port });
    // Most proxies open tunnels only to port 443, so a plain request is handed over whole.
    if (proxy && !secure && !request.hasHeader("upgrade")) return forwarder(proxy);
    const socket = proxy && (await tunnel(proxy, request, { host, port }));
    if (!options.secureEndpoint) return socket ?? connectPlain(options);
    return connectSecure({ ...options, socket, secureContext: trustedAuthorities() })
      .setNoDelay()
      .once("error", addTrustAdvice);
  }
}

const [plain, secure] = [new OutboundAgent("http:"), new OutboundAgent("https:")];

export function agentFor(protocol: string): HttpAgent {
  return protocol === "https:" || protocol === "wss:" ? secure : plain;
}

/**
 * Sends all of this process's HTTP through the outbound agent, libraries' calls too, so that no caller can forget to.
 * Only the command line calls it: the typed client leaves its host program's globals alone.
 */
export function routeOutbound(): void {
  Object.assign(http, { globalAgent: plain });
  Object.assign(https, { globalAgent: secure });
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

async function forwarder(proxy: URL): Promise<HttpAgent> {
  const { HttpProxyAgent } = await import("http-proxy-agent");
  return new HttpProxyAgent(proxy, trustFor(proxy));
}

async function tunnel(
  proxy: URL,
  request: ClientRequest,
  to: { host: string; port: number },
): Promise<Socket> {
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(`no answer came in ${TUNNEL_SECONDS} s`), TUNNEL_SECONDS * 1000);
  const agent = new HttpsProxyAgent(proxy, { ...trustFor(proxy), signal: late.signal });
  let status = 0;
  request.once("proxyConnect", ({ statusCode }) => {
    status = statusCode;
  });
  try {
    // TLS is left to the caller: this library would check an IP address's certificate against the proxy's name.
    const socket = await agent.connect(request, { ...to, secureEndpoint: false });
    if (status === 200) return socket.setNoDelay();
    // The library would pass the proxy's refusal off as the server's own.
    throw new Error(`it answered ${status}${status === 407 ? ", so check its user and password" : ""}`);
  } catch (error) {
    if (error instanceof Error) addTrustAdvice(error);
    throw new Error(`the proxy at ${proxy.host} opened no connection: ${rootCause(error)}`);
  } finally {
    clearTimeout(timer);
  }
}

function trustFor(proxy: URL) {
  return proxy.protocol === "https:" ? { secureContext: trustedAuthorities() } : {};
}

function addTrustAdvice(error: NodeJS.ErrnoException): void {
  if (!UNKNOWN_AUTHORITY.test(error.code ?? "")) return;
  error.message += `. ${trustAdvice()}`;
  forgetAuthorities();
}
