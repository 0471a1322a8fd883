import { clipTo } from "../../agent/clip.ts";
import type { ToolResult } from "../../agent/tool.ts";
import { type Group, groupResults, outcomeOf, summarise, wordsOf } from "../../fleet/grouping.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { showNuls } from "../output/text.ts";

/** The room that all the groups of one result share. It is within the limits on tool output. */
const FOR_MODEL = { bytes: 40_000, lines: 1_600 };
/** The room that all the machines' results share in the log, where clients read them. */
const KEPT_LENGTH = 2_000_000;

export function reportOne(result: FleetResult): ToolResult {
  const { status, hostname, exit_code } = result;
  const words = clipTo(showNuls(wordsOf(result)), FOR_MODEL);
  const plain = status === "ok" && exit_code === undefined;
  const ending = `[${hostname}: ${labelOf(result)}.]`;
  return {
    status: status === "ok" || status === "denied" ? status : "error",
    output: plain ? words : `${words}\n${ending}`.trimStart(),
  };
}

/** Every group gets an equal share of the room, so that no machine's words are crowded out by another's. */
export function reportMany(results: FleetResult[]): ToolResult {
  const groups = groupResults(results);
  const share = (parts: number) => ({
    bytes: FOR_MODEL.bytes / groups.length / parts,
    lines: FOR_MODEL.lines / groups.length / parts,
  });
  const blocks = groups.map((group) => {
    const { hostnames, difference } = group;
    const room = share(difference ? 2 : 1);
    const heading = `## ${hostnames.join(", ")} (${labelOf(group)})`;
    const departs = difference && `Against the largest group:\n${clipTo(difference, room)}`;
    return showNuls([heading, clipTo(wordsOf(group), room), departs].filter(Boolean).join("\n"));
  });
  return {
    status: results.some(({ status }) => status === "ok") ? "ok" : "error",
    output: clipTo([summarise(groups), ...blocks].join("\n\n")),
    results: results.map((result) => bounded(result, KEPT_LENGTH / results.length)),
  };
}

function labelOf(outcome: FleetResult | Group): string {
  return outcome.error?.kind === "password_required" ? outcome.error.kind : outcomeOf(outcome);
}

function bounded(result: FleetResult, length: number): FleetResult {
  if (wordsOf(result).length <= length) return result;
  const cut = (text: string | undefined) => text?.slice(0, length / 2).toWellFormed();
  return {
    ...result,
    text: cut(result.text),
    stdout: cut(result.stdout),
    stderr: cut(result.stderr),
    truncated: true,
  };
}
