import { answerKey } from "../protocol/answers.ts";
import type { FleetResult, FleetStatus } from "../protocol/fleet.ts";
import { nameOf } from "../protocol/records.ts";
import { Baseline, HIDES_BYTES } from "./differences.ts";
import { SharedWording } from "./shared-wording.ts";

/** V8 hashes a string of over 16,383 characters by its length alone, so longer ones are looked up in pieces. */
const PIECE_LENGTH = 16_000;

/** A result without the fields that name its machine. */
export type Outcome = Omit<FleetResult, "id" | "hostname" | "name" | "session">;

/** What a task, its check or its rollback printed. */
type Printed = Pick<Outcome, "text" | "stdout" | "stderr" | "truncated" | "digest">;
type Side = NonNullable<Outcome["check"]>;

/**
 * The machines that gave one and the same result, or the same short answer. Each field holds for all of them: where
 * their replies differ `text` is that answer, and an error or a note has a placeholder for what is each one's own.
 */
export type Group = Outcome & {
  ids: string[];
  hostnames: string[];
  /** Friendly names, or else hostnames. */
  names: string[];
  /** The lines in which it departs from the majority, marked `-` and `+`. Absent: there is none, or too little in common. */
  difference?: string;
};

/** The groups as scripts get them, each outlier with its difference from the largest. */
export function groupResults(results: readonly FleetResult[]): Group[] {
  const groups = formGroups(results);
  const isCompared = (group: Group) => hasEnded(group) && group.answer === undefined;
  const majority = groups.find((group) => isCompared(group) && group.ids.length > 1);
  if (!majority) return groups;
  const baseline = Baseline.of(outputOf(majority));
  return groups.map((group) => {
    const isOutlier = group !== majority && isCompared(group);
    const difference = isOutlier && baseline.differenceOf(outputOf(group), group.truncated);
    return difference ? { ...group, difference } : group;
  });
}

/** Largest first; among equals, successes first and then in the order asked. */
export function formGroups(results: readonly FleetResult[]): Group[] {
  const wording = new SharedWording(
    results.flatMap(({ hostname, error, note, check, rollback }) =>
      [error?.message, note, errorOf(check), errorOf(rollback)].flatMap((text) =>
        text ? { text, hostname } : [],
      ),
    ),
  );
  const keyOf = keyMaker(results, wording);
  const members = new Map<string, FleetResult[]>();
  for (const result of results) {
    const key = keyOf(result);
    if (!members.get(key)?.push(result)) members.set(key, [result]);
  }
  return [...members.values()]
    .map((alike) => groupOf(alike, wording))
    .sort((a, b) => b.ids.length - a.ids.length || Number(b.status === "ok") - Number(a.status === "ok"));
}

/** Gives a function whose value is equal for the results of one group. */
function keyMaker(results: readonly FleetResult[], wording: SharedWording): (result: FleetResult) => string {
  const pieces = new Map<string, number>();
  function numbered(text = ""): number[] {
    return Array.from({ length: Math.ceil(text.length / PIECE_LENGTH) }, (_, n) => {
      const piece = text.slice(n * PIECE_LENGTH, (n + 1) * PIECE_LENGTH);
      if (!pieces.has(piece)) pieces.set(piece, pieces.size);
      return pieces.get(piece) ?? 0;
    });
  }
  const textOf = ({ text, stdout, stderr }: Printed) => JSON.stringify([text, stdout, stderr].map(numbered));
  // A result with no digest takes that of one with the same whole text.
  const digests = new Map(
    results
      .flatMap((result): Printed[] => [result, result.check ?? {}, result.rollback ?? {}])
      .filter((printed) => printed.digest && isWhole(printed))
      .map((printed) => [textOf(printed), printed.digest]),
  );
  // What could not be compared is keyed by its machine, and so stands alone.
  const bytesOf = (printed: Printed, id: string) =>
    printed.digest ?? (isWhole(printed) ? (digests.get(textOf(printed)) ?? textOf(printed)) : id);
  const sideOf = (side: Side | undefined, id: string) =>
    side && [
      side.status,
      side.exit_code,
      bytesOf(errorOf(side) ? { ...side, stderr: "" } : side, id),
      wording.keyOf(errorOf(side)),
    ];
  return (result) => {
    const { id, status, effect, exit_code, answer, check, rollback, error, note } = result;
    const said =
      answer === undefined ? bytesOf(result, id) : [HIDES_BYTES.test(answer) ? id : answerKey(answer)];
    const remarks = [error?.kind, wording.keyOf(error?.message), wording.keyOf(note)];
    return JSON.stringify([
      status,
      effect,
      exit_code,
      said,
      sideOf(check, id),
      sideOf(rollback, id),
      remarks,
    ]);
  };
}

/** The stderr of a check or a rollback that did not run to its end, which closes with the reason. */
function errorOf(side: Side | undefined): string | undefined {
  return typeof side?.exit_code === "number" ? undefined : side?.stderr;
}

/** Whether the text is all that was printed, byte for byte. */
function isWhole({ text, stdout, stderr, truncated }: Printed): boolean {
  return !truncated && ![text, stdout, stderr].some((part) => part && HIDES_BYTES.test(part));
}

function groupOf(members: FleetResult[], wording: SharedWording): Group {
  const shown = members.find(({ truncated }) => !truncated) ?? (members[0] as FleetResult);
  const { id: _id, hostname: _hostname, name: _name, session: _session, ...outcome } = shown;
  const group: Group = {
    hostnames: members.map(({ hostname }) => hostname),
    names: members.map(nameOf),
    ids: members.map(({ id }) => id),
    ...outcome,
  };
  if (members.length === 1) return group;

  const merged = (read: (result: FleetResult) => string | undefined) =>
    wording.merge(members.map((member) => read(member) ?? ""));
  if (shown.error) group.error = { ...shown.error, message: merged(({ error }) => error?.message) };
  if (shown.note) group.note = merged(({ note }) => note);
  for (const name of ["check", "rollback"] as const) {
    const side = shown[name];
    if (side && errorOf(side)) group[name] = { ...side, stderr: merged((member) => member[name]?.stderr) };
  }
  for (const name of ["confinement", "refused"] as const)
    if (members.some((member) => member[name] !== shown[name])) group[name] = undefined;
  const repliesDiffer = members.some(({ text, truncated }) => truncated || text !== shown.text);
  return shown.answer !== undefined && repliesDiffer
    ? { ...group, text: shown.answer, truncated: undefined }
    : group;
}

/** Such as "27 the same, 2 differ, 1 offline". Only successes are counted as the same. */
export function summarise(groups: readonly Group[]): string {
  const hasAnswers = groups.some(({ answer }) => answer !== undefined);
  const compared: number[] = [];
  const others = new Map<string, number>();
  let rolledBack = 0;
  for (const group of groups) {
    const { status, answer, digest, rollback, ids } = group;
    const apart =
      (status !== "ok" && describeStatus(status)) ||
      (hasAnswers && answer === undefined && "with no short answer") ||
      (!answer && !digest && !isWhole(group) && groups.length > 1 && "not compared in full");
    if (apart) others.set(apart, (others.get(apart) ?? 0) + ids.length);
    else compared.push(ids.length);
    if (rollback?.status === "ok") rolledBack += ids.length;
  }
  const [same = 0, ...rest] = compared;
  const differ = rest.reduce((sum, size) => sum + size, 0);
  const answers =
    same > 1
      ? [`${same} the same`, differ > 0 && `${differ} ${differ === 1 ? "differs" : "differ"}`]
      : [same > 0 && (differ > 0 ? `${same + differ} different results` : "1 answered")];
  const counts = [...answers, ...[...others].map(([what, size]) => `${size} ${what}`)];
  return counts.filter(Boolean).join(", ") + (rolledBack > 0 ? `; ${rolledBack} rolled back` : "");
}

function describeStatus(status: FleetStatus): string {
  return status === "timeout" ? "timed out" : status;
}

/** How a result ended, in a few words. */
export function outcomeOf({ status, exit_code, check, rollback }: Outcome): string {
  const describe = (name: string, side: Side) =>
    `${name} ${describeStatus(side.status)}${side.exit_code ? ` with exit code ${side.exit_code}` : ""}`;
  const task = status === "failed" && exit_code ? `exit code ${exit_code}` : describeStatus(status);
  const ending = check && check.status !== "ok" && status !== "running" ? describe("check", check) : task;
  if (!rollback) return ending;
  return `${ending}, ${rollback.status === "ok" ? "rolled back" : describe("rollback", rollback)}`;
}

/** Whether the task ran to a reply or an exit code. */
export function hasEnded({ status, exit_code }: Outcome): boolean {
  return status === "ok" || typeof exit_code === "number";
}

/** The reply, or what the command printed. */
export function outputOf({ text, stdout, stderr }: Printed): string {
  return joined([text, stdout, stderr]);
}

/** What there is to say beside the output: a cut, a note, the words of the check and the rollback, and the error. */
export function remarksOf({ truncated, note, check, rollback, error }: Outcome): string {
  return joined([
    truncated && "[The output is cut here.]",
    note && `[${note}]`,
    error?.message,
    check && describeSide("check", check),
    rollback && describeSide("rollback", rollback),
  ]);
}

/** A result as text: the reply or the output, and then all else. */
export function wordsOf(outcome: Outcome): string {
  return joined([outputOf(outcome) || outcome.answer, remarksOf(outcome)]);
}

function describeSide(name: string, side: Side): string {
  const said = joined([outputOf(side), side.truncated && "[The output is cut here.]"]);
  if (said.trim() === "") return side.exit_code ? `The ${name} printed nothing.` : "";
  return `The ${name}${errorOf(side) ? "" : " said"}:${said.includes("\n") ? "\n" : " "}${said}`;
}

function joined(parts: (string | false | undefined)[]): string {
  return parts.flatMap((part) => (part ? (part.endsWith("\n") ? part.slice(0, -1) : part) : [])).join("\n");
}
