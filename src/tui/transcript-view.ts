import { formGroups } from "../fleet/grouping.ts";
import { describeCardEnd } from "../present/cards.ts";
import {
  COMPACTED,
  CONFINEMENT_LABELS,
  describeAttached,
  describeRetry,
  describeSettings,
  INTERRUPTED,
  TOOL_ENDINGS,
} from "../present/events.ts";
import { formatDiff } from "../present/node/card.ts";
import { formatEach, formatGroups } from "../present/node/groups.ts";
import { plainText, revealText } from "../present/text.ts";
import { wordsFor } from "../present/tool-calls.ts";
import type { Draft, Item, MessageItem, ToolItem, Transcript } from "../protocol/transcript.ts";
import { accent, bad, bold, dim, fit, good, markdown, warning, wrap } from "./lines.ts";

const MESSAGE_LINES = 12;
const OUTPUT_LINES = 5;
const DIFF_LINES = 30;
const LIVE_TAIL_LENGTH = 4_000;

/** These tools' output is for the model, so it is hidden unless expanded. */
const QUIET_TOOLS = [
  "read_file",
  "list_dir",
  "glob",
  "grep",
  "skill",
  "time",
  "web_fetch",
  "web_search",
  "ask_user",
  "propose_plan",
];

interface Layout {
  width: number;
  /** Nothing is folded away. */
  expanded: boolean;
}

/** Draws a transcript. An item keeps its identity until it changes, so each is drawn once. */
export class TranscriptView {
  private drawn = new WeakMap<Item | Draft, string[]>();
  private layout: Layout = { width: 0, expanded: false };

  render({ items, drafts, session }: Transcript, layout: Layout): string[] {
    if (layout.width !== this.layout.width || layout.expanded !== this.layout.expanded)
      this.drawn = new WeakMap();
    this.layout = layout;
    const waiting = new Set(items.flatMap((item) => (item.type === "card" && !item.end ? item.call : [])));
    const blocks = items.map((item) => {
      const live = item.type === "tool" && drafts.find((draft) => draft.item === item.id);
      if (item.type === "tool" && waiting.has(item.id))
        return ["", ...toolLines(item, layout, live ? live.text : undefined, true)];
      if (live) return this.once(live, () => ["", ...toolLines(item, layout, live.text)]);
      return this.once(item, () => {
        const lines = itemLines(item, layout, session?.author.id);
        return lines.length === 0 || (item.type === "card" && item.kind !== "plan") ? lines : ["", ...lines];
      });
    });
    for (const draft of drafts) {
      if (draft.kind === "text")
        blocks.push(this.once(draft, () => ["", ...markdown(draft.text, layout.width)]));
    }
    return blocks.flat();
  }

  private once(key: Item | Draft, draw: () => string[]): string[] {
    const lines = this.drawn.get(key) ?? draw();
    this.drawn.set(key, lines);
    return lines;
  }
}

function itemLines(item: Item, layout: Layout, sessionAuthor: string | undefined): string[] {
  const { width, expanded } = layout;
  const say = (colour: typeof dim, text: string, lead = "") => wrap(plainText(text), width, lead).map(colour);
  switch (item.type) {
    case "message":
      return messageLines(item, layout, sessionAuthor);
    case "text":
      return markdown(item.text, width);
    case "thinking":
      return expanded ? say(dim, item.text.trim()) : [dim(fit(`Thought: ${item.text.trim()}`, width))];
    case "tool":
      return toolLines(item, layout);
    case "card":
      if (!item.end) return [];
      return [
        ...(item.kind === "plan" ? markdown(item.plan, width) : []),
        ...say(dim, describeCardEnd(item, item.end), "  └ "),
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
  { width, expanded }: Layout,
  sessionAuthor: string | undefined,
): string[] {
  const { text, author, withdrawn } = message;
  const all = plainText(text).trimEnd().split("\n");
  const shown = expanded
    ? all
    : all.slice(0, MESSAGE_LINES).map((line) => line.slice(0, 2_000).toWellFormed());
  const who = author.id === sessionAuthor ? "" : `${fit(author.name, 24)} `;
  const aside = (colour: typeof dim, note: string) => wrap(plainText(note), width, "  ").map(colour);
  return [
    ...wrap(shown.map(bold).join("\n"), width, accent(`${who}› `)),
    ...(all.length > shown.length ? aside(dim, `… ${all.length - shown.length} more lines (ctrl+o)`) : []),
    ...describeAttached(message).flatMap(({ label, problem }) =>
      problem ? aside(warning, `+ ${label}: ${problem}`) : aside(dim, `+ ${label}`),
    ),
    ...(withdrawn ? aside(warning, `Not run. ${withdrawn.message}`) : []),
  ];
}

/** `streamed` is the output so far of a call that is running. */
function toolLines(call: ToolItem, layout: Layout, streamed?: string, waiting = false): string[] {
  const { status, confinement } = call;
  const colour = { running: accent, ok: good, error: bad, denied: warning, unknown: warning, cancelled: dim }[
    status
  ];
  const ending = status === "ok" || status === "running" ? "" : ` · ${TOOL_ENDINGS[status]}`;
  const confined = confinement && confinement !== "none" ? ` · ${CONFINEMENT_LABELS[confinement]}` : "";
  const words = wordsFor(waiting ? { ...call, status: "waiting" } : call);
  const name = fit(revealText(words.action), 40);
  const subject = revealText(words.subject);
  const shown = layout.expanded
    ? subject
    : fit(subject, layout.width - 3 - (name + ending + confined).length);
  const heading = `${bold(name)} ${shown}${colour(ending)}${dim(confined)}`;
  return [...wrap(heading, layout.width, colour("● ")), ...toolBody(call, layout, streamed)];
}

function toolBody(
  { tool, status, output, diff, results, typed }: ToolItem,
  { width, expanded }: Layout,
  streamed?: string,
): string[] {
  const bar = dim("  │ ");
  const folded = (count: number) =>
    count > 0 && !expanded ? [bar + dim(`… ${count} more lines (ctrl+o)`)] : [];
  if (results && expanded) return wrap(formatEach(results, process.stdout), width, bar, bar);
  if (results) {
    const grouped = formatGroups(formGroups(results), process.stdout, "Each machine's own words: ctrl+o");
    return wrap(grouped, width, bar, bar);
  }
  if (diff) {
    const lines = formatDiff(diff, process.stdout).split("\n").slice(2);
    const shown = expanded ? lines : lines.slice(0, DIFF_LINES);
    return [...wrap(shown.join("\n"), width, bar, bar), ...folded(lines.length - DIFF_LINES)];
  }
  const text = plainText(streamed?.slice(-LIVE_TAIL_LENGTH) ?? output).trimEnd();
  if (text === "" || (status === "ok" && QUIET_TOOLS.includes(tool) && !expanded)) return [];
  if (status !== "running" && (expanded || typed || status === "denied")) return wrap(text, width, bar, bar);
  const lines = text.split("\n");
  const tail = lines.slice(-OUTPUT_LINES).map((line) => bar + dim(fit(line, width - 4)));
  return [...(status === "running" ? [] : folded(lines.length - OUTPUT_LINES)), ...tail];
}
