import { TokenBucket } from "../../base/token-bucket.ts";

/** How many seconds' worth may be spent at once, and so how long a bucket takes to fill. */
const BURST_SECONDS = 10;

/** A rate for each of many callers. One who has been quiet for long enough is forgotten, since their bucket is full. */
export class Allowance {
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
