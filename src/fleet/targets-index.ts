import { FarhandError } from "../base/errors.ts";
import { isTagged, type Machine, taggedName } from "../protocol/records.ts";

/** What a list of machines can go by. */
export type Nameable = Pick<Machine, "id" | "hostname" | "name" | "labels">;

/** A shorter name, such as `db`, would too often be the start of some other machine's id. */
const MIN_ID_PREFIX = 4;
/** A hub resolves lists on its only thread, and a pattern that starts with `*` must be tried on every machine. */
const MAX_COMPARISONS = 2_000_000;

/** A word in lower case, and the position of the machine that goes by it. */
type Entry = [word: string, position: number];

/** Machines sorted by each word that they go by, so that a look-up reads only those that start the right way. */
export class MachineIndex<T extends Nameable> {
  private readonly ids: Entry[];
  private readonly hostnames: Entry[];
  private readonly names: Entry[];
  private tags?: Entry[];
  private labels?: Entry[];
  private comparisons = 0;

  constructor(private readonly machines: readonly T[]) {
    this.ids = this.sortBy(({ id }) => [id]);
    this.hostnames = this.sortBy(({ hostname }) => [hostname]);
    // A tag is left out, or a glob such as `*1` would fit the digits of an id.
    this.names = this.sortBy((machine) => (machine.name && !isTagged(machine) ? [machine.name] : []));
  }

  /** The machines with exactly this id or tagged name, those with this hostname, and those with this friendly name. */
  called(word: string): [T[], T[], T[]] {
    const among = (entries: Entry[]) => this.pick(this.from(entries, word, (known) => known === word));
    return [[...among(this.ids), ...this.tagged(word)], among(this.hostnames), among(this.names)];
  }

  /** The machines that `prefix` is short for. It never ends inside a number, since web-1 is not short for web-10. */
  completing(prefix: string): T[] {
    if (prefix === "") return [];
    const splitsNumber = (name: string) => /\d$/.test(prefix) && /^\.?\d/.test(name.slice(prefix.length));
    const ids = prefix.length >= MIN_ID_PREFIX ? this.from(this.ids, prefix) : [];
    const names = [this.hostnames, this.names].flatMap((entries) => this.from(entries, prefix));
    return this.pick([...ids, ...names.filter(([name]) => !splitsNumber(name))]);
  }

  /** The machines that fit a glob, or a `key=glob`. */
  fitting(pattern: string): T[] {
    const [key = "", value] = pattern.split(/=(.*)/s).map((side) => side.trim());
    const glob = [...(value ?? key)];
    const fixed = (value ?? key).replace(/[*?].*/s, "");
    if (value === undefined) {
      const names = [this.hostnames, this.names].flatMap((entries) => this.from(entries, fixed));
      return this.pick(names.filter(([name]) => fitsGlob(name, glob)));
    }
    this.labels ??= this.sortBy(({ labels }) => Object.entries(labels).map((label) => label.join("=")));
    const labels = this.from(this.labels, `${key}=${fixed}`);
    return this.pick(labels.filter(([label]) => fitsGlob(label.slice(key.length + 1), glob)));
  }

  /** A tagged name works whether or not the machine still bears it, so that a saved list outlasts a namesake. */
  private tagged(word: string): T[] {
    if (!word.includes("~")) return [];
    this.tags ??= this.sortBy((machine) => [taggedName(machine)]);
    return this.pick(this.from(this.tags, word, (known) => known === word));
  }

  private sortBy(wordsOf: (machine: T) => string[]): Entry[] {
    return this.machines
      .flatMap((machine, position) => wordsOf(machine).map((word): Entry => [word.toLowerCase(), position]))
      .sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
  }

  /** The entries from where `start` would sort, for as long as they belong. */
  private from(entries: Entry[], start: string, belongs = (word: string) => word.startsWith(start)): Entry[] {
    const first = partitionPoint(entries, (word) => word < start);
    const end = partitionPoint(entries, (word) => word < start || belongs(word));
    this.comparisons += end - first;
    if (this.comparisons > MAX_COMPARISONS)
      throw new FarhandError("too_large", "This list has too many wide patterns. Use names, or a label.");
    return entries.slice(first, end);
  }

  /** The machines of these entries, each once and in the order that the index was given them. */
  private pick(entries: Entry[]): T[] {
    const positions = [...new Set(entries.map(([, position]) => position))].sort((a, b) => a - b);
    return positions.flatMap((position) => this.machines[position] ?? []);
  }
}

/** How many entries at the start pass a test that no later one passes. */
function partitionPoint(entries: Entry[], passes: (word: string) => boolean): number {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(entries[middle]?.[0] ?? "")) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Matches a glob. It only ever goes back to the latest star, so that no pattern is slow. */
function fitsGlob(text: string, glob: string[]): boolean {
  const letters = [...text];
  let [at, mark] = [0, 0];
  let star: { at: number; mark: number } | undefined;
  while (at < letters.length) {
    if (glob[mark] === "*") star = { at, mark: ++mark };
    else if (glob[mark] === "?" || glob[mark] === letters[at]) [at, mark] = [at + 1, mark + 1];
    else if (star) [at, mark] = [++star.at, star.mark];
    else return false;
  }
  while (glob[mark] === "*") mark++;
  return mark === glob.length;
}
