import { diffArrays } from "diff";

// Comparing outputs line by line, in time that grows only with their length.

const MAX_EDITS = 200;
/** A difference from more lines than this says where each change is. */
const FEW_LINES = 20;
/** The common lines are found from a sample, of this many outputs and about this many characters. */
const SAMPLE = { outputs: 15, length: 1_000_000, least: 3 };

/** A mask, or what stands for bytes that were not UTF-8. Two of these may look equal and not be. */
export const HIDES_BYTES = /\[secret#[0-9a-f]+\]|\uFFFD/;

export interface Output {
  text: string;
  /** How many machines printed it. */
  machines: number;
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}

/** A line without the padding of its columns, which in a table follows each machine's longest value. */
function unpadded(line: string): string {
  return line.includes("  ") ? line.replace(/(?<=\S) {2,}/g, " ") : line;
}

/** Lines that many outputs are compared with. */
export class Baseline {
  private readonly keys: string[];
  /** The places of the lines that hide bytes, and so are equal to none. */
  private readonly hidden: Set<number>;

  private constructor(
    readonly lines: readonly string[],
    private readonly ignoresPadding: boolean,
  ) {
    this.keys = ignoresPadding ? lines.map(unpadded) : [...lines];
    this.hidden = new Set([...lines.keys()].filter((at) => HIDES_BYTES.test(lines[at] ?? "")));
  }

  static of(text: string): Baseline {
    return new Baseline(linesOf(text), false);
  }

  /** The lines that most of these outputs have, in their order, padding aside. Undefined: there are none. */
  static commonTo(outputs: readonly Output[]): Baseline | undefined {
    const sample = sampleOf(outputs).map(({ text, machines }) => ({
      machines,
      own: new Baseline(linesOf(text), true),
    }));
    const scores = typicalityOf(sample.map(({ own }) => own.keys));
    const typical = sample[scores.indexOf(Math.max(...scores))]?.own;
    if (!typical) return undefined;

    // Outputs that share nothing with the typical one, such as error messages, have no vote.
    const votes = typical.lines.map(() => 0);
    let [voters, alike] = [0, 0];
    for (const { own, machines } of sample) {
      const shared = typical.match(own.keys).filter((at) => at !== undefined);
      if (!shared.some((at) => typical.lines[at]?.trim())) continue;
      for (const at of shared) votes[at] = (votes[at] ?? 0) + machines;
      voters += machines;
      alike++;
    }
    const common = typical.lines.filter((_, at) => (votes[at] ?? 0) > voters / 2);
    return alike > 1 && common.some((line) => line.trim()) ? new Baseline(common, true) : undefined;
  }

  /**
   * The lines that a text adds, marked `+`, and those that it lacks, marked `-`. Undefined: it has too little in
   * common for that to be shorter. Nothing is said to be lacking from the end of a text that `isCut`.
   */
  differenceOf(text: string, isCut = false): string | undefined {
    const lines = linesOf(text);
    const places = this.match(this.ignoresPadding ? lines.map(unpadded) : lines);
    const marked: string[] = [];
    let [next, from, kept, lacking] = [0, 0, 0, 0];
    /** Marks what lies between the last shared line and these places in the baseline and the text. */
    const markUpTo = (place: number, at: number) => {
      if (place === next && at === from) return;
      if (this.lines.length > FEW_LINES) marked.push(`@@ line ${from + 1}`);
      for (const line of this.lines.slice(next, place)) marked.push(`- ${line}`);
      for (const line of lines.slice(from, at)) marked.push(`+ ${line}`);
      lacking += place - next;
    };
    for (const [at, place] of places.entries()) {
      if (place === undefined) continue;
      markUpTo(place, at);
      if (lines[at]?.trim()) kept++;
      [next, from] = [place + 1, at + 1];
    }
    markUpTo(isCut ? next : this.lines.length, lines.length);
    return kept > 0 && kept >= lacking ? marked.join("\n") : undefined;
  }

  /** For each line, its place here, if it has one. */
  private match(keys: readonly string[]): (number | undefined)[] {
    const places: (number | undefined)[] = keys.map(() => undefined);
    const pair = (our: number, their: number) => {
      const isEqual = this.keys[our] === keys[their] && !this.hidden.has(our);
      if (isEqual) places[their] = our;
      return isEqual;
    };
    const shorter = Math.min(keys.length, this.keys.length);
    let [head, tail] = [0, 0];
    while (head < shorter && pair(head, head)) head++;
    while (head + tail < shorter && pair(this.keys.length - 1 - tail, keys.length - 1 - tail)) tail++;
    const between = ({ length }: readonly string[]) =>
      Array.from({ length: length - head - tail }, (_, n) => head + n);

    // A line that only one side has can't match, and without those the two sides are nearly always equal.
    const candidates = between(this.keys).filter((at) => !this.hidden.has(at));
    const known = new Set(candidates.map((at) => this.keys[at]));
    const theirs = between(keys).filter((at) => known.has(keys[at]));
    const shared = new Set(theirs.map((at) => keys[at]));
    const ours = candidates.filter((at) => shared.has(this.keys[at]));
    const parts = diffArrays(ours, theirs, {
      comparator: (our, their) => this.keys[our] === keys[their],
      maxEditLength: MAX_EDITS,
    });
    let next = 0;
    for (const { added, removed, value } of parts ?? []) {
      if (removed) next += value.length;
      else if (!added) for (const at of value) places[at] = ours[next++];
    }
    return places;
  }
}

/** Some outputs from all along the list, the first among them. */
function sampleOf(outputs: readonly Output[]): Output[] {
  const length = outputs.reduce((sum, { text }) => sum + text.length, 1) / outputs.length;
  const affordable = Math.max(SAMPLE.least, Math.floor(SAMPLE.length / length));
  const size = Math.min(outputs.length, SAMPLE.outputs, affordable);
  return Array.from({ length: size }, (_, n) => outputs[Math.floor((n * outputs.length) / size)] as Output);
}

/** For each output, how often the others have its lines, and have them after the same line. */
function typicalityOf(outputs: readonly string[][]): number[] {
  const features = outputs.map((lines) => [
    ...new Set(lines.flatMap((line, at) => (line.trim() ? [line, `${lines[at - 1] ?? ""}\n${line}`] : []))),
  ]);
  const holders = new Map<string, number>();
  for (const own of features)
    for (const feature of own) holders.set(feature, (holders.get(feature) ?? 0) + 1);
  return features.map((own) => own.reduce((sum, feature) => sum + (holders.get(feature) ?? 1) - 1, 0));
}
