import { createParser } from "eventsource-parser";

/** Calls `onData` with each server-sent event's data, and `alive` whenever anything at all arrives. */
export async function readEvents(response: Response, onData: (data: string) => void, alive: () => void) {
  const parser = createParser({ onEvent: ({ data }) => onData(data) });
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) {
    alive();
    parser.feed(decoder.decode(bytes, { stream: true }));
  }
  // Some servers leave out the blank line after their last event.
  parser.feed("\n\n");
}
