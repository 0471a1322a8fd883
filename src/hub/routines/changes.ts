import { Baseline } from "../../fleet/differences.ts";
import { hasEnded, outcomeOf, outputOf } from "../../fleet/grouping.ts";
import { answerKey } from "../../protocol/answers.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";

const SHOWN = { groups: 10, names: 20, lines: 12, lineLength: 400 };

/** What differs between two runs of a schedule, with the machines that changed alike together. Undefined: nothing. */
export function describeChanges(before: readonly FleetResult[], now: readonly FleetResult[]) {
  const earlier = new Map(before.map((result) => [result.id, result]));
  const groups = new Map<string, string[]>();
  function add(result: FleetResult, change: string | undefined): void {
    if (change && !groups.get(change)?.push(nameOf(result))) groups.set(change, [nameOf(result)]);
  }
  for (const result of now) {
    add(result, changeOf(earlier.get(result.id), result));
    earlier.delete(result.id);
  }
  for (const gone of earlier.values()) add(gone, "gone from the schedule's machines");
  if (groups.size === 0) return undefined;

  const paragraphs = [...groups].map(
    ([change, names]) => `${firstOf(names, SHOWN.names).join(", ")}: ${change}`,
  );
  return { machines: [...groups.values()].flat(), text: firstOf(paragraphs, SHOWN.groups).join("\n") };
}

function changeOf(before: FleetResult | undefined, now: FleetResult): string | undefined {
  if (stateOf(now) !== (before ? stateOf(before) : "ok")) {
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
  // With little in common, the start of each is shown.
  const marked = (mark: string, result: FleetResult) =>
    outputOf(result)
      .split("\n", SHOWN.lines / 2)
      .filter(Boolean)
      .map((line) => `${mark} ${line}`);
  const difference =
    Baseline.of(outputOf(before)).differenceOf(outputOf(now), now.truncated) ??
    [...marked("-", before), ...marked("+", now)].join("\n");
  return `its output has changed\n${indented(difference)}`;
}

/** A machine that goes from losing contact to being offline has gone missing only once. */
function stateOf(result: FleetResult): string {
  return ["offline", "unknown"].includes(result.status) ? "missing" : outcomeOf(result);
}

function indented(text: string): string {
  const lines = firstOf(text.trimEnd().split("\n"), SHOWN.lines);
  return lines.map((line) => `  ${line.slice(0, SHOWN.lineLength)}`).join("\n");
}

export function firstOf(all: string[], count: number): string[] {
  return all.length > count ? [...all.slice(0, count), `and ${all.length - count} more`] : all;
}
