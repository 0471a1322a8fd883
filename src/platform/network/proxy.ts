import { BlockList, isIP } from "node:net";
import { isLoopback } from "../../base/loopback.ts";

/** Each is also read in lower case, which wins, as in curl. */
export const PROXY_VARIABLES = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] as const;

/** Every way to write this machine's own address. A proxy would take them for its own. */
const OWN_ADDRESSES = ["127.0.0.0/8", "0.0.0.0", "::1", "::"];

export interface Destination {
  secure: boolean;
  /** An IPv6 address has no brackets. */
  host: string;
  port: number;
}

/** The proxy that the environment names for this destination. Undefined: connect directly. */
export function proxyFor(destination: Destination, env = process.env): URL | undefined {
  const read = (name: string) => (env[name.toLowerCase()] || env[name] || "").trim();
  const variable = destination.secure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const given = read(variable);
  const host = destination.host.toLowerCase().replace(/\.$/, "");
  if (!given || isLoopback(host)) return undefined;
  const exempt = [...OWN_ADDRESSES, ...read("NO_PROXY").split(/[,\s]+/)];
  if (exempt.some((entry) => covers(entry.toLowerCase(), host, destination.port))) return undefined;

  const proxy = parseProxy(given);
  if (proxy && /^https?:$/.test(proxy.protocol)) return proxy;
  // The value may hold a password, so it is not quoted.
  throw new Error(
    `${variable} must be an HTTP proxy, such as http://USER:PASSWORD@HOST:3128, with any / ? # or % in the password percent-encoded`,
  );
}

/** curl takes a proxy with no scheme to be `http:`. */
function parseProxy(text: string): URL | null {
  return URL.parse(text.includes("://") ? text : `http://${text}`);
}

/** An entry of NO_PROXY is `*`, a domain with all under it, an address or a CIDR range, with or without a port. */
function covers(entry: string, host: string, port: number): boolean {
  const [, named = entry, onlyPort] = /^(\[.+\]|[^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  if (named === "*") return true;
  if (isIP(host)) return rangeHolds(named.replace(/[[\]]/g, ""), host);
  const domain = named.replace(/^\*?\.|\.$/g, "");
  return host === domain || host.endsWith(`.${domain}`);
}

function rangeHolds(range: string, address: string): boolean {
  const family = (text: string) => (isIP(text) === 4 ? "ipv4" : "ipv6");
  const [, start = "", bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const width = family(start) === "ipv4" ? 32 : 128;
  const prefix = Number(bits ?? width);
  if (!isIP(start) || prefix > width) return false;
  const list = new BlockList();
  list.addSubnet(start, prefix, family(start));
  return list.check(address, family(address));
}
