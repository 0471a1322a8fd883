import type { ClientRequest, Agent as HttpAgent } from "node:http";
import { connect as connectPlain, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectSecure } from "node:tls";
import { Agent, type AgentConnectOpts } from "agent-base";
import { rootCause } from "../../base/errors.ts";
import { forgetAuthorities, trustAdvice, trustedAuthorities } from "./authorities.ts";
import { proxyFor } from "./proxy.ts";

/** Under the link's limit for a handshake, so that the error names the proxy. */
const TUNNEL_SECONDS = 9;
/** As for Node's own agents. */
const IDLE_MS = 5_000;
const UNKNOWN_AUTHORITY = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;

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
      .once("error", explainDistrust);
  }
}

const [plain, secure] = [new OutboundAgent("http:"), new OutboundAgent("https:")];

export function agentFor(protocol: string): HttpAgent {
  return protocol === "https:" || protocol === "wss:" ? secure : plain;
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
    if (error instanceof Error) explainDistrust(error);
    throw new Error(`the proxy at ${proxy.host} opened no connection: ${rootCause(error)}`);
  } finally {
    clearTimeout(timer);
  }
}

function trustFor(proxy: URL) {
  return proxy.protocol === "https:" ? { secureContext: trustedAuthorities() } : {};
}

function explainDistrust(error: NodeJS.ErrnoException): void {
  if (!UNKNOWN_AUTHORITY.test(error.code ?? "")) return;
  error.message += `. ${trustAdvice()}`;
  forgetAuthorities();
}
