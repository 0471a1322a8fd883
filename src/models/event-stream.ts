import { createParser } from "eventsource-parser";

/** Calls `onData` with each server-sent event's data, and `alive` whenever anything at all arrives. Stops at `[DONE]`. */
export async function readEvents(response: Response, onData: (data: string) => void, alive: () => void) {
  let done = false;
  const parser = createParser({
    onEvent({ data }) {
      if (!done) onData(data);
      done ||= data.trim() === "[DONE]";
    },
  });
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) {
    alive();
    parser.feed(decoder.decode(bytes, { stream: true }));
    if (done) return;
  }
  // Some servers leave out the blank line after their last event.
  parser.feed("\n\n");
}
