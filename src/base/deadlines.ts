import { untilAborted } from "./async.ts";
import { randomId } from "./ids.ts";

/** The longest delay that a timer takes. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

interface Countdown {
  leftMs: number;
  onExpiry(): void;
  running?: { timer: ReturnType<typeof setTimeout>; since: number };
}

/** Deadlines that stand still while a card waits for a person, and no setting of the clock moves them. */
export class Deadlines {
  private readonly countdowns = new Map<string, Countdown>();
  private paused = false;

  constructor(private readonly onFailure: (error: unknown) => void) {}

  set(id: string, ms: number, onExpiry: () => void): void {
    this.countdowns.set(id, { leftMs: ms, onExpiry });
    if (!this.paused) this.resume();
  }

  /** Resolves when that much time has been counted down, or the signal aborts. */
  wait(ms: number, signal: AbortSignal): Promise<void> {
    const id = `wait ${randomId()}`;
    const expired = new Promise<void>((resolve) => this.set(id, ms, resolve));
    return untilAborted(expired, signal).catch(() => this.delete(id));
  }

  msLeft(id: string): number | undefined {
    const { leftMs, running } = this.countdowns.get(id) ?? {};
    return leftMs === undefined ? undefined : leftMs - (running ? performance.now() - running.since : 0);
  }

  delete(id: string): void {
    clearTimeout(this.countdowns.get(id)?.running?.timer);
    this.countdowns.delete(id);
  }

  clear(): void {
    for (const id of this.countdowns.keys()) this.delete(id);
  }

  pause(): void {
    this.paused = true;
    for (const countdown of this.countdowns.values()) {
      if (!countdown.running) continue;
      clearTimeout(countdown.running.timer);
      countdown.leftMs -= performance.now() - countdown.running.since;
      countdown.running = undefined;
    }
  }

  resume(): void {
    this.paused = false;
    for (const [id, countdown] of this.countdowns) {
      const delay = Math.min(Math.max(0, countdown.leftMs), MAX_TIMER_MS);
      countdown.running ??= {
        timer: setTimeout(() => this.expire(id, countdown), delay),
        since: performance.now(),
      };
    }
  }

  private expire(id: string, { onExpiry }: Countdown): void {
    this.delete(id);
    try {
      onExpiry();
    } catch (error) {
      this.onFailure(error);
    }
  }
}
