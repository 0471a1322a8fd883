import {
  COMPACTED,
  describeEnclosures,
  describeFate,
  describeRetry,
  describeSettings,
  INTERRUPTED,
} from "../present/events.ts";
import { plainText } from "../present/text.ts";
import type { Draft, Item, MessageItem, Transcript } from "../protocol/transcript.ts";
import { accent, bad, bold, dim, fit, markdown, warning, wrap } from "./lines.ts";
import { type Look, toolLines } from "./tool-lines.ts";

const MESSAGE_LINES = 12;

/** Draws a transcript. An item keeps its identity until it changes, so each is drawn once. */
export class TranscriptView {
  private drawn = new WeakMap<Item | Draft, string[]>();
  private look: Look = { width: 0, expanded: false };

  render({ items, drafts, session }: Transcript, look: Look): string[] {
    if (look.width !== this.look.width || look.expanded !== this.look.expanded) this.drawn = new WeakMap();
    this.look = look;
    const blocks = items.map((item) => {
      const live = item.type === "tool" && drafts.find((draft) => draft.item === item.id);
      if (live) return this.once(live, () => ["", ...toolLines(item, look, live.text)]);
      return this.once(item, () => {
        const lines = itemLines(item, look, session?.author.id);
        return lines.length === 0 || (item.type === "card" && item.kind !== "plan") ? lines : ["", ...lines];
      });
    });
    for (const draft of drafts) {
      if (draft.kind === "text")
        blocks.push(this.once(draft, () => ["", ...markdown(draft.text, look.width)]));
    }
    return blocks.flat();
  }

  private once(key: Item | Draft, draw: () => string[]): string[] {
    const lines = this.drawn.get(key) ?? draw();
    this.drawn.set(key, lines);
    return lines;
  }
}

function itemLines(item: Item, look: Look, starter: string | undefined): string[] {
  const { width, expanded } = look;
  const say = (colour: typeof dim, text: string, lead = "") => wrap(plainText(text), width, lead).map(colour);
  switch (item.type) {
    case "message":
      return messageLines(item, look, starter);
    case "text":
      return markdown(item.text, width);
    case "thinking":
      return expanded ? say(dim, item.text.trim()) : [dim(fit(`Thought: ${item.text.trim()}`, width))];
    case "tool":
      return toolLines(item, look);
    case "card":
      if (!item.end) return [];
      return [
        ...(item.kind === "plan" ? markdown(item.plan, width) : []),
        ...say(dim, describeFate(item, item.end), "  └ "),
      ];
    case "report":
      return wrap(plainText(item.text), width);
    case "compacted":
      return say(dim, expanded ? `${COMPACTED}\n${item.summary}` : COMPACTED);
    case "settings":
      return say(dim, describeSettings(item));
    case "retry":
      return say(warning, describeRetry(item));
    case "error":
      return say(bad, item.message, "✗ ");
    case "done":
      if (item.status === "cancelled") return say(warning, "Stopped.");
      return item.status === "interrupted" ? say(warning, INTERRUPTED) : [];
  }
}

function messageLines(
  message: MessageItem,
  { width, expanded }: Look,
  starter: string | undefined,
): string[] {
  const { text, author, withdrawn } = message;
  const all = plainText(text).trimEnd().split("\n");
  const shown = expanded
    ? all
    : all.slice(0, MESSAGE_LINES).map((line) => line.slice(0, 2_000).toWellFormed());
  const who = author.id === starter ? "" : `${fit(author.name, 24)} `;
  const aside = (colour: typeof dim, note: string) => wrap(plainText(note), width, "  ").map(colour);
  return [
    ...wrap(shown.map(bold).join("\n"), width, accent(`${who}› `)),
    ...(all.length > shown.length ? aside(dim, `… ${all.length - shown.length} more lines (ctrl+o)`) : []),
    ...describeEnclosures(message).flatMap(({ label, problem }) =>
      problem ? aside(warning, `+ ${label}: ${problem}`) : aside(dim, `+ ${label}`),
    ),
    ...(withdrawn ? aside(warning, `Not run. ${withdrawn.message}`) : []),
  ];
}
