import { clipOutput, clipTo, type Room } from "../../agent/clip.ts";
import type { ToolResult } from "../../agent/tool.ts";
import { firstNames } from "../../base/lists.ts";
import { formGroups, type Group, outcomeOf, summarise, wordsOf } from "../../fleet/grouping.ts";
import { AGAINST_LARGEST, COMMON_LINES, viewGroups } from "../../present/groups.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { showNuls } from "../output/text.ts";

/** The room that all the groups of one result share. It is within the limits on tool output. */
const FOR_MODEL = { bytes: 40_000, lines: 1_600 };
/** A smaller piece of a machine's words would tell nothing. */
const LEAST = { bytes: 300, lines: 6 };
const MAX_HOSTNAMES = 200;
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

/**
 * Every group gets an equal share of the room, so that no machine's words are crowded out by another's.
 * `whereRest` says how to read what is left out.
 */
export function reportMany(results: FleetResult[], whereRest = ""): ToolResult {
  const groups = formGroups(results);
  const { common, viewOf } = viewGroups(groups);
  const byId = new Map(results.map((result) => [result.id, result]));
  const hasAnswers = groups.some(({ answer }) => answer !== undefined);
  const room = shareOf(FOR_MODEL, groups.length + (common ? 1 : 0));
  const blocks = groups.map((group) => {
    const { outcome, output, difference, remarks, hidesReplies } = viewOf(group);
    const label = labelOf(group, hasAnswers ? outcome : undefined);
    const parts = [
      output,
      difference && (common ? difference : `${AGAINST_LARGEST}\n${difference}`),
      remarks,
    ].filter((part) => !!part) as string[];
    return [
      `## ${listHostnames(group)} (${label})`,
      group.answer !== undefined && `Answer: ${group.answer}`,
      hidesReplies &&
        describeReplies(
          group.ids.flatMap((id) => byId.get(id) ?? []),
          room,
          whereRest,
        ),
      ...parts.map((part) => clipTo(part, shareOf(room, parts.length), whereRest)),
    ]
      .filter(Boolean)
      .join("\n");
  });
  const shared = common ? [`## ${COMMON_LINES}\n${clipTo(common, room, whereRest)}`] : [];
  return {
    status: results.some(({ status }) => status === "ok") ? "ok" : "error",
    output: clipOutput(showNuls([summarise(groups), ...shared, ...blocks].join("\n\n")), whereRest),
    results: results.map((result) => bounded(result, KEPT_LENGTH / results.length)),
  };
}

/** What each of these machines said in a fan-out, whole. */
export function reportEach(results: readonly FleetResult[]): string {
  const room = shareOf(FOR_MODEL, results.length);
  const blocks = results.map(
    (result) => `## ${result.hostname} (${labelOf(result)})\n${clipTo(wordsOf(result), room)}`,
  );
  return clipOutput(showNuls(blocks.join("\n\n")));
}

function shareOf({ bytes, lines }: Room, parts: number): Room {
  return { bytes: Math.max(LEAST.bytes, bytes / parts), lines: Math.max(LEAST.lines, lines / parts) };
}

/** The replies behind a group's answer, if there is room for something of each. */
function describeReplies(members: FleetResult[], room: Room, whereRest: string): string {
  if (room.bytes / members.length < LEAST.bytes || room.lines / members.length < LEAST.lines)
    return `[Their ${members.length} replies are left out.${whereRest && ` ${whereRest}`}]`;
  const each = shareOf(room, members.length);
  return members
    .map((member) => `### ${member.hostname}\n${clipTo(wordsOf(member), each, whereRest)}`)
    .join("\n");
}

function listHostnames({ hostnames }: Group): string {
  return firstNames(hostnames, MAX_HOSTNAMES);
}

function labelOf(outcome: FleetResult | Group, usual = outcomeOf(outcome)): string {
  return outcome.error?.kind === "password_required" ? outcome.error.kind : usual;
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
