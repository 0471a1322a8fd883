/** How many seconds' worth may be spent at once. */
const BURST_SECONDS = 10;

/** A rate for each of many callers. All that it keeps of one is the time at which they will be paid up. */
export class Allowance {
  private readonly paidUpAt = new Map<string, number>();

  constructor(readonly perSecond: number) {}

  /** False if the caller has none left. A refusal costs them nothing. */
  spend(caller: string, now = performance.now()): boolean {
    const next = Math.max(now, this.paidUpAt.get(caller) ?? 0) + 1000 / this.perSecond;
    if (next - now > BURST_SECONDS * 1000) return false;
    this.paidUpAt.set(caller, next);
    return true;
  }

  forgetIdle(now = performance.now()): void {
    for (const [caller, time] of this.paidUpAt) if (time <= now) this.paidUpAt.delete(caller);
  }
}
