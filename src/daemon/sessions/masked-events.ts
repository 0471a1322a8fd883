import type { NewEvent } from "../../protocol/events.ts";
import { typedCommand } from "../../protocol/messages.ts";
import type { Masker } from "../../secrets/masker.ts";

/**
 * An event as the log keeps it, and so as the model, the hub and every client get it: with masks over its secrets.
 * What a person says is theirs to say, and the model's own words can hold no secret that it was not told.
 */
export function maskEvent(event: NewEvent, masker: Masker): NewEvent {
  switch (event.type) {
    case "message": {
      const { text, machineOnly } = event;
      const isCommand = machineOnly?.terms?.exec !== undefined || typedCommand(text) !== undefined;
      const content = machineOnly?.content?.map((part) =>
        part.type === "text" && part.text !== text ? { ...part, text: masker.mask(part.text) } : part,
      );
      return {
        ...event,
        text: isCommand ? masker.maskCommand(text) : text,
        machineOnly: machineOnly && { ...machineOnly, content },
      };
    }
    case "delta":
      return event.kind === "output" ? { ...event, text: masker.mask(event.text) } : event;
    case "tool_start":
      return { ...event, input: masker.maskAll(event.input) };
    case "card_end":
      return event.command === undefined ? event : { ...event, command: masker.maskCommand(event.command) };
    case "tool_end":
    case "card":
    case "report":
    case "retry":
    case "error":
      return masker.maskAll(event);
    default:
      return event;
  }
}
