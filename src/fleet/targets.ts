import { FarhandError, isKind } from "../base/errors.ts";
import { timeAgo } from "../base/time.ts";
import { isNewer } from "../base/version.ts";
import type { Connection } from "../client/connection.ts";
import { machinesById } from "../client/lists.ts";
import { PROTOCOL } from "../protocol/frames.ts";
import type { Params } from "../protocol/methods.ts";
import { isTagged, type Machine, type Named, nameOf } from "../protocol/records.ts";
import { MachineIndex, type Nameable } from "./targets-index.ts";

/** How many of an ambiguous name's candidates its error lists. */
const CANDIDATES_SHOWN = 10;

/** Whether this is a list, a glob, a label or an exclusion, and not one plain name. It counts as several however many it matches. */
export function namesSeveral(list: string): boolean {
  return /[,*?=]|^\s*!/.test(list);
}

/** The first step that matches anything wins: id, hostname, friendly name, then a prefix of any of them. */
export function resolveMachine<T extends Nameable>(machines: readonly T[], name: string): T {
  return lookUp(new MachineIndex(machines), name.trim());
}

export function resolveMachines<T extends Nameable>(machines: readonly T[], list: string): T[] {
  return resolveList(machines, list).machines;
}

/** A sentence for each name in a list that is only the start of its machine's. */
export function describeCompletions(machines: readonly Nameable[], list: string): string[] {
  return resolveList(machines, list).completions;
}

/**
 * Names, globs and labels with commas between, in the order given and each machine once, less those that a part with `!`
 * matches, wherever it stands. Every part must match, so that a typo can't reach the machine that it was meant to spare.
 * With `among`, only the machines with those ids are given, though names are still resolved among all.
 */
export function resolveList<T extends Nameable>(
  machines: readonly T[],
  list: string,
  among?: readonly string[],
): { machines: T[]; completions: string[] } {
  const index = new MachineIndex(machines);
  const reachable = among && new Set(among);
  const parts = partsOf(list);
  if (parts.length === 0) throw noMachineCalled("");
  // It doesn't mean "all but these", or "$HOSTS,!db" would reach the whole fleet whenever HOSTS was empty.
  if (parts.every(({ excludes }) => excludes)) {
    const advice = `For all the others, write "*,${parts[0]?.part}".`;
    throw new FarhandError("invalid", `This list only leaves machines out, and names none to use. ${advice}`);
  }

  const [included, excluded] = [new Set<T>(), new Set<T>()];
  const completions: string[] = [];
  for (const { part, word, excludes, isPattern } of parts) {
    const matches = isPattern ? matchPattern(index, word, excludes) : [lookUp(index, word, excludes)];
    const wanted = matches.filter(({ id }) => excludes || (reachable?.has(id) ?? true));
    if (wanted.length === 0) throw new FarhandError("denied", `This chat can't reach "${part}".`);
    for (const machine of wanted) (excludes ? excluded : included).add(machine);
    if (!namesSeveral(word) && index.called(word.toLowerCase()).flat().length === 0)
      completions.push(`"${part}" is taken to ${excludes ? "leave out" : "mean"} ${matches[0]?.hostname}.`);
  }
  const left = [...included].filter((machine) => !excluded.has(machine));
  if (left.length > 0) return { machines: left, completions };
  throw new FarhandError("invalid", "No machine is left: the list's exclusions take out all that it names.");
}

/**
 * What a saved list means now. A part may match nothing. No name is completed, lest another machine take the place of
 * one that has gone, and a name that has come to fit several includes none of them.
 */
export function resolveSavedList<T extends Nameable>(machines: readonly T[], list: string): T[] {
  const index = new MachineIndex(machines);
  const [included, excluded] = [new Set<T>(), new Set<T>()];
  for (const { word, excludes, isPattern } of partsOf(list)) {
    const wanted = word.toLowerCase();
    const matches = isPattern ? index.fitting(wanted) : (goingBy(index, wanted, excludes) ?? []);
    if (!isPattern && !excludes && matches.length > 1) continue;
    for (const machine of matches) (excludes ? excluded : included).add(machine);
  }
  return [...included].filter((machine) => !excluded.has(machine));
}

function partsOf(list: string) {
  return [...new Set(list.split(",").flatMap((part) => part.trim() || []))].map((part) => {
    const excludes = part.startsWith("!");
    const word = excludes ? part.slice(1).trim() : part;
    return { part, word, excludes, isPattern: /[*?=]/.test(word) };
  });
}

/** The machines with the best claim to a whole name, in lower case. Undefined: none has it. */
function goingBy<T extends Nameable>(index: MachineIndex<T>, wanted: string, excludes: boolean) {
  const [byId, byHostname, byName] = index.called(wanted);
  // A person sees a machine under its friendly name, so another's hostname must not be spared in its place.
  const either = [...new Set([...byHostname, ...byName])];
  // A machine that enrols under another's friendly name is tagged, and does not take that name over.
  const rivals = byName.length > 0 ? byHostname.filter((machine) => !isTagged(machine)) : byHostname;
  const steps = excludes ? [byId, either] : [byId, rivals, byName];
  return steps.find((found) => found.length > 0);
}

function lookUp<T extends Nameable>(index: MachineIndex<T>, name: string, excludes = false): T {
  const wanted = name.toLowerCase();
  const matches = goingBy(index, wanted, excludes) ?? index.completing(wanted);
  const [match] = matches;
  if (!match) throw excludes ? nothingToExclude(name) : noMachineCalled(name);
  if (matches.length === 1) return match;
  const candidates = matches.slice(0, CANDIDATES_SHOWN).map(describeCandidate);
  const others = matches.length > CANDIDATES_SHOWN ? ` or ${matches.length - CANDIDATES_SHOWN} more` : "";
  throw new FarhandError(
    "ambiguous",
    `"${excludes ? "!" : ""}${name}" could be ${candidates.join(", ")}${others}. Give more of the name, or the id.`,
  );
}

function describeCandidate(machine: Nameable): string {
  const { hostname, name, id } = machine;
  return isTagged(machine) ? nameOf(machine) : `${hostname} (${name ? `"${name}", ` : ""}${id})`;
}

function matchPattern<T extends Nameable>(index: MachineIndex<T>, pattern: string, excludes: boolean): T[] {
  const matches = index.fitting(pattern.toLowerCase());
  if (matches.length > 0) return matches;
  if (excludes) throw nothingToExclude(pattern);
  throw new FarhandError("not_found", `No machine in this workspace matches "${pattern}".`);
}

function noMachineCalled(name: string): FarhandError {
  const advice = name.startsWith("@")
    ? "Only the command line reads machines from a file, and only where it takes several."
    : '"farhand connect list" shows them all.';
  return new FarhandError("not_found", `No machine is called "${name}" in this workspace. ${advice}`);
}

function nothingToExclude(word: string): FarhandError {
  return new FarhandError(
    "not_found",
    `"!${word}" matches no machine in this workspace, so it would spare none. Correct it, or remove it.`,
  );
}

/** Hears of each name that was completed from a prefix, so that a person sees it before anything runs. */
type OnCompletion = (sentence: string) => void;

/** Resolves a list of machines in the active workspace, and says so if a name belongs to another of the person's. */
export async function findMachines(
  connection: Connection,
  list: string,
  onCompletion?: OnCompletion,
): Promise<Machine[]> {
  try {
    return await resolveAtHub(connection, { list }, onCompletion);
  } catch (error) {
    if (!isKind(error, "not_found")) throw error;
    // The hint is a courtesy; the error stands without it.
    const [elsewhere] = await connection.call("machines.locate", { list }).catch(() => []);
    if (!elsewhere) throw error;
    const hint = `It is in your workspace ${elsewhere}: "farhand connect workspace use ${elsewhere}".`;
    throw new FarhandError("not_found", `${error.message} ${hint}`);
  }
}

export async function resolveAtHub(
  connection: Connection,
  wanted: Params<"machines.resolve">,
  onCompletion?: OnCompletion,
): Promise<Machine[]> {
  const { machines, rest, completions } = await connection.call("machines.resolve", wanted);
  for (const sentence of completions) onCompletion?.(sentence);
  return [...machines, ...(await machinesById(connection, rest)).values()];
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

export function offlineError(machine: Named & Pick<Machine, "id" | "last_seen" | "version">): FarhandError {
  const { last_seen, version, id } = machine;
  if (version && isNewer(PROTOCOL.oldestLinkRelease, version)) {
    const why = `its Farhand, ${version}, is too old to link to this hub`;
    const advice = `"farhand connect upgrade ${id.slice(0, 8)}" says how to upgrade it.`;
    return new FarhandError("offline", `${nameOf(machine)} is offline, since ${why}. ${advice}`);
  }
  const since = last_seen ? `was last seen ${timeAgo(last_seen)}` : "has never linked";
  return new FarhandError(
    "offline",
    `${nameOf(machine)} is offline; it ${since}. Check that "farhand daemon" is running there.`,
  );
}
