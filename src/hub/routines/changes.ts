import { firstNames } from "../../base/lists.ts";
import { Baseline } from "../../fleet/differences.ts";
import { hasEnded, outcomeOf, outputOf } from "../../fleet/grouping.ts";
import { answerKey } from "../../protocol/answers.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";

const SHOWN = { groups: 10, names: 20, lines: 12, lineLength: 400 };

/**
 * What differs between two runs of a schedule, with the machines that changed alike together. Undefined: nothing.
 * `departed` has the ids of those that had left its machines before either.
 */
export function describeChanges(
  before: readonly FleetResult[],
  now: readonly FleetResult[],
  departed: ReadonlySet<string>,
) {
  const earlier = new Map(before.map((result) => [result.id, result]));
  const groups = new Map<string, string[]>();
  function add(result: FleetResult, change: string | undefined): void {
    if (change && !groups.get(change)?.push(nameOf(result))) groups.set(change, [nameOf(result)]);
  }
  for (const result of now) {
    add(result, changeOf(earlier.get(result.id), result, departed.has(result.id)));
    earlier.delete(result.id);
  }
  for (const gone of earlier.values()) add(gone, "gone from the schedule's machines");
  if (groups.size === 0) return undefined;

  const paragraphs = [...groups].map(([change, names]) => `${firstNames(names, SHOWN.names)}: ${change}`);
  return { machines: [...groups.values()].flat(), text: firstOf(paragraphs, SHOWN.groups).join("\n") };
}

function changeOf(before: FleetResult | undefined, now: FleetResult, isBack: boolean): string | undefined {
  if (isBack || stateOf(now) !== (before ? stateOf(before) : "ok")) {
    const words = now.answer ?? now.error?.message ?? outputOf(now);
    return `${now.status === "ok" ? "recovered" : stateOf(now)}${words ? `\n${indented(words)}` : ""}`;
  }
  if (!before || !hasEnded(now)) return undefined;
  // A reply's words differ each time, so only its short answer counts.
  if (now.text !== undefined) {
    const [was, is] = [before, now].map(({ answer = "no short answer" }) => answer) as [string, string];
    return answerKey(was) === answerKey(is) ? undefined : `${is} (was: ${was})`;
  }
  const isSame =
    before.digest && now.digest ? before.digest === now.digest : outputOf(before) === outputOf(now);
  if (isSame) return undefined;
  if (outputOf(before) === outputOf(now)) return "its output has changed, past the start that the hub keeps";
  const difference = Baseline.of(outputOf(before)).differenceOf(outputOf(now), now.truncated);
  // Outputs with too little in common have no difference, so the start of each is shown.
  const lines = difference ?? `${marked("-", outputOf(before))}\n${marked("+", outputOf(now))}`;
  return `its output has changed\n${indented(lines)}`;
}

function marked(mark: string, output: string): string {
  const lines = firstOf((output.trimEnd() || "(nothing)").split("\n"), SHOWN.lines / 2 - 1);
  return lines.map((line) => `${mark} ${line}`).join("\n");
}

/** A machine that goes from losing contact to being offline has gone missing only once. */
function stateOf(result: FleetResult): string {
  return ["offline", "unknown"].includes(result.status) ? "missing" : outcomeOf(result);
}

function indented(text: string): string {
  const lines = firstOf(text.trimEnd().split("\n"), SHOWN.lines);
  return lines.map((line) => `  ${line.slice(0, SHOWN.lineLength)}`).join("\n");
}

function firstOf(all: string[], count: number): string[] {
  return all.length > count ? [...all.slice(0, count), `and ${all.length - count} more`] : all;
}
