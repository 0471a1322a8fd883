import { lastingMode, lastingStep } from "../../agent/context.ts";
import type { EventOf, LoggedEvent } from "../../protocol/events.ts";

/**
 * The `seq` of each event that a summary covers and a later turn still needs, so that the rest is never read again:
 * the session's own, the mode, what is known of the model, approvals given for good, and the messages that are kept
 * or have yet to run.
 */
export function carriedPast(
  history: readonly LoggedEvent[],
  { through, kept }: Pick<EventOf<"compacted">, "through" | "kept">,
): number[] {
  const covered = history.filter(({ seq }) => seq <= through);
  const idsOf = (matches: (event: LoggedEvent) => unknown) =>
    new Set(covered.flatMap((event) => ("id" in event && matches(event) ? event.id : [])));
  const taken = idsOf(({ type }) => type === "turn" || type === "joined" || type === "withdrawn");
  const standing = idsOf((event) => event.type === "card_end" && event.always);
  const mode = covered.findLast(lastingMode);
  const step = lastingStep(covered);
  const needed = (event: LoggedEvent) => {
    switch (event.type) {
      case "message":
        return kept.includes(event.id) || !taken.has(event.id);
      case "turn":
      case "joined":
        return kept.includes(event.id);
      case "card":
      case "card_end":
        return standing.has(event.id);
      default:
        return event.type === "session";
    }
  };
  return covered.flatMap((event) => (event === mode || event === step || needed(event) ? event.seq : []));
}
