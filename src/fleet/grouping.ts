import { diffLines } from "diff";
import type { FleetResult, FleetStatus } from "../protocol/fleet.ts";
import { nameOf } from "../protocol/records.ts";

const MAX_DIFF_EDITS = 200;

/** A result without the fields that name its machine. */
export type Outcome = Omit<FleetResult, "id" | "hostname" | "name" | "session">;

/** The machines that gave one and the same result. */
export type Group = Outcome & {
  ids: string[];
  hostnames: string[];
  /** Friendly names, or else hostnames. */
  names: string[];
  /** The lines in which it departs from the majority, marked `-` and `+`. Absent: there is none, or too little in common. */
  difference?: string;
};

/** Largest first; among equals, successes first and then in the order asked. */
export function groupResults(results: readonly FleetResult[]): Group[] {
  const byKey = new Map<string, Group>();
  for (const { id, hostname, name, session: _session, ...result } of results) {
    const { status, text, exit_code, stdout, stderr, check, error, note } = result;
    // A refusal names its machine, and being offline says when, but neither makes it another result.
    const why = status === "offline" ? undefined : error?.message.replaceAll(hostname, "");
    const key = JSON.stringify([status, text, exit_code, stdout, stderr, check, why, note]);
    const group = byKey.get(key) ?? { hostnames: [], names: [], ids: [], ...result };
    group.ids.push(id);
    group.names.push(nameOf({ name, hostname }));
    group.hostnames.push(hostname);
    byKey.set(key, group);
  }
  const groups = [...byKey.values()].sort(
    (a, b) =>
      b.hostnames.length - a.hostnames.length || Number(b.status === "ok") - Number(a.status === "ok"),
  );
  const majority = groups.find((group) => answered(group) && group.hostnames.length > 1);
  return groups.map((group) =>
    majority && group !== majority && answered(group)
      ? { ...group, difference: differenceOf(majority, group) }
      : group,
  );
}

/** Such as "27 the same, 2 differ, 1 offline". */
export function summarise(groups: readonly Group[]): string {
  const size = (some: readonly Group[]) => some.reduce((sum, { hostnames }) => sum + hostnames.length, 0);
  const [largest, ...others] = groups.filter(answered);
  const same = largest?.hostnames.length ?? 0;
  const differ = size(others);
  const answers =
    same > 1
      ? [`${same} the same`, differ > 0 && `${differ} ${differ === 1 ? "differs" : "differ"}`]
      : [same > 0 && (differ > 0 ? `${same + differ} different results` : "1 answered")];
  const silent = groups.filter((group) => !answered(group));
  const rest = [...new Set(silent.map(({ status }) => status))].map(
    (status) => `${size(silent.filter((group) => group.status === status))} ${describeStatus(status)}`,
  );
  return [...answers, ...rest].filter(Boolean).join(", ");
}

function describeStatus(status: FleetStatus): string {
  return status === "timeout" ? "timed out" : status;
}

/** How a result ended, in a word or two. */
export function outcomeOf({ status, exit_code, check }: Outcome): string {
  if (check && check.status !== "ok") return "check failed";
  return exit_code ? `exit code ${exit_code}` : describeStatus(status);
}

/** A result as text: the reply or the output, and then what went wrong. */
export function wordsOf({ text, stdout, stderr, check, error, truncated, note }: Outcome): string {
  const checked =
    check && check.status !== "ok" && `The check said: ${check.stdout ?? ""}${check.stderr ?? ""}`;
  const parts = [
    text,
    stdout,
    stderr,
    truncated && "[The output is cut here.]",
    note && `[${note}]`,
    checked,
    error?.message,
  ];
  return parts.flatMap((part) => (part ? part.replace(/\n$/, "") : [])).join("\n");
}

function answered({ status, exit_code }: Group): boolean {
  return status === "ok" || (status === "failed" && typeof exit_code === "number");
}

function differenceOf(majority: Group, outlier: Group): string | undefined {
  const parts = diffLines(`${wordsOf(majority)}\n`, `${wordsOf(outlier)}\n`, {
    maxEditLength: MAX_DIFF_EDITS,
  });
  const marked = parts?.flatMap(({ added, removed, value }) =>
    added || removed
      ? value
          .replace(/\n$/, "")
          .split("\n")
          .map((line) => `${added ? "+" : "-"} ${line}`)
      : [],
  );
  return marked?.join("\n") || undefined;
}
