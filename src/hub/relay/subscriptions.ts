import { FarhandError } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Broadcast, Bus } from "../bus/bus.ts";

/** How many notices are held while the machine is asked. Dropping older ones costs the client only another page. */
const MAX_HELD = 64;

interface Subscription {
  /** These end its listening on the bus. */
  stops: (() => void)[];
  /** Present until the machine has said that this client may see the session. */
  held?: Broadcast[];
}

/** The sessions that one client follows. */
export class Subscriptions {
  private readonly subscriptions = new Map<string, Subscription>();
  private closed = false;

  constructor(
    private readonly bus: Bus,
    private readonly deliver: (notice: Broadcast) => void,
  ) {}

  /** The sessions that the machine has let this client see. */
  get sessions(): string[] {
    return [...this.subscriptions].flatMap(([session, { held }]) => (held ? [] : session));
  }

  /** Listens from before the machine is asked, so that nothing falls between its page and the live events. */
  async start<T>(session: string, askMachine: () => Promise<T>): Promise<T> {
    const subscription = this.subscriptions.get(session) ?? this.listen(session);
    try {
      const page = await askMachine();
      for (const notice of subscription.held ?? []) this.deliver(notice);
      subscription.held = undefined;
      return page;
    } catch (error) {
      if (this.subscriptions.get(session) === subscription) this.stop(session);
      throw error;
    }
  }

  stop(session: string): void {
    for (const stop of this.subscriptions.get(session)?.stops ?? []) stop();
    this.subscriptions.delete(session);
  }

  close(): void {
    this.closed = true;
    for (const session of this.subscriptions.keys()) this.stop(session);
  }

  private listen(session: string): Subscription {
    if (this.closed) throw new FarhandError("lost", "The window has closed.");
    if (this.subscriptions.size >= LIMITS.subscriptionsPerClient) {
      throw new FarhandError("too_large", `A window can follow ${this.subscriptions.size} sessions at once.`);
    }
    const stops = [
      this.bus.subscribe("session", session, (notice) => {
        if (subscription.held) subscription.held = [...subscription.held.slice(1 - MAX_HELD), notice];
        else this.deliver(notice);
      }),
      this.bus.subscribe("narrowed", session, () => this.stop(session)),
    ];
    const subscription: Subscription = { stops, held: [] };
    this.subscriptions.set(session, subscription);
    return subscription;
  }
}

const PERIOD_MS = 1_000;
const NOTICES_PER_PERIOD = 5;

/**
 * Tells one client which machines have changed. When a whole fleet links at once, it hears of each machine whose
 * sessions it follows, and of only a few others, since any one notice makes it ask for all that has changed.
 */
export class MachineNews {
  private readonly followed = new Set<string>();
  private period?: NodeJS.Timeout;
  private told = 0;
  private heldBack?: string;

  constructor(private readonly tell: (machine: string) => void) {}

  /** A subscription that was refused counts too: the client is waiting for a reason to try again. */
  follow(machine: string): void {
    this.followed.delete(machine);
    this.followed.add(machine);
    const [oldest = ""] = this.followed;
    if (this.followed.size > LIMITS.subscriptionsPerClient) this.followed.delete(oldest);
  }

  changed(machine: string): void {
    this.period ??= setTimeout(() => this.endPeriod(), PERIOD_MS).unref();
    if (this.followed.has(machine) || ++this.told <= NOTICES_PER_PERIOD) this.tell(machine);
    else this.heldBack = machine;
  }

  close(): void {
    clearTimeout(this.period);
  }

  private endPeriod(): void {
    if (this.heldBack) this.tell(this.heldBack);
    this.period = undefined;
    this.heldBack = undefined;
    this.told = 0;
  }
}
