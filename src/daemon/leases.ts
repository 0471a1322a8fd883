import { pause } from "../base/async.ts";
import { type Failure, FarhandError } from "../base/errors.ts";
import type { Log } from "../platform/log.ts";
import type { Jobs } from "../tools/commands/job-table.ts";
import type { ActiveSession, ActiveSessions, TurnRunner } from "./sessions/active-sessions.ts";

/** A lease that is forgotten here is found to have ended again at the next heartbeat. */
const REMEMBERED = 10_000;
/** A link that has silently died must not hold a turn up. */
const CHECK_MS = 2_000;

const ACCESS_ENDED: Failure = {
  kind: "denied",
  message: "The access that this was begun with has been ended.",
};
const SHARE_ENDED: Failure = { kind: "denied", message: "Its writer may no longer drive this chat." };

/** A job or a shell, which can outlive the call that began it. */
interface Process {
  end(): Promise<void>;
}

/**
 * Ties what remote callers begin to the hub's leases, and stops it when they end: turns with their cards, queued
 * messages, jobs, shells and answers of "always". Work that several leases have a hand in stops with the first.
 */
export class Leases {
  private readonly processes = new Map<Process, Set<string>>();
  private readonly ended = new Set<string>();
  /** Asks the hub, if it can be reached, which of those that are held have ended. The link sets it. */
  check?: () => Promise<void>;

  constructor(
    private readonly sessions: () => ActiveSessions,
    private readonly log: Log,
  ) {}

  /** Those that something runs or waits under. */
  held(): string[] {
    const ofProcesses = [...this.processes.values()].flatMap((leases) => [...leases]);
    const ofTurns = this.sessions()
      .all()
      .flatMap((session) => [
        ...session.turns.leases,
        ...session.turns.queued.flatMap(({ terms }) => [terms.lease, terms.share]),
        ...this.ofAnswers(session),
      ]);
    return [...new Set([...ofProcesses, ...ofTurns])].filter((lease) => lease !== undefined);
  }

  hasEnded(lease: string | undefined): boolean {
    return lease !== undefined && this.ended.has(lease);
  }

  /** The process ends with this lease, unless it is `gone` by then. A local caller has none. */
  tie(process: Process, gone: Promise<unknown>, lease: string | undefined): void {
    if (lease === undefined) return;
    const leases = this.processes.get(process) ?? new Set();
    if (leases.size === 0) void gone.then(() => this.processes.delete(process));
    this.processes.set(process, leases.add(lease));
    // It was still starting when the lease ended.
    if (this.ended.has(lease)) this.stop(process);
  }

  end(leases: readonly string[]): void {
    const busy = this.held().some((lease) => leases.includes(lease));
    if (this.ended.size > REMEMBERED) this.ended.clear();
    for (const lease of leases) this.ended.add(lease);
    if (!busy) return;
    this.log.info("Someone's access has ended, so what was begun with it is being stopped.");
    for (const [process, tied] of this.processes) if (this.anyEnded(tied)) this.stop(process);
    const sessions = this.sessions().all();
    // Stopping takes no write, so it comes before what a full disk could refuse.
    for (const { turns } of sessions)
      if (this.anyEnded(turns.leases)) turns.stopCurrent({ status: "cancelled", error: ACCESS_ENDED });
    try {
      for (const { turns } of sessions) turns.withdrawWhere(({ terms }) => this.refusalOf(terms));
    } catch (error) {
      this.log.error("Could not withdraw a message", error);
    }
  }

  /** For a new link, whose hub may honour leases that were ended here only for lack of one. */
  forgetEnded(): void {
    this.ended.clear();
  }

  /** Makes a runner refuse a message whose lease has ended, and tie the jobs that a turn leaves behind to the turn's. */
  guard(runner: TurnRunner, jobs: Jobs): TurnRunner {
    return {
      admit: (row, message) => {
        const refusal = this.refusalOf(message.terms);
        if (refusal) throw FarhandError.from(refusal);
        return runner.admit(row, message);
      },
      run: async (session, turn) => {
        // An idle session holds no lease, so nothing has been heard of those behind its answers.
        if (this.ofAnswers(session).length > 0) {
          await Promise.race([this.check?.(), pause(CHECK_MS, turn.signal)]);
          turn.signal.throwIfAborted();
        }
        const earlier = jobs.of(session.row.id);
        return runner.run(session, turn).finally(() => {
          for (const job of jobs.of(session.row.id).filter((job) => !earlier.includes(job)))
            for (const lease of session.turns.leases) this.tie(job, job.finished, lease);
        });
      },
    };
  }

  /** Those behind the answers of "always" that still stand in a session. */
  private ofAnswers({ log }: ActiveSession): string[] {
    const leases = log.history().flatMap(({ machineOnly }) => machineOnly?.lease ?? []);
    return leases.filter((lease) => !this.hasEnded(lease));
  }

  private refusalOf({ lease, share }: { lease?: string; share?: string }): Failure | undefined {
    if (this.hasEnded(lease)) return ACCESS_ENDED;
    return this.hasEnded(share) ? SHARE_ENDED : undefined;
  }

  private anyEnded(leases: Iterable<string | undefined>): boolean {
    return [...leases].some((lease) => this.hasEnded(lease));
  }

  private stop(process: Process): void {
    this.processes.delete(process);
    process.end().catch((error) => this.log.error("Could not end a process", error));
  }
}
