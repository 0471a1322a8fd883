import type { ContentPart, EventOf, LoggedEvent, Without } from "../protocol/events.ts";
import { typedCommand } from "../protocol/messages.ts";
import type { ModelMessage, ReplyPart, UserPart } from "../protocol/model.ts";
import type { Mode } from "../protocol/policy.ts";
import { clipOutput } from "./clip.ts";

const NOTES = {
  planning: "The session is in plan mode: investigate, change nothing, and end by calling propose_plan.",
  summary: "The conversation so far was too long, and this summary stands in for it.",
  image: "An image was attached here. It is no longer shown.",
  cancelled: "The person stopped that turn.",
  interrupted: "That turn was cut off when Farhand stopped on this machine.",
};

/** Gives an image in base64, or `undefined` to leave it out. */
export type ImageReader = (file: string) => string | undefined;

/** The conversation as a model reads it. Between compactions it only grows at its end, so a cached prefix stays valid. */
export function conversation(
  history: readonly LoggedEvent[],
  readImage?: ImageReader,
  { images = 0, reasoning = 0 }: Without = {},
): ModelMessage[] {
  const messagesById = new Map(
    history.flatMap((event) => (event.type === "message" ? [[event.id, event]] : [])),
  );
  const refused = refusedMessages(history);
  const ends = toolEnds(history);
  const messages: ModelMessage[] = [];
  let reply: ReplyPart[] = [];
  // The system prompt says that the mode is edit until a note says otherwise.
  let modeTold: Mode = "edit";

  const endReply = () => {
    if (reply.length > 0) messages.push({ role: "assistant", content: reply });
    const results = reply.flatMap((part) =>
      part.type === "tool_call" ? [{ id: part.id, tool: part.tool, ...resultOf(ends.get(part.id)) }] : [],
    );
    if (results.length > 0) messages.push({ role: "tool", content: results });
    reply = [];
  };
  const say = (text: string) => messages.push(userMessage(text));
  const sayMode = (mode: Mode) => {
    if (mode !== modeTold)
      say(note(mode === "plan" ? NOTES.planning : `The session is now in ${mode} mode.`));
    modeTold = mode;
  };
  const sayMessage = (id: string) => {
    const message = messagesById.get(id);
    if (!message || typedCommand(message.text) !== undefined) return;
    const parts = message.machineOnly?.content ?? [{ type: "text", text: message.text }];
    const hidden = refused.has(id) || message.seq <= images;
    const content = parts.map((part) => partFor(part, hidden ? undefined : readImage));
    if (content.length > 0) messages.push({ role: "user", content });
  };

  const compacted = history.findLast((event) => event.type === "compacted");
  const through = compacted?.through ?? 0;
  if (compacted) {
    say(note(`${NOTES.summary}\n\n${compacted.summary}`));
    sayMode(history.map((event) => event.seq <= through && modeSetBy(event)).findLast(Boolean) || "edit");
    for (const id of compacted.kept) sayMessage(id);
  }

  for (const event of history.filter(({ seq }) => seq > through)) {
    const provider = event.seq > reasoning ? event.machineOnly?.provider : undefined;
    const mode = modeSetBy(event);
    if (mode) sayMode(mode);
    switch (event.type) {
      case "turn":
      case "joined":
        sayMessage(event.id);
        break;
      case "text":
      case "thinking":
        reply.push({ type: event.type, text: event.text, provider });
        break;
      case "tool_start":
        if (event.typed) say(describeTyped(event, ends.get(event.id)));
        else reply.push({ type: "tool_call", id: event.id, tool: event.tool, input: event.input, provider });
        break;
      case "report":
        for (const part of event.machineOnly?.content ?? [event]) if ("text" in part) say(note(part.text));
        break;
      case "step":
        endReply();
        break;
      case "done":
        endReply();
        if (event.status === "cancelled" || event.status === "interrupted") say(note(NOTES[event.status]));
        break;
    }
  }
  return messages;
}

/** Each finished call's `tool_end`, by the call's id. */
export function toolEnds(events: readonly LoggedEvent[]): Map<string, EventOf<"tool_end">> {
  return new Map(events.flatMap((event) => (event.type === "tool_end" ? [[event.id, event]] : [])));
}

export function userMessage(text: string): ModelMessage {
  return { role: "user", content: [{ type: "text", text }] };
}

/** Marks text as Farhand's own, so that the model can tell it from the person's. */
export function note(text: string): string {
  return `<farhand>${text}</farhand>`;
}

/** The latest step, which records what is known of the model. Undefined if the model or its effort has changed since. */
export function latestStepOfModel(history: readonly LoggedEvent[]) {
  const latest = history.findLast(
    (event) =>
      event.type === "step" ||
      (event.type === "settings" && (event.model !== undefined || event.effort !== undefined)),
  );
  return latest?.type === "step" ? latest : undefined;
}

export function modeSetBy(event: LoggedEvent): Mode | undefined {
  return (event.type === "turn" && !event.once) || event.type === "settings" ? event.mode : undefined;
}

function partFor(part: ContentPart, readImage: ImageReader | undefined): UserPart {
  if (part.type === "text") return { type: "text", text: part.text.toWellFormed() };
  const base64 = readImage?.(part.file);
  return base64
    ? { type: "image", media_type: part.media_type, base64 }
    : { type: "text", text: note(NOTES.image) };
}

/** The messages whose first model call failed. If an image was the cause, it would fail every later call too. */
function refusedMessages(history: readonly LoggedEvent[]): Set<string> {
  const refused = new Set<string>();
  let unanswered: string[] = [];
  for (const event of history) {
    if (event.type === "turn" || event.type === "joined") unanswered.push(event.id);
    if (event.type === "done" && event.status === "error") for (const id of unanswered) refused.add(id);
    if (event.type === "step" || event.type === "done") unanswered = [];
  }
  return refused;
}

function resultOf(end: EventOf<"tool_end"> | undefined): { output: string; failed: boolean } {
  if (!end) return { output: "Outcome unknown.", failed: true };
  // A call that was cut off keeps all that it had shown, which can be more than a model is given.
  const cutOff = end.status === "unknown" || end.status === "cancelled";
  const output = (cutOff ? clipOutput(end.output) : end.output) || "[No output]";
  return { output, failed: end.status !== "ok" };
}

function describeTyped({ input }: EventOf<"tool_start">, end: EventOf<"tool_end"> | undefined): string {
  return note(`The person ran a command themselves: ${JSON.stringify(input)}\n${resultOf(end).output}`);
}
