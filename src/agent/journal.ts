import type { Failure } from "../base/errors.ts";
import type { LoggedEvent, NewEvent, SessionEvent, TurnStatus } from "../protocol/events.ts";
import { type Draft, EMPTY_TRANSCRIPT, fold, openCards } from "../protocol/transcript.ts";

/** The session's log as the loop sees it. The loop keeps no state of its own. */
export interface Journal {
  /** Every event so far but the deltas. */
  history(): readonly LoggedEvent[];
  /** Stores the events together, and returns once they are on disk. */
  append(events: NewEvent[]): void;
  stream(piece: Draft): void;
}

/** How a turn ended. */
export interface Ending {
  status: TurnStatus;
  error?: Failure;
}

const UNKNOWN =
  "Outcome unknown: Farhand stopped on this machine during the call. Check what it did before running it again.";

/**
 * The events that close a turn, however it ended, given its events from `turn` on.
 * What was streamed is kept, and no card or call is left open, so the next model request is valid.
 */
export function closingEvents(turnEvents: readonly SessionEvent[], { status, error }: Ending): NewEvent[] {
  const transcript = fold(EMPTY_TRANSCRIPT, turnEvents);
  const { turn, drafts, items, usage } = transcript;
  if (!turn) return [];
  const cards = openCards(transcript);
  const events: NewEvent[] = cards.map(({ id }) => ({ type: "card_end", id, outcome: "cancelled" }));

  for (const { item, kind, text } of drafts) if (kind !== "output") events.push({ type: kind, item, text });

  for (const item of items) {
    if (item.type !== "tool" || item.status !== "running") continue;
    const { id } = item;
    const shown = drafts.find((draft) => draft.item === id)?.text;
    const mayHaveRun =
      status === "interrupted" && !cards.some(({ call, kind }) => call === id && kind !== "sudo");
    const outcome = mayHaveRun
      ? { status: "unknown" as const, output: shown ? `${shown}\n${UNKNOWN}` : UNKNOWN }
      : { status: "cancelled" as const, output: shown ?? "The turn ended before this ran." };
    events.push({ type: "tool_end", id, ...outcome });
  }

  if (error) events.push({ type: "error", ...error });
  return [...events, { type: "done", turn: turn.id, status, usage }];
}
