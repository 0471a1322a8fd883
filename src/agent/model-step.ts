import type { Model } from "../models/model.ts";
import { withRetries } from "../models/retry.ts";
import type { LoggedEvent, NewEvent } from "../protocol/events.ts";
import { randomId } from "../protocol/ids.ts";
import type { ModelReply, ModelRequest, ReplyPart } from "../protocol/model.ts";
import type { Journal } from "./journal.ts";

/** Makes one model call, streaming it as it comes, and stores the reply only once it is whole. */
export async function callModel(
  { model, contextTokens }: { model: Model; contextTokens: number },
  request: ModelRequest,
  journal: Journal,
  signal: AbortSignal,
): Promise<ModelReply> {
  const items = new Map<number, string>();
  const itemFor = (part: number) => {
    const item = items.get(part) ?? randomId();
    items.set(part, item);
    return item;
  };

  const reply = await withRetries(
    () =>
      model(request, {
        signal,
        onDelta: ({ part, kind, text }) => journal.stream({ item: itemFor(part), kind, text }),
      }),
    {
      signal,
      onRetry({ attempt, delayMs, message }) {
        const resets = [...items.values()].map((item): NewEvent => ({ type: "reset", item }));
        items.clear();
        journal.append([...resets, { type: "retry", attempt, delay_ms: delayMs, message }]);
      },
    },
  );

  const content = withDistinctIds(reply.content, journal.history());
  const events = content.map((part, index): NewEvent => {
    const machineOnly = part.provider && { provider: part.provider };
    return part.type === "tool_call"
      ? { type: "tool_start", id: part.id, tool: part.tool, input: part.input, machineOnly }
      : { type: part.type, item: itemFor(index), text: part.text, machineOnly };
  });
  journal.append([...events, { type: "step", usage: reply.usage, context: contextTokens }]);
  return { ...reply, content };
}

/** Some servers number their calls from zero in every reply, but an id has to name one call in the log. */
function withDistinctIds(content: ReplyPart[], history: readonly LoggedEvent[]): ReplyPart[] {
  const taken = new Set(history.flatMap((event) => (event.type === "tool_start" ? [event.id] : [])));
  return content.map((part) => {
    if (part.type !== "tool_call") return part;
    // Nine letters and digits is the one form that every provider takes back.
    const id = taken.has(part.id) || !/^[\w-]{1,64}$/.test(part.id) ? randomId().slice(0, 9) : part.id;
    taken.add(id);
    return { ...part, id };
  });
}
