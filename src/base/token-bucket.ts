/** Allows `burst` things at once, and `perSecond` in the long run. */
export class TokenBucket {
  private tokens: number;
  private filledAt = performance.now();

  constructor(private readonly rate: { perSecond: number; burst: number }) {
    this.tokens = rate.burst;
  }

  /** False if the rate has been used up. */
  take(): boolean {
    const { perSecond, burst } = this.rate;
    const now = performance.now();
    this.tokens = Math.min(burst, this.tokens + ((now - this.filledAt) / 1000) * perSecond);
    this.filledAt = now;
    if (this.tokens < 1) return false;
    this.tokens--;
    return true;
  }
}
