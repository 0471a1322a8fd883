import { unescape as percentDecode } from "node:querystring";
import { connect, type NatsConnection, type NodeConnectionOptions } from "@nats-io/transport-node";
import { FarhandError, messageOf } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import { trustedAuthorities } from "../../platform/network/authorities.ts";
import { decodeStreamFrame, encodeStreamFrame, type StreamFrame } from "../../protocol/stream-frames.ts";
import {
  type Address,
  type Bus,
  BusDown,
  EVERYONE,
  inProcessBus,
  type RelayedCall,
  type Topics,
} from "./bus.ts";
import { Calls, Wire } from "./nats-transport.ts";

const CONNECT_MS = 5_000;
const REDIAL_MS = 500;
const PING_MS = 5_000;
/** How long to wait before reporting a gap. Hubs come back one after another, and clients should start over only once. */
const SETTLE_MS = 1_000;

interface Identity {
  /** The id that all hubs on one database share. */
  installation: string;
  hub: string;
}

/** `urls` is a comma list of the servers of one NATS cluster. */
export async function connectNats(urls: string, identity: Identity, log: Log): Promise<Bus> {
  const options = optionsFor(urls);
  const connection = await connect({
    ...options,
    name: `farhand ${identity.hub}`,
    noEcho: true,
    timeout: CONNECT_MS,
    pingInterval: PING_MS,
    maxReconnectAttempts: -1,
    reconnectTimeWait: REDIAL_MS,
    ignoreAuthErrorAbort: true,
  }).catch((cause) => {
    const why = messageOf(cause) || "the connection was refused";
    throw new FarhandError("config", `Could not connect to NATS at ${options.servers}: ${why}.`, { cause });
  });
  return new NatsBus(connection, identity, log);
}

/** Turns URLs into options, since the NATS client ignores a URL's user, password and scheme. */
function optionsFor(given: string): NodeConnectionOptions {
  const listed = given.split(",").map((text) => URL.parse(text.trim()));
  const urls = listed.flatMap((url) => (url?.host && /^(nats|tls):$/.test(url.protocol) ? url : []));
  const [first] = urls;
  if (!first || urls.length < listed.length) {
    throw new FarhandError(
      "config",
      "--nats (FARHAND_NATS) must be a URL such as nats://USER:PASSWORD@HOST:4222, or several with commas.",
    );
  }
  const [user, pass] = [first.username, first.password].map((part) => percentDecode(part) || undefined);
  return {
    servers: urls.map(({ host }) => host),
    ...(pass ? { user, pass } : { token: user }),
    // The client hands these to Node's TLS, though its types list only some.
    ...(first.protocol === "tls:" && {
      tls: { secureContext: trustedAuthorities() } as NodeConnectionOptions["tls"],
    }),
  };
}

/** What stays within this hub never leaves the process, and so goes on while NATS is away. */
class NatsBus implements Bus {
  private readonly local = inProcessBus();
  private readonly wire: Wire;
  private readonly calls: Calls;
  private readonly interests = new Map<string, { listeners: number; stop(): void }>();
  private readonly frameListeners = new Map<string, (frame: StreamFrame) => void>();
  private settling?: NodeJS.Timeout;
  isConnected = true;
  readonly serve = this.local.serve;

  constructor(
    private readonly connection: NatsConnection,
    private readonly identity: Identity,
    private readonly log: Log,
  ) {
    this.wire = new Wire(connection, `farhand.${identity.installation}.`, (error) =>
      log.error("Could not take a message from the bus", error),
    );
    this.calls = new Calls(this.wire, identity.hub, this.local.request);
    this.wire.listen("rejoined", () => this.reportGap());
    void this.followStatus();
  }

  publish<T extends keyof Topics>(topic: T, id: string, message: Topics[T]): void {
    this.local.publish(topic, id, message);
    if (this.isConnected) this.wire.send(`${topic}.${id}`, message);
  }

  subscribe<T extends keyof Topics>(topic: T, id: string, listener: (message: Topics[T]) => void) {
    const subject = `${topic}.${id}`;
    const interest = this.interests.get(subject) ?? { listeners: 0, stop: this.relay(topic, id) };
    this.interests.set(subject, interest);
    interest.listeners++;
    const stop = this.local.subscribe(topic, id, listener);
    return () => {
      stop();
      if (--interest.listeners > 0) return;
      this.interests.delete(subject);
      interest.stop();
    };
  }

  async request(address: Address, call: RelayedCall): Promise<unknown> {
    if (address.hub === this.identity.hub) return this.local.request(address, call);
    if (!this.isConnected) throw new BusDown();
    return this.calls.make(address, call);
  }

  sendFrame(subject: string, frame: StreamFrame): void {
    const here = this.frameListeners.get(subject);
    if (here) here(frame);
    else if (this.isConnected) this.wire.sendBytes(subject, encodeStreamFrame(frame));
  }

  onFrames(subject: string, listener: (frame: StreamFrame) => void): () => void {
    this.frameListeners.set(subject, listener);
    const stop = this.wire.listenForBytes(subject, (message) => {
      const frame = message && decodeStreamFrame(message);
      if (frame) listener(frame);
    });
    return () => {
      this.frameListeners.delete(subject);
      stop();
    };
  }

  async close(): Promise<void> {
    const wasConnected = this.isConnected;
    this.isConnected = false;
    clearTimeout(this.settling);
    this.calls.close();
    this.wire.close();
    // What fails to get out is lost, as any message can be.
    if (wasConnected) await this.connection.flush().catch(() => undefined);
    await this.connection.close();
  }

  private relay<T extends keyof Topics>(topic: T, id: string): () => void {
    return this.wire.listen<Topics[T]>(`${topic}.${id}`, (message) => {
      if (message !== undefined) this.local.publish(topic, id, message);
    });
  }

  private reportGap(): void {
    clearTimeout(this.settling);
    this.settling = setTimeout(() => this.local.publish("gap", EVERYONE, null), SETTLE_MS).unref();
  }

  private async followStatus(): Promise<void> {
    for await (const status of this.connection.status()) {
      if (status.type === "disconnect" && this.isConnected) {
        this.isConnected = false;
        this.calls.abandon();
        this.log.warn(
          "Lost the connection to NATS. Machines on other hubs are out of reach until it is back.",
        );
      } else if (status.type === "reconnect") {
        this.isConnected = true;
        this.wire.send("rejoined", null);
        this.reportGap();
        this.log.info("Connected to NATS again.");
      } else if (status.type === "error") {
        this.log.warn(`NATS reports: ${status.error.message}`);
      }
    }
  }
}
