import { groupResults } from "../fleet/grouping.ts";
import { CONFINEMENT_LABELS, TOOL_ENDINGS } from "../present/events.ts";
import { formatDiff } from "../present/node/card.ts";
import { formatGroups } from "../present/node/groups.ts";
import { plainText, revealText, subjectOf } from "../present/text.ts";
import type { ToolItem } from "../protocol/transcript.ts";
import { accent, bad, bold, dim, fit, good, warning, wrap } from "./lines.ts";

const OUTPUT_LINES = 5;
const DIFF_LINES = 30;
const LIVE_TAIL_LENGTH = 4_000;

/** What these give is for the model, and a person rarely wants it. */
const QUIET = [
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

export interface Look {
  width: number;
  /** Nothing is folded away. */
  expanded: boolean;
}

/** `streamed` is the output so far of a call that is running. */
export function toolLines(call: ToolItem, look: Look, streamed?: string): string[] {
  const { tool, status, confinement } = call;
  const colour = { running: accent, ok: good, error: bad, denied: warning, unknown: warning, cancelled: dim }[
    status
  ];
  const ending = status === "ok" || status === "running" ? "" : ` · ${TOOL_ENDINGS[status]}`;
  const confined = confinement && confinement !== "none" ? ` · ${CONFINEMENT_LABELS[confinement]}` : "";
  const name = fit(tool, 24);
  const subject = revealText(subjectOf(call.input));
  const shown = look.expanded ? subject : fit(subject, look.width - 3 - (name + ending + confined).length);
  const heading = `${bold(name)} ${shown}${colour(ending)}${dim(confined)}`;
  return [...wrap(heading, look.width, colour("● ")), ...bodyOf(call, look, streamed)];
}

function bodyOf(
  { tool, status, output, diff, results, typed }: ToolItem,
  { width, expanded }: Look,
  streamed?: string,
): string[] {
  const bar = dim("  │ ");
  const folded = (count: number) =>
    count > 0 && !expanded ? [bar + dim(`… ${count} more lines (ctrl+o)`)] : [];
  if (results) return wrap(formatGroups(groupResults(results), process.stdout), width, bar, bar);
  if (diff) {
    const lines = formatDiff(diff, process.stdout).split("\n").slice(2);
    const shown = expanded ? lines : lines.slice(0, DIFF_LINES);
    return [...wrap(shown.join("\n"), width, bar, bar), ...folded(lines.length - DIFF_LINES)];
  }
  const text = plainText(streamed?.slice(-LIVE_TAIL_LENGTH) ?? output).trimEnd();
  if (text === "" || (status === "ok" && QUIET.includes(tool) && !expanded)) return [];
  if (status !== "running" && (expanded || typed || status === "denied")) return wrap(text, width, bar, bar);
  const lines = text.split("\n");
  const tail = lines.slice(-OUTPUT_LINES).map((line) => bar + dim(fit(line, width - 4)));
  return [...(status === "running" ? [] : folded(lines.length - OUTPUT_LINES)), ...tail];
}
