import { FarhandError, isKind } from "../base/errors.ts";
import { timeAgo } from "../base/time.ts";
import type { Connection } from "../client/connection.ts";
import type { Machine } from "../protocol/records.ts";

/** A shorter name, such as `db`, would too often be the start of some other machine's id. */
const MIN_ID_PREFIX = 4;

/** What a list of machines can go by. */
type Nameable = Pick<Machine, "id" | "hostname" | "name" | "labels">;

/** The first step that matches anything wins: id, hostname, friendly name, then a prefix of any of them. */
export function resolveMachine<T extends Nameable>(machines: readonly T[], name: string): T {
  const wanted = name.trim().toLowerCase();
  const steps: ((machine: T) => boolean)[] = [
    ({ id }) => id === wanted,
    ({ hostname }) => hostname.toLowerCase() === wanted,
    (machine) => machine.name?.toLowerCase() === wanted,
    (machine) =>
      (wanted.length >= MIN_ID_PREFIX && machine.id.startsWith(wanted)) ||
      [machine.hostname, machine.name].some((known) => known && completes(wanted, known.toLowerCase())),
  ];
  const matches = steps.map((step) => machines.filter(step)).find((found) => found.length > 0) ?? [];
  const [match] = matches;
  if (!match) {
    throw new FarhandError(
      "not_found",
      `No machine is called "${name}" in this workspace. "farhand connect list" shows them all.`,
    );
  }
  if (matches.length > 1) {
    const candidates = matches
      .map(({ hostname, name, id }) => `${hostname} (${name ? `"${name}", ` : ""}${id})`)
      .join(", ");
    throw new FarhandError(
      "ambiguous",
      `"${name}" could be ${candidates}. Give more of the name, or the id.`,
    );
  }
  return match;
}

/** Whether `prefix` is short for `name`. It never ends inside a number, since web-1 is not short for web-10. */
function completes(prefix: string, name: string): boolean {
  const splitsNumber = /\d$/.test(prefix) && /^\.?\d/.test(name.slice(prefix.length));
  return prefix !== "" && name.startsWith(prefix) && !splitsNumber;
}

/** A sentence for each name in a list that is only the start of its machine's. */
export function describeCompletions(machines: readonly Machine[], list: string): string[] {
  return partsOf(list)
    .filter((part) => !namesSeveral(part))
    .flatMap((part) => {
      const { id, hostname, name } = resolveMachine(machines, part);
      const isWhole = [id, hostname, name].some((known) => known?.toLowerCase() === part.toLowerCase());
      return isWhole ? [] : `"${part}" is taken to mean ${hostname}.`;
    });
}

function partsOf(list: string): string[] {
  return list.split(",").flatMap((part) => part.trim() || []);
}

/** Whether this is a list, a glob or a label, and not one plain name. It counts as several however many it matches. */
export function namesSeveral(list: string): boolean {
  return /[,*?=]/.test(list);
}

/** Names, globs and labels with commas between, in the order given and each machine once. Every part must match. */
export function resolveMachines<T extends Nameable>(machines: readonly T[], list: string): T[] {
  const parts = partsOf(list);
  if (parts.length === 0) return [resolveMachine(machines, "")];
  const found = parts.flatMap((part) => {
    if (!namesSeveral(part)) return resolveMachine(machines, part);
    const [key = "", value] = part.toLowerCase().split(/\s*=\s*(.*)/s);
    const matches = machines.filter(({ hostname, name, labels }) =>
      value === undefined
        ? [hostname, name].some((known) => known && fitsGlob(known, key))
        : Object.entries(labels).some(
            ([label, given]) => label.toLowerCase() === key && fitsGlob(given, value),
          ),
    );
    if (matches.length > 0) return matches;
    throw new FarhandError("not_found", `No machine in this workspace matches "${part}".`);
  });
  return [...new Set(found)];
}

/** Matches a glob by following every way of matching at once, so that no pattern is slow. */
function fitsGlob(text: string, pattern: string): boolean {
  const letters = [...text.toLowerCase()];
  let ends = [0];
  for (const mark of pattern) {
    const [first] = ends;
    if (first === undefined) return false;
    ends =
      mark === "*"
        ? Array.from({ length: letters.length - first + 1 }, (_, skipped) => first + skipped)
        : ends
            .filter((at) => at < letters.length && (mark === "?" || letters[at] === mark))
            .map((at) => at + 1);
  }
  return ends.includes(letters.length);
}

/** Hears of each name that was completed from a prefix, so that a person sees it before anything runs. */
type OnCompletion = (sentence: string) => void;

/** Resolves a list of machines in the active workspace, and says so if a name belongs to another of the person's. */
export async function findMachines(
  connection: Connection,
  list: string,
  onCompletion?: OnCompletion,
): Promise<Machine[]> {
  const machines = await connection.call("machines.list", {});
  try {
    const found = resolveMachines(machines, list);
    for (const sentence of describeCompletions(found, list)) onCompletion?.(sentence);
    return found;
  } catch (error) {
    if (!isKind(error, "not_found")) throw error;
    // The hint is a courtesy; the error stands without it.
    const [elsewhere] = await connection.call("machines.locate", { list }).catch(() => []);
    if (!elsewhere) throw error;
    const hint = `It is in your workspace ${elsewhere}: "farhand connect workspace use ${elsewhere}".`;
    throw new FarhandError("not_found", `${error.message} ${hint}`);
  }
}

export async function findMachine(
  connection: Connection,
  name: string,
  onCompletion?: OnCompletion,
): Promise<Machine> {
  const [machine, ...others] = await findMachines(connection, name, onCompletion);
  if (machine && others.length === 0) return machine;
  throw new FarhandError("ambiguous", `"${name}" is ${others.length + 1} machines, and this takes one.`);
}

export function offlineError({ hostname, last_seen }: Pick<Machine, "hostname" | "last_seen">): FarhandError {
  const since = last_seen ? `was last seen ${timeAgo(last_seen)}` : "has never linked";
  return new FarhandError(
    "offline",
    `${hostname} is offline; it ${since}. Check that "farhand daemon" is running there.`,
  );
}
