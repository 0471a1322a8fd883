import { Baseline } from "../fleet/differences.ts";
import { type Group, hasEnded, outcomeOf, outputOf, remarksOf } from "../fleet/grouping.ts";

// What to show of a fan-out's groups, so that a terminal, a page and a model all read the same thing.

export const COMMON_LINES =
  "Common lines, spacing aside. Below, + is a line of a machine's own, and - one that it lacks.";
export const AGAINST_LARGEST = "Against the largest group:";
const NO_DIFFERENCE = "[No difference in the lines shown.]";
const NOT_UTF8 = "[Some bytes are not UTF-8, and can't be shown.]";

export interface GroupView {
  /** How it ended, and whether a short answer is missing. */
  outcome: string;
  /** The reply or the output that all of its machines gave. Empty if `difference` stands for it. */
  output: string;
  /** Marked lines, against the common lines or else the largest group. */
  difference?: string;
  remarks: string;
  /** Its machines gave one answer in different words, which are not here. */
  hidesReplies: boolean;
}

export interface GroupsView {
  /** The lines that most outputs have. Absent: there are none, or they are the largest group's output. */
  common?: string;
  /** A group is compared only when it is asked for, since a page draws few of many. */
  viewOf(group: Group): GroupView;
}

export function viewGroups(groups: readonly Group[]): GroupsView {
  const printed = groups.filter((group) => hasEnded(group) && group.text === undefined);
  const [largest] = printed;
  const machines = printed.reduce((sum, { ids }) => sum + ids.length, 0);
  const majority = largest && largest.ids.length > machines / 2 ? largest : undefined;
  const common = majority
    ? undefined
    : Baseline.commonTo(printed.map((group) => ({ text: outputOf(group), machines: group.ids.length })));
  const baseline = majority && printed.length > 1 ? Baseline.of(outputOf(majority)) : common;
  const showsChecks = checksDiffer(groups);

  function differenceOf(group: Group, output: string): string | undefined {
    if (group === majority || !hasEnded(group) || group.text !== undefined) return undefined;
    const difference = baseline?.differenceOf(output, group.truncated);
    if (difference !== "" || !common) return difference;
    // Spacing may be all that sets it apart.
    return Baseline.of(common.lines.join("\n")).differenceOf(output, group.truncated);
  }

  return {
    common: common?.lines.join("\n"),
    viewOf(group) {
      const { answer, text, status, check, rollback, ids } = group;
      const hidesReplies = answer !== undefined && text === answer && ids.length > 1;
      const output = hidesReplies ? "" : outputOf(group);
      const difference = differenceOf(group, output);
      // Outputs that differ in such bytes look equal.
      const isLossy = printed.length > 1 && text === undefined && output.includes("\uFFFD");
      const lacksAnswer = status === "ok" && text !== undefined && answer === undefined;
      const remarks = remarksOf(
        check?.status === "ok" && !showsChecks ? { ...group, check: undefined } : group,
      );
      return {
        outcome: outcomeOf(group) + (lacksAnswer ? ", no short answer" : ""),
        output: difference === undefined ? output : "",
        difference: difference || undefined,
        remarks: [difference === "" && !check && !rollback && NO_DIFFERENCE, isLossy && NOT_UTF8, remarks]
          .filter(Boolean)
          .join("\n"),
        hidesReplies,
      };
    },
  };
}

/** Checks that all passed with the same words have nothing to tell. */
function checksDiffer(groups: readonly Group[]): boolean {
  const [first, ...others] = groups.flatMap(({ check }) => check ?? []);
  return others.some(
    (check) =>
      check.status !== first?.status || check.digest !== first.digest || outputOf(check) !== outputOf(first),
  );
}
