import { pause } from "../../base/async.ts";

/** A rest is three times as long as the work, so terminals together take about a quarter of the daemon's time at most. */
const REST_FACTOR = 3;
/** Rests are saved up, so that a key's echo waits for none. */
const MIN_REST_MS = 10;

/** Does the work of all terminals one step at a time, and rests in between, so that a flood of output can't hold up chats. */
export class Pacer {
  private last: Promise<unknown> = Promise.resolve();
  private owed = 0;

  /** A step that waits for its work to start reports the time that it truly took. */
  run<T>(step: (took: (ms: number) => void) => T | Promise<T>): Promise<T> {
    const done = this.last.then(async () => {
      const started = performance.now();
      let reported: number | undefined;
      const result = await step((ms) => {
        reported = ms;
      });
      this.owed += REST_FACTOR * (reported ?? performance.now() - started);
      return result;
    });
    const rest = () => this.rest();
    this.last = done.then(rest, rest);
    return done;
  }

  private async rest(): Promise<void> {
    if (this.owed < MIN_REST_MS) return;
    await pause(this.owed);
    this.owed = 0;
  }
}
