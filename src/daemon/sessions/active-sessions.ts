import type { Ending } from "../../agent/ending.ts";
import { Deadlines } from "../../base/deadlines.ts";
import { type Failure, FarhandError, isKind, messageOf, toFailure } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { typedCommand } from "../../protocol/messages.ts";
import type { Masker } from "../../secrets/masker.ts";
import { Cards } from "./cards.ts";
import { SessionLog } from "./log.ts";
import { recover } from "./recovery.ts";
import type { SessionStore } from "./store.ts";
import type { Subscriptions } from "./subscriptions.ts";
import type { SessionRow } from "./summary.ts";
import { type Message, type RunningTurn, type TurnHooks, TurnQueue } from "./turn-queue.ts";

const RECOVERY_RETRY_MS = 1_000;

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
  /** Sessions whose turn is over, with no room on the disk to say so. */
  private readonly stranded = new Map<string, Failure>();
  private recoveryRetry?: NodeJS.Timeout;
  /** The hub has said, since the daemon started, which leases have ended. */
  private checked = false;
  private closed = false;

  constructor(
    private readonly store: SessionStore,
    private readonly masker: Masker,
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
      if (!known && (row.turn_seq !== null || row.queued > 0))
        recover(session.log, session.turns, { checked: this.checked }, this.stranded.get(row.id));
      this.stranded.delete(row.id);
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

  /** A turn is running. A queue that waits for the hub doesn't count. */
  get busy(): boolean {
    return this.all().some(({ turns }) => turns.running);
  }

  /** Starts the queues that waited since a restart to hear that their leases hold. */
  releaseHeld(): void {
    this.checked = true;
    for (const { turns } of this.all()) turns.release();
  }

  recoverAll(): void {
    for (const row of this.store.unfinished().filter(({ id }) => !this.active.has(id))) {
      try {
        this.use(row, () => this.logger.info(`Recovered ${row.id}.`));
      } catch (error) {
        this.reportUnfinished(row.id, error);
      }
    }
  }

  async end(id: string, ending: Ending): Promise<void> {
    await this.active.get(id)?.turns.close(ending);
  }

  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.recoveryRetry);
    await Promise.all([...this.active.keys()].map((id) => this.end(id, { status: "interrupted" })));
  }

  private activate(row: SessionRow): ActiveSession {
    const onLogFailure = (error: unknown) => {
      const message = `The session's log could not be written: ${messageOf(error)}`;
      const failure: Failure = isKind(error, "disk_full") ? toFailure(error) : { kind: "internal", message };
      turns.stopCurrent({ status: "error", error: failure });
    };
    const { reserve } = this.store;
    const onFull = () => onLogFailure(reserve.fullError);
    const log = new SessionLog(
      row.id,
      this.store,
      this.masker,
      (appended) => this.subscriptions.publish(appended),
      onLogFailure,
    );
    const deadlines = new Deadlines(onLogFailure);
    const turns = new TurnQueue(log, deadlines, {
      admit: (message) => {
        if (!reserve.review() && !isCommand(message)) throw reserve.fullError;
        return this.runner.admit(log.summary(), message);
      },
      run: (turn) => {
        if (!isCommand(turn.message)) reserve.on("spent", onFull);
        return this.runner.run(session, turn).finally(() => reserve.off("spent", onFull));
      },
      onIdle: (error) => {
        if (error) this.reportUnfinished(row.id, error);
        this.active.delete(row.id);
      },
    });
    const session: ActiveSession = { row, log, turns, cards: new Cards(log, deadlines) };
    this.active.set(row.id, session);
    return session;
  }

  private reportUnfinished(id: string, error: unknown): void {
    if (!isKind(error, "disk_full")) {
      this.logger.error(`Could not finish the turn in ${id}`, error);
      return;
    }
    if (!this.stranded.has(id)) this.logger.warn(`Could not finish the turn in ${id}. ${error.message}`);
    this.stranded.set(id, toFailure(error));
    clearTimeout(this.recoveryRetry);
    if (!this.closed) this.recoveryRetry = setTimeout(() => this.recoverAll(), RECOVERY_RETRY_MS);
  }
}

/** One command, with no model. It may be the one that makes room, so it may use the reserve. */
function isCommand({ text, terms }: Message): boolean {
  return terms.exec !== undefined || typedCommand(text) !== undefined;
}
