import { FarhandError } from "../base/errors.ts";
import { TokenBucket } from "../base/token-bucket.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ThisMachine } from "./machine.ts";

/** Bounds each person's calls, so that one runaway script leaves the machine to the others. */
export class Throttle {
  private readonly people = new Map<string, { rate: TokenBucket; unanswered: number }>();

  constructor(private readonly machine: ThisMachine) {}

  async run<T>(person: string, call: () => Promise<T>): Promise<T> {
    const use = this.people.get(person) ?? { rate: new TokenBucket(LIMITS.machineCalls), unanswered: 0 };
    this.people.set(person, use);
    if (use.unanswered >= LIMITS.unansweredCalls)
      this.refuse(`has ${use.unanswered} of your calls waiting for an answer`);
    if (!use.rate.take())
      this.refuse(`takes ${LIMITS.machineCalls.perSecond} calls a second from one person`);
    use.unanswered++;
    try {
      return await call();
    } finally {
      use.unanswered--;
    }
  }

  private refuse(why: string): never {
    throw new FarhandError("rate_limited", `${this.machine.hostname()} ${why}. Try again in a second.`);
  }
}
