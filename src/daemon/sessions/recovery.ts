import type { Failure } from "../../base/errors.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { EMPTY_TRANSCRIPT, fold } from "../../protocol/transcript.ts";
import type { SessionLog } from "./log.ts";
import type { Message, TurnQueue } from "./turn-queue.ts";

/**
 * A power cut can lose the last deltas after a window has seen them.
 * Leaving their numbers unused keeps that window from taking new events for ones it has.
 */
const UNSYNCED_DELTAS = 1_000_000;

/** Closes the turn that a crash or a full disk left open, and takes up the messages that were still waiting. */
export function recover(
  log: SessionLog,
  turns: TurnQueue,
  leases: { checked: boolean },
  error?: Failure,
): void {
  log.endTurn({ status: "interrupted", error }, { skip: UNSYNCED_DELTAS });
  turns.resume(queuedMessages(log.history()), leases);
}

function queuedMessages(history: readonly LoggedEvent[]): Message[] {
  return fold(EMPTY_TRANSCRIPT, history).queue.flatMap(({ seq, id, text, author }) => {
    const terms = history.findLast((event) => event.seq === seq)?.machineOnly?.terms;
    return terms ? [{ id, text, author, terms }] : [];
  });
}
