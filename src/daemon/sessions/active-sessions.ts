import type { Ending } from "../../agent/ending.ts";
import type { Log } from "../../platform/log.ts";
import { Deadlines } from "../../protocol/deadlines.ts";
import { FarhandError, messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Cards } from "./cards.ts";
import { SessionLog } from "./log.ts";
import { recover } from "./recovery.ts";
import type { SessionStore } from "./store.ts";
import type { Subscriptions } from "./subscriptions.ts";
import type { SessionRow } from "./summary.ts";
import { type Message, type RunningTurn, type TurnHooks, TurnQueue } from "./turn-queue.ts";

export interface ActiveSession {
  /** As it was when the session became active. `log.summary()` is as it is now. */
  row: SessionRow;
  log: SessionLog;
  cards: Cards;
  turns: TurnQueue;
}

/** What a turn does, which the sessions themselves know nothing of. */
export interface TurnRunner {
  admit(row: SessionRow, message: Message): ReturnType<TurnHooks["admit"]>;
  run(session: ActiveSession, turn: RunningTurn): Promise<void>;
}

/** The sessions that have work to do. An idle session is only rows on disk. */
export class ActiveSessions {
  private readonly active = new Map<string, ActiveSession>();
  private closed = false;

  constructor(
    private readonly store: SessionStore,
    private readonly subscriptions: Subscriptions,
    private readonly runner: TurnRunner,
    private readonly logger: Log,
  ) {}

  /** Does something with a session, first recovering it if its log shows work that nothing is doing. */
  use<T>(row: SessionRow, work: (session: ActiveSession) => T): T {
    // `lost` makes the caller send it again, to the daemon that comes next.
    if (this.closed) throw new FarhandError("lost", "The daemon is stopping.");
    const known = this.active.get(row.id);
    const session = known ?? this.activate(row);
    try {
      if (!known && (row.turn_seq !== null || row.queued > 0)) recover(session.log, session.turns);
      return work(session);
    } finally {
      if (session.turns.idle && !known) this.active.delete(row.id);
    }
  }

  /** Takes a message into a session, if the machine has room for one more that is running. */
  accept(row: SessionRow, ...message: Parameters<TurnQueue["accept"]>): number {
    if (this.active.size >= LIMITS.runningSessions && !this.active.has(row.id)) {
      const advice = "Wait for one to end, or stop one.";
      throw new FarhandError(
        "too_large",
        `${this.active.size} sessions are running on this machine. ${advice}`,
      );
    }
    return this.use(row, ({ turns }) => turns.accept(...message));
  }

  find(id: string): ActiveSession | undefined {
    return this.active.get(id);
  }

  all(): ActiveSession[] {
    return [...this.active.values()];
  }

  recoverAll(): void {
    for (const row of this.store.unfinished()) this.use(row, () => this.logger.info(`Recovered ${row.id}.`));
  }

  async end(id: string, ending: Ending): Promise<void> {
    await this.active.get(id)?.turns.close(ending);
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.active.keys()].map((id) => this.end(id, { status: "interrupted" })));
  }

  private activate(row: SessionRow): ActiveSession {
    const onLogFailure = (error: unknown) => {
      const message = `The session's log could not be written: ${messageOf(error)}`;
      turns.stopCurrent({ status: "error", error: { kind: "internal", message } });
    };
    const log = new SessionLog(
      row.id,
      this.store,
      (appended) => this.subscriptions.publish(appended),
      onLogFailure,
    );
    const deadlines = new Deadlines(onLogFailure);
    const turns = new TurnQueue(log, deadlines, {
      admit: (message) => this.runner.admit(log.summary(), message),
      run: (turn) => this.runner.run(session, turn),
      onIdle: (error) => {
        if (error) this.logger.error(`Could not finish the turn in ${row.id}`, error);
        this.active.delete(row.id);
      },
    });
    const session: ActiveSession = { row, log, turns, cards: new Cards(log, deadlines) };
    this.active.set(row.id, session);
    return session;
  }
}
