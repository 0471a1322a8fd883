import { FarhandError } from "../../base/errors.ts";
import { TokenBucket } from "../../base/token-bucket.ts";
import type { Tables } from "../store/tables.ts";
import type { Meter, SocketKind } from "./meter.ts";

const SOCKETS_PER_HOLDER = 256;
/** A call costs the hub about a tenth of what a request does, and one fan-out makes many. */
const CALLS_PER_REQUEST = 10;

type Credential = Tables["credentials"];

export interface QuotaOptions {
  /** Links and clients together. */
  maxSockets: number;
  /** HTTP requests a second, for each person, machine or, before a sign-in, address. */
  maxRate: number;
}

/** Keeps one caller from using up a hub. Each hub counts for itself, in memory. */
export class Quota {
  private readonly sockets = new Map<string, number>();
  private readonly requests: Allowance;
  private readonly calls: Allowance;
  private open = 0;

  constructor(
    private readonly options: QuotaOptions,
    private readonly meter?: Meter,
  ) {
    this.requests = new Allowance(options.maxRate);
    this.calls = new Allowance(options.maxRate * CALLS_PER_REQUEST);
  }

  /** Throws if another socket would be over a limit. Call it before the upgrade, so that a refusal is an HTTP answer. */
  requireRoomFor(credential: Credential): void {
    const { maxSockets } = this.options;
    if (this.open >= maxSockets)
      throw this.refuse("sockets", `The hub has the ${maxSockets} connections that --max-sockets allows.`);
    if ((this.sockets.get(holderOf(credential)) ?? 0) >= SOCKETS_PER_HOLDER)
      throw this.refuse(
        "own_sockets",
        `You have ${SOCKETS_PER_HOLDER} connections to the hub. Close some first.`,
      );
  }

  /** Counts an open socket, and gives the function to call when it closes. */
  countSocket(kind: SocketKind, credential: Credential): () => void {
    const holder = holderOf(credential);
    const count = (change: 1 | -1) => {
      const held = (this.sockets.get(holder) ?? 0) + change;
      if (held > 0) this.sockets.set(holder, held);
      else this.sockets.delete(holder);
      this.open += change;
      this.meter?.socket(kind, change);
    };
    count(1);
    return () => count(-1);
  }

  spendRequest(caller: Credential | { address: string }): void {
    this.spend(this.requests, "requests", "address" in caller ? caller.address : holderOf(caller));
  }

  spendCall(credential: Credential): void {
    this.spend(this.calls, "calls", holderOf(credential));
  }

  refuse(limit: string, message: string): FarhandError {
    this.meter?.refusal(limit);
    return new FarhandError("rate_limited", message);
  }

  private spend(allowance: Allowance, what: string, caller: string): void {
    if (allowance.spend(caller)) return;
    throw this.refuse(
      what,
      `The hub takes ${allowance.perSecond} ${what} a second from one caller. Try again in a second.`,
    );
  }
}

/** Limits count against the person or the machine, so that making more keys gives no more room. */
function holderOf({ user_id, machine_id, id }: Credential): string {
  return user_id ?? machine_id ?? id;
}

/** How many seconds' worth may be spent at once, and so how long a bucket takes to fill. */
const BURST_SECONDS = 10;

/** A rate for each of many callers. One who has been quiet for long enough is forgotten, since their bucket is full. */
class Allowance {
  private recent = new Map<string, TokenBucket>();
  private earlier = new Map<string, TokenBucket>();
  private turnedAt = performance.now();

  constructor(readonly perSecond: number) {}

  /** False if the caller has none left. */
  spend(caller: string): boolean {
    const { perSecond } = this;
    const now = performance.now();
    if (now - this.turnedAt > BURST_SECONDS * 1000) {
      this.earlier = this.recent;
      this.recent = new Map();
      this.turnedAt = now;
    }
    const bucket =
      this.recent.get(caller) ??
      this.earlier.get(caller) ??
      new TokenBucket({ perSecond, burst: perSecond * BURST_SECONDS });
    this.recent.set(caller, bucket);
    return bucket.take();
  }
}
