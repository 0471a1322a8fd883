import { LIMITS } from "../../protocol/limits.ts";

const PERIOD_MS = 1_000;
const NOTICES_PER_PERIOD = 5;

/**
 * Tells one window which machines have changed. When a whole fleet links at once, it hears of each machine whose
 * sessions it follows, and of only a few others, since any one notice makes it list them all again.
 */
export class MachineNews {
  private readonly followed = new Set<string>();
  private period?: NodeJS.Timeout;
  private told = 0;
  private heldBack?: string;

  constructor(private readonly tell: (machine: string) => void) {}

  /** A subscription that was refused counts too: the window is waiting for a reason to try again. */
  follow(machine: string): void {
    this.followed.delete(machine);
    this.followed.add(machine);
    const [oldest = ""] = this.followed;
    if (this.followed.size > LIMITS.subscriptionsPerWindow) this.followed.delete(oldest);
  }

  changed(machine: string): void {
    this.period ??= setTimeout(() => this.endPeriod(), PERIOD_MS).unref();
    if (this.followed.has(machine) || ++this.told <= NOTICES_PER_PERIOD) this.tell(machine);
    else this.heldBack = machine;
  }

  private endPeriod(): void {
    if (this.heldBack) this.tell(this.heldBack);
    this.period = undefined;
    this.heldBack = undefined;
    this.told = 0;
  }
}
