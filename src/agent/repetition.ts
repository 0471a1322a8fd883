import type { EventOf, LoggedEvent } from "../protocol/events.ts";

/** A call that took this long was waiting for something. */
const WAITED_MS = 5_000;

/**
 * How many times the running turn has repeated its latest step, calls and results alike, since it last did or
 * learnt anything new. Steps that take turns count too. Polling does not: it waits, or its result changes.
 */
export function repeatsOf(history: readonly LoggedEvent[]): number {
  const fresh = history.findLastIndex(({ type }) => ["turn", "joined", "compacted"].includes(type));
  const counts = new Map<string, number>();
  let repeats = 0;
  for (const calls of stepsIn(history.slice(fresh + 1))) {
    const key = JSON.stringify(
      // Arguments that are text were cut off or malformed, which is one mistake however it is spelt.
      calls.map(({ start, end }) => [start.tool, typeof start.input === "string" || start.input, end.output]),
    );
    const known = counts.get(key);
    const progress = known === undefined || calls.some(waits);
    if (progress) for (const seen of counts.keys()) counts.set(seen, 0);
    repeats = progress ? 0 : known + 1;
    counts.set(key, repeats);
  }
  return repeats;
}

interface Call {
  start: EventOf<"tool_start">;
  end: EventOf<"tool_end">;
}

function* stepsIn(events: readonly LoggedEvent[]): Generator<Call[]> {
  const ends = new Map(events.flatMap((event) => (event.type === "tool_end" ? [[event.id, event]] : [])));
  let calls: Call[] = [];
  for (const event of events) {
    const end = event.type === "tool_start" && ends.get(event.id);
    if (end) calls.push({ start: event, end });
    if (event.type !== "step" || calls.length === 0) continue;
    yield calls;
    calls = [];
  }
}

function waits({ start, end }: Call): boolean {
  if (end.status === "denied") return false;
  const { command, wait } = Object(start.input);
  return (
    /\bsleep\s+[\d.$]/.test(command) || (wait > 0 && end.status === "ok") || end.at - start.at >= WAITED_MS
  );
}
