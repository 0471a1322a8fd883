import { isIP, isIPv6 } from "node:net";
import { hostname, networkInterfaces } from "node:os";
import { isLoopback } from "../../base/loopback.ts";

const EVERYWHERE = ["0.0.0.0", "::"];

/** The names and URLs that a hub goes by. */
export class Site {
  /** Known once the hub listens. */
  port = 0;

  constructor(
    private readonly host: string,
    /** Ends in a slash. */
    private readonly publicUrl: URL | undefined,
    readonly cookieName: string,
  ) {}

  get basePath(): string {
    return this.publicUrl?.pathname ?? "/";
  }

  /** Undefined: its operator gave none. */
  get configuredUrl(): string | undefined {
    return this.publicUrl?.href;
  }

  /** The URL for programs on the hub's own machine. */
  get localUrl(): string {
    return this.urlAt(EVERYWHERE.includes(this.host) ? "127.0.0.1" : this.host);
  }

  /** The URL for other machines. Undefined: the hub listens on loopback only. */
  get sharedUrl(): string | undefined {
    if (this.publicUrl) return this.publicUrl.href;
    if (!EVERYWHERE.includes(this.host)) return isLoopback(this.host) ? undefined : this.localUrl;
    const addresses = Object.values(networkInterfaces()).flat();
    const outward = addresses.find((found) => found?.family === "IPv4" && !found.internal);
    return this.urlAt(outward?.address ?? hostname());
  }

  /** The URL for links that go back to the caller. The header must have passed `answersTo`. */
  urlFor(hostHeader: string): string {
    return this.publicUrl?.href ?? new URL(`http://${hostHeader}/`).href;
  }

  /** Whether a Host header is one of the hub's names. This stops a hostile page that points its own name at the hub. */
  answersTo(hostHeader: string): boolean {
    const name = URL.parse(`http://${hostHeader}`)?.hostname;
    if (name === undefined) return false;
    const own = [this.publicUrl?.hostname, this.host, isLoopback(this.host) ? undefined : hostname()];
    return (
      isLoopback(name) ||
      isIP(name.replace(/^\[|\]$/g, "")) !== 0 ||
      own.some((known) => known?.toLowerCase() === name)
    );
  }

  isOwnOrigin(origin: string, hostHeader: string): boolean {
    return origin === this.publicUrl?.origin || URL.parse(origin)?.host === hostHeader.toLowerCase();
  }

  /** A proxy may or may not have taken the public URL's path off a request. */
  withoutBasePath(url: string): string {
    return `${url}/`.startsWith(this.basePath) ? `/${url.slice(this.basePath.length)}` : url;
  }

  private urlAt(host: string): string {
    return `http://${isIPv6(host) ? `[${host}]` : host}:${this.port}/`;
  }
}
