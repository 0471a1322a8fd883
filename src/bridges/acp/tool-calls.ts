import { resolve } from "node:path";
import type { ToolCall, ToolCallContent, ToolKind } from "@agentclientprotocol/sdk";
import { parsePatch, type StructuredPatch } from "diff";
import { fenced } from "../../present/text.ts";
import { describeToolCall, wordsFor } from "../../present/tool-calls.ts";
import type { EventOf } from "../../protocol/events.ts";
import { titleOf } from "../../protocol/messages.ts";
import { openCards, type Transcript } from "../../protocol/transcript.ts";
import { textBlock } from "./editor.ts";

const KINDS: Record<string, ToolKind> = {
  read_file: "read",
  list_dir: "read",
  skill: "read",
  file_write: "edit",
  file_edit: "edit",
  glob: "search",
  grep: "search",
  execute_command: "execute",
  jobs: "execute",
  connect: "execute",
  ssh_session: "execute",
  web_fetch: "fetch",
  web_search: "fetch",
  propose_plan: "switch_mode",
};

type Start = Pick<EventOf<"tool_start">, "seq" | "tool" | "input">;

/** Names a call by its `seq`, since a model may reuse an id in a later turn and an editor needs unique ones. */
export function toolCallIdOf({ seq }: Pick<Start, "seq">): string {
  return `call-${seq}`;
}

/** The call that an open card holds up. For a relayed card, that is the call which dispatched to its machine. */
export function toolCallIdOfCard(transcript: Transcript, id: string): string {
  const card = openCards(transcript).find((open) => (open.kind === "relayed" ? open.card : open).id === id);
  const call = transcript.items.findLast((item) => item.type === "tool" && item.id === card?.call);
  return toolCallIdOf(call ?? card ?? transcript);
}

/** `directory` is absent if the editor can't open the machine's paths. */
export function describeCall(start: Start, directory: string | undefined): ToolCall {
  const { tool, input } = start;
  const { path, offset }: Record<string, unknown> = Object(input);
  const known = directory !== undefined && typeof path === "string" && !path.startsWith("~");
  const line = Number.isInteger(offset) && Number(offset) > 0 ? Number(offset) : undefined;
  return {
    toolCallId: toolCallIdOf(start),
    name: tool,
    title: titleOf((tool === "execute_command" && wordsFor(start).subject) || describeToolCall(start)),
    kind: KINDS[tool] ?? "other",
    rawInput: input,
    locations: known ? [{ path: resolve(directory, path), line }] : [],
  };
}

export function prose(markdown: string): ToolCallContent {
  return { type: "content", content: textBlock(markdown) };
}

/** Editors render content as Markdown, so plain text needs a fence. */
export function verbatim(text: string, language?: string): ToolCallContent {
  return prose(fenced(text, language));
}

/** A machine sends a unified diff and never the whole file, so each hunk is shown as a change of its own. */
export function changesOf(diff: string): ToolCallContent[] {
  const { oldFileName, newFileName: path, hunks = [] } = parseWhole(diff) ?? {};
  if (path === undefined || hunks.length === 0) return [verbatim(diff, "diff")];
  return hunks.map(({ lines }) => ({
    type: "diff",
    path,
    oldText: oldFileName === "/dev/null" ? null : sideOf(lines, "-"),
    newText: sideOf(lines, "+"),
  }));
}

/** Gives `undefined` for a diff that was cut for its length, so that it is never shown as if it were whole. */
function parseWhole(diff: string): StructuredPatch | undefined {
  if (/^(\[|@@ too many)/m.test(diff)) return undefined;
  try {
    return parsePatch(diff)[0];
  } catch {
    return undefined;
  }
}

function sideOf(lines: readonly string[], mark: "+" | "-"): string {
  const pieces = lines.map((line, index) => {
    if (!line.startsWith(" ") && !line.startsWith(mark)) return "";
    // What follows a file's last line, if it has no newline, is a remark that starts with a backslash.
    return line.slice(1) + (lines[index + 1]?.startsWith("\\") ? "" : "\n");
  });
  return pieces.join("");
}
