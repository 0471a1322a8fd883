import type { LoggedEvent, NewEvent } from "../protocol/events.ts";
import type { Draft } from "../protocol/transcript.ts";

/** The session's log as the loop sees it. The loop keeps no state of its own. */
export interface Journal {
  /** Every event so far but the deltas. */
  history(): readonly LoggedEvent[];
  /** Stores the events together, and returns once they are on disk. */
  append(events: NewEvent[]): void;
  stream(piece: Draft): void;
}
