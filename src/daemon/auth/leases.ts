import { pause } from "../../base/async.ts";
import type { Failure } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import type { Principal } from "./principal.ts";

/** The most ended leases that are remembered. One that is forgotten is reported again at the next heartbeat. */
const REMEMBERED = 10_000;
/** How long a turn waits for the hub's answer, since a link may have died silently. */
const CHECK_MS = 2_000;

export const ACCESS_ENDED: Failure = {
  kind: "denied",
  message: "The access that this was begun with has been ended.",
};
const SHARE_ENDED: Failure = { kind: "denied", message: "Its writer may no longer drive this chat." };

/** A job or a shell, which can outlive the call that began it. */
interface Process {
  end(): Promise<void>;
}

/** Runs work other than processes under leases: turns, queued messages and answers of "always". */
export interface LeaseHolder {
  heldLeases(): (string | undefined)[];
  stopEndedWork(): void;
}

/** Ties remote callers' work to the hub's leases. Work that is under several stops when the first of them ends. */
export class Leases {
  private readonly processes = new Map<Process, Set<string>>();
  private readonly ended = new Set<string>();
  holder?: LeaseHolder;
  /** Asks the hub which of the held leases have ended, and never rejects. The link sets it. */
  check?: () => Promise<void>;

  constructor(private readonly log: Log) {}

  /** Ends the process with this lease, unless it is `gone` by then. A local caller has no lease. */
  tie(process: Process, gone: Promise<unknown>, lease: string | undefined): void {
    if (lease === undefined) return;
    const leases = this.processes.get(process) ?? new Set();
    if (leases.size === 0) void gone.then(() => this.processes.delete(process));
    this.processes.set(process, leases.add(lease));
    // The lease may have ended while the process was starting.
    if (this.ended.has(lease)) this.stop(process);
  }

  /** The leases that something runs or waits under. */
  held(): string[] {
    const ofProcesses = [...this.processes.values()].flatMap((leases) => [...leases]);
    const ofTurns = this.holder?.heldLeases() ?? [];
    return [...new Set([...ofProcesses, ...ofTurns])].filter((lease) => lease !== undefined);
  }

  /** The leases behind the answers of "always" that still stand in a session's history. */
  ofAnswers(history: readonly LoggedEvent[]): string[] {
    const leases = history.flatMap(({ machineOnly }) => machineOnly?.lease ?? []);
    return leases.filter((lease) => !this.hasEnded(lease));
  }

  hasEnded(lease: string | undefined): boolean {
    return lease !== undefined && this.ended.has(lease);
  }

  anyEnded(leases: Iterable<string>): boolean {
    return [...leases].some((lease) => this.ended.has(lease));
  }

  /** Why this principal's message may no longer run. Undefined: it may. */
  refusalOf({ lease, share }: Principal): Failure | undefined {
    if (this.hasEnded(lease)) return ACCESS_ENDED;
    return this.hasEnded(share) ? SHARE_ENDED : undefined;
  }

  /** Waits a short while for the hub to say which leases have ended. */
  async refresh(signal: AbortSignal): Promise<void> {
    if (!this.check) return;
    const answered = new AbortController();
    void this.check().finally(() => answered.abort());
    await pause(CHECK_MS, AbortSignal.any([signal, answered.signal]));
  }

  end(leases: readonly string[]): void {
    const busy = this.held().some((lease) => leases.includes(lease));
    if (this.ended.size > REMEMBERED) this.ended.clear();
    for (const lease of leases) this.ended.add(lease);
    if (!busy) return;
    this.log.info("Someone's access has ended, so what was begun with it is being stopped.");
    for (const [process, tied] of this.processes) if (this.anyEnded(tied)) this.stop(process);
    this.holder?.stopEndedWork();
  }

  /** Called for a new link, since its hub may honour leases that were ended here only for lack of a hub. */
  forgetEnded(): void {
    this.ended.clear();
  }

  private stop(process: Process): void {
    this.processes.delete(process);
    process.end().catch((error) => this.log.error("Could not end a process", error));
  }
}
