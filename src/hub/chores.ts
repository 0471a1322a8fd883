import { pause } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import type { Log } from "../platform/log.ts";
import { StoreError } from "./store/failures.ts";

/** The work that a hub repeats for as long as it runs. */
export class Chores {
  private readonly stopping = new AbortController();
  private readonly loops: Promise<void>[] = [];

  constructor(private readonly log: Log) {}

  /**
   * Runs now, and then this long after each run has ended. A failure that lasts is logged once.
   * Gives a function that brings the next run forward.
   */
  repeat(what: string, everyMs: number, work: (stopping: AbortSignal) => Promise<void>): () => void {
    const { signal } = this.stopping;
    let waiting = new AbortController();
    const hurry = () => waiting.abort();
    signal.addEventListener("abort", hurry);
    const loop = async () => {
      for (let failing = false; !signal.aborted; await pause(everyMs, waiting.signal)) {
        if (waiting.signal.aborted) waiting = new AbortController();
        try {
          await work(signal);
          if (failing) this.log.info(`The hub can ${what} again.`);
          failing = false;
        } catch (error) {
          if (!failing) this.report(`Could not ${what}`, error);
          failing = true;
        }
      }
    };
    this.loops.push(loop());
    return hurry;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
  }

  private report(message: string, error: unknown): void {
    if (error instanceof StoreError)
      this.log.warn(`${message}. ${error.message} (${messageOf(error.cause)})`);
    else this.log.error(message, error);
  }
}
