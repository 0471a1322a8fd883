import { inParallel, untilAborted } from "../../base/async.ts";
import { isKind, messageOf } from "../../base/errors.ts";
import type { Connection } from "../../client/connection.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Glance } from "../../protocol/records.ts";

/** A reading is renewed after a heartbeat, and is dropped after two, so that none is shown as current for longer. */
const RENEW_MS = LIMITS.heartbeatMs;
const EXPIRE_MS = 2 * RENEW_MS;
const REVIEW_MS = 3_000;
/** A row that only passes in a scroll is not asked about. */
const SETTLE_MS = 150;
const ANSWER_MS = 5_000;

/** A machine's figures, or why it gave none: in a word or two, and in full. */
export type Reading = { at: number; glance?: Glance; refusal?: { brief: string; message: string } };

/**
 * The figures of the machines whose rows are in view. Each machine is asked as the person, so it decides what they
 * see. The hub keeps nothing, and a tab costs the same however large the fleet is; a hidden one costs nothing.
 */
export class Readings {
  private readonly readings = new Map<string, Reading>();
  private readonly asking = new Map<string, Promise<Glance | undefined>>();
  private readonly watchers = new Map<string, () => void>();
  private timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly hub: Pick<Connection, "call">) {}

  /** Undefined: there is none that is current. */
  get(machine: string): Reading | undefined {
    const reading = this.readings.get(machine);
    return reading && ageOf(reading) < EXPIRE_MS ? reading : undefined;
  }

  /** Keeps a machine's reading current, until the function that it gives is called. */
  watch(machine: string, onChange: () => void): () => void {
    if (this.watchers.size === 0) document.addEventListener("visibilitychange", this.review);
    this.watchers.set(machine, onChange);
    this.reviewIn(SETTLE_MS);
    return () => {
      if (this.watchers.get(machine) === onChange) this.watchers.delete(machine);
      if (this.watchers.size > 0) return;
      clearTimeout(this.timer);
      document.removeEventListener("visibilitychange", this.review);
    };
  }

  /** Asks all these machines once, for sorting. Those that give no figures are left out. */
  async survey(machines: string[], signal: AbortSignal): Promise<Map<string, Glance>> {
    const found = new Map<string, Glance>();
    await inParallel(machines, LIMITS.parallelMachines, async (machine) => {
      const glance = signal.aborted ? undefined : await this.ask(machine);
      if (glance) found.set(machine, glance);
    });
    return found;
  }

  private readonly review = (): void => {
    for (const [machine, onChange] of this.watchers) {
      const reading = this.readings.get(machine);
      if (reading && ageOf(reading) < RENEW_MS) continue;
      // It may have expired.
      onChange();
      if (!document.hidden) void this.ask(machine);
    }
    this.reviewIn(REVIEW_MS);
  };

  private reviewIn(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.review, ms);
  }

  private ask(machine: string): Promise<Glance | undefined> {
    const answer = this.asking.get(machine) ?? this.read(machine).finally(() => this.asking.delete(machine));
    this.asking.set(machine, answer);
    return answer;
  }

  private async read(machine: string): Promise<Glance | undefined> {
    const at = Date.now();
    const answer = untilAborted(this.hub.call("vitals.read", { machine }), AbortSignal.timeout(ANSWER_MS));
    const reading: Reading = await answer.then(
      (glance) => ({ at, glance }),
      (error) => ({ at, refusal: { brief: briefly(error), message: messageOf(error) } }),
    );
    this.readings.set(machine, reading);
    this.watchers.get(machine)?.();
    return reading.glance;
  }
}

/** By the wall clock, which goes on while a laptop sleeps. If it is set back, the reading ages too. */
function ageOf({ at }: Reading): number {
  return Math.abs(Date.now() - at);
}

function briefly(error: unknown): string {
  if (isKind(error, "password_required")) return "Locked";
  if (isKind(error, "denied")) return "Not yours to see";
  return isKind(error, "unsupported") ? "Too old to say" : "No answer";
}
