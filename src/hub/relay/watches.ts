import { FarhandError } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Broadcast, Bus } from "./bus.ts";

/** Dropping older ones costs the window only another page. */
const MAX_HELD = 64;

interface Watch {
  stop(): void;
  /** Present until the machine has said that this window may see the session. */
  held?: Broadcast[];
}

/** The sessions that one window follows. */
export class Watches {
  private readonly watches = new Map<string, Watch>();
  private closed = false;

  constructor(
    private readonly bus: Bus,
    private readonly deliver: (notice: Broadcast) => void,
  ) {}

  /** Those that the machine has let this window see. */
  get sessions(): string[] {
    return [...this.watches].flatMap(([session, { held }]) => (held ? [] : session));
  }

  /** Listens from before the machine is asked, so that nothing falls between its page and the live events. */
  async start<T>(session: string, askMachine: () => Promise<T>): Promise<T> {
    const watch = this.watches.get(session) ?? this.listen(session);
    try {
      const page = await askMachine();
      for (const notice of watch.held ?? []) this.deliver(notice);
      watch.held = undefined;
      return page;
    } catch (error) {
      if (this.watches.get(session) === watch) this.stop(session);
      throw error;
    }
  }

  stop(session: string): void {
    this.watches.get(session)?.stop();
    this.watches.delete(session);
  }

  close(): void {
    this.closed = true;
    for (const session of this.watches.keys()) this.stop(session);
  }

  private listen(session: string): Watch {
    if (this.closed) throw new FarhandError("lost", "The window has closed.");
    if (this.watches.size >= LIMITS.subscriptionsPerWindow) {
      throw new FarhandError("too_large", `A window can follow ${this.watches.size} sessions at once.`);
    }
    const stops = [
      this.bus.subscribe("session", session, (notice) => {
        if (watch.held) watch.held = [...watch.held.slice(1 - MAX_HELD), notice];
        else this.deliver(notice);
      }),
      this.bus.subscribe("narrowed", session, () => this.stop(session)),
    ];
    const watch: Watch = {
      held: [],
      stop() {
        for (const stop of stops) stop();
      },
    };
    this.watches.set(session, watch);
    return watch;
  }
}
