import { Deadlines } from "../../base/deadlines.ts";
import { type Failure, FarhandError, isKind, messageOf, toFailure } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Masker } from "../../secrets/masker.ts";
import { ACCESS_ENDED, type LeaseHolder, type Leases } from "../auth/leases.ts";
import { OpenCards } from "../cards/open-cards.ts";
import { SessionLog } from "../store/log.ts";
import type { SessionRow } from "../store/session-row.ts";
import type { Appended, SessionStore } from "../store/store.ts";
import type { Subscriptions } from "./subscriptions.ts";
import {
  engineOf,
  type Message,
  type RunningTurn,
  type Survivors,
  TurnQueue,
  type TurnStart,
} from "./turn-queue.ts";

const RECOVERY_RETRY_MS = 1_000;

export interface ActiveSession {
  /** The row from when the session became active. `log.summary()` gives the current one. */
  row: SessionRow;
  log: SessionLog;
  cards: OpenCards;
  deadlines: Deadlines;
  turns: TurnQueue;
}

/** Carries out turns. `engines/` implements it, so that sessions need know nothing of models, tools or the gate. */
export interface TurnRunner {
  admit(row: SessionRow, message: Message): TurnStart;
  run(session: ActiveSession, turn: RunningTurn): Promise<void>;
  /** The calls of a session's open turn whose commands are in a keeper. */
  survivors(session: ActiveSession): Survivors;
}

/** The sessions that have work to do. An idle session is only rows on disk. */
export class ActiveSessions implements LeaseHolder {
  private readonly active = new Map<string, ActiveSession>();
  /** Sessions whose turn is over, with no room on the disk to say so. */
  private readonly unrecorded = new Map<string, Failure>();
  private recoveryRetry?: NodeJS.Timeout;
  /** The hub has said, since the daemon started, which leases have ended. */
  private leasesChecked = false;
  private closed = false;

  constructor(
    private readonly store: SessionStore,
    private readonly masker: Masker,
    private readonly subscriptions: Subscriptions,
    private readonly leases: Leases,
    private readonly runner: TurnRunner,
    private readonly logger: Log,
  ) {
    leases.holder = this;
  }

  /** Does something with a session, first recovering it if its log shows work that nothing is doing. */
  use<T>(row: SessionRow, work: (session: ActiveSession) => T): T {
    // `lost` makes the caller send it again, to the daemon that comes next.
    if (this.closed) throw new FarhandError("lost", "The daemon is stopping.");
    const known = this.active.get(row.id);
    const session = known ?? this.activate(row);
    try {
      if (!known && (row.turn_seq !== null || row.queued > 0))
        session.turns.recover({ leasesChecked: this.leasesChecked, error: this.unrecorded.get(row.id) });
      this.unrecorded.delete(row.id);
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

  heldLeases(): (string | undefined)[] {
    return this.all().flatMap(({ turns, log }) => [
      ...turns.leases,
      ...turns.queuedLeases,
      ...this.leases.ofAnswers(log.history()),
    ]);
  }

  stopEndedWork(): void {
    const queues = this.all().map(({ turns }) => turns);
    // Turns are stopped first, since that takes no write that a full disk could refuse.
    for (const turns of queues)
      if (this.leases.anyEnded(turns.leases)) turns.stopCurrent({ status: "cancelled", error: ACCESS_ENDED });
    try {
      for (const turns of queues) turns.withdrawWhere(({ principal }) => this.leases.refusalOf(principal));
    } catch (error) {
      this.logger.error("Could not withdraw a message", error);
    }
  }

  /** Starts the queues that have waited since a restart to hear that their leases hold. */
  releaseHeld(): void {
    this.leasesChecked = true;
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

  /** Ends every turn, except that one with a running command is left for the next daemon to finish. */
  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.recoveryRetry);
    for (const session of this.all())
      if (this.runner.survivors(session).calls.length > 0) session.log.handOver();
    await Promise.all(this.all().map(({ turns }) => turns.close({ status: "interrupted" })));
  }

  private activate(row: SessionRow): ActiveSession {
    const onLogFailure = (error: unknown) => {
      const message = `The session's log could not be written: ${messageOf(error)}`;
      const failure: Failure = isKind(error, "disk_full") ? toFailure(error) : { kind: "internal", message };
      turns.stopCurrent({ status: "error", error: failure });
    };
    const { reserve } = this.store;
    const onFull = () => onLogFailure(reserve.fullError);
    const publish = (appended: Appended) => this.subscriptions.publish(appended);
    const log = new SessionLog(row.id, this.store, this.masker, publish, onLogFailure);
    // A command may be the one that makes room on a full disk, so it may use the reserve.
    const needsRoom = (message: Message) => engineOf(message) !== "command";
    const deadlines = new Deadlines(onLogFailure);
    const turns = new TurnQueue(log, deadlines, {
      admit: (message) => {
        if (!reserve.review() && needsRoom(message)) throw reserve.fullError;
        return this.runner.admit(log.summary(), message);
      },
      run: (turn) => {
        if (needsRoom(turn.message)) reserve.on("spent", onFull);
        return this.runner.run(session, turn).finally(() => {
          reserve.off("spent", onFull);
          session.cards.endTurn();
        });
      },
      survivors: () => this.runner.survivors(session),
      onIdle: (error) => {
        if (error) this.reportUnfinished(row.id, error);
        this.active.delete(row.id);
      },
    });
    const session: ActiveSession = { row, log, turns, deadlines, cards: new OpenCards(log, deadlines) };
    this.active.set(row.id, session);
    return session;
  }

  private reportUnfinished(id: string, error: unknown): void {
    if (!isKind(error, "disk_full")) {
      this.logger.error(`Could not finish the turn in ${id}`, error);
      return;
    }
    if (!this.unrecorded.has(id)) this.logger.warn(`Could not finish the turn in ${id}. ${error.message}`);
    this.unrecorded.set(id, toFailure(error));
    clearTimeout(this.recoveryRetry);
    if (!this.closed) this.recoveryRetry = setTimeout(() => this.recoverAll(), RECOVERY_RETRY_MS);
  }
}
