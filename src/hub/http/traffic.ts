import type { FastifyInstance } from "fastify";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import type { HubContext } from "../context.ts";

/** The HTTP requests that are under way. Each is measured and logged as it ends, and a stopping hub waits for them. */
export class Traffic {
  private underWay = 0;
  private drained?: AbortController;

  constructor(
    private readonly app: FastifyInstance,
    private readonly hub: HubContext,
  ) {
    app.addHook("onRequest", async (request, reply) => {
      if (this.drained) {
        reply.header("connection", "close");
        throw new FarhandError("offline", "The hub is stopping.");
      }
      if (request.ws) return;
      const [started, address] = [performance.now(), request.ip];
      this.underWay++;
      // Fastify's own hook misses a caller who hangs up.
      reply.raw.once("close", () => {
        // The pattern, because a URL can hold a sign-in code or the words of a search.
        const route = `${request.method} ${request.routeOptions.url ?? "(unknown)"}`;
        const [status, ms] = [reply.statusCode, performance.now() - started];
        hub.meter.request(route, status, ms / 1000);
        hub.log.debug("Answered a request.", {
          route,
          status,
          ms: Math.round(ms),
          user: request.member?.user.name,
          address,
        });
        if (--this.underWay === 0) this.drained?.abort();
      });
    });
  }

  /** Takes no more connections, and waits up to this long for what is under way, such as a model's reply. */
  async drain(seconds: number): Promise<void> {
    this.drained = new AbortController();
    this.app.server.close();
    if (this.underWay === 0) return;
    this.hub.log.info(`Stopping once ${this.underWay} requests have ended, or in ${seconds} s.`);
    await pause(seconds * 1000, this.drained.signal);
  }
}
