import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { HubContext } from "./context/context.ts";
import type { Meter } from "./context/meter.ts";
import { cannotListen } from "./server.ts";
import { databaseAnswers } from "./store/open.ts";

/** Metrics have a port of their own, so that the proxy in front of the hub can't expose them. */
export class Prometheus implements Meter {
  private readonly registry = new Registry();
  private readonly server = createServer();

  private readonly sockets = new Gauge(this.metric("sockets", "Open links and windows", "kind"));
  private readonly requests = new Histogram({
    ...this.metric("http_request_duration_seconds", "HTTP requests, to their last byte", "route", "status"),
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 15, 120],
  });
  private readonly calls = new Counter(this.metric("calls_total", "Calls on sockets", "method", "outcome"));
  private readonly relayed = new Counter(this.metric("events_total", "Session events from machines"));
  private readonly modelCalls = new Counter(
    this.metric("model_calls_total", "Calls to the hub's models", "outcome"),
  );
  private readonly refusals = new Counter(this.metric("refusals_total", "Refusals at a limit", "limit"));
  private readonly up = new Gauge(
    this.metric("backing_up", "Whether the database or the bus answers", "part"),
  );

  readonly socket: Meter["socket"] = (kind, change) => this.sockets.inc({ kind }, change);
  readonly request: Meter["request"] = (route, status, seconds) =>
    this.requests.observe({ route, status }, seconds);
  readonly call: Meter["call"] = (method, outcome) => this.calls.inc({ method, outcome });
  readonly events: Meter["events"] = (count) => this.relayed.inc(count);
  readonly modelCall: Meter["modelCall"] = (outcome) => this.modelCalls.inc({ outcome });
  readonly refusal: Meter["refusal"] = (limit) => this.refusals.inc({ limit });

  /** Gives the port. */
  async listen(hub: HubContext, address: { host: string; port: number }): Promise<number> {
    collectDefaultMetrics({ register: this.registry });
    for (const kind of ["link", "window"]) this.sockets.inc({ kind }, 0);
    this.server.on("request", ({ url }, response) => {
      if (url !== "/metrics") return void response.writeHead(404).end("Only /metrics is here.\n");
      this.scrape(hub).then(
        (text) => response.writeHead(200, { "content-type": this.registry.contentType }).end(text),
        (error) => {
          hub.log.error("Could not gather the metrics", error);
          response.writeHead(500).end();
        },
      );
    });
    await once(this.server.listen(address), "listening").catch((cause) => {
      throw cannotListen(address, "--metrics", cause);
    });
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private async scrape({ db, bus }: HubContext): Promise<string> {
    this.up.set({ part: "database" }, Number(await databaseAnswers(db)));
    this.up.set({ part: "bus" }, Number(bus.isConnected));
    return this.registry.metrics();
  }

  private metric(name: string, help: string, ...labelNames: string[]) {
    return { name: `farhand_${name}`, help, labelNames, registers: [this.registry] };
  }
}
