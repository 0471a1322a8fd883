import { setImmediate } from "node:timers/promises";
import type { AuditEntry } from "../../protocol/audit.ts";
import {
  type AuditedCall,
  abridged,
  type CallRange,
  compareIn,
  foldCall,
  isWithin,
  linkCalls,
  rowId,
} from "../../protocol/timeline.ts";
import { sizeOf } from "../machine/disk.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { entriesIn, fileFor, fileStarts, masked } from "./entries.ts";

/** What is remembered of one file of the log, so that a page reads only the files that it needs. */
interface Summary {
  start: number;
  bytes: number;
  /** The lowest and the highest id of the calls that begin in it. A clock can go back, so files may overlap. */
  lowest: string;
  highest: string;
  /** The ids and the names, in lower case, of those who made them. */
  people: Set<string>;
  /** Its entries about calls that began in an earlier file. */
  sequels: AuditEntry[];
}

type Linked = AuditEntry & { call: number };

/** Reads the audit log as the timeline shows it: each call once, in order of time. */
export class AuditedCalls {
  private summaries = new Map<number, Summary>();

  constructor(private readonly machine: Pick<ThisMachine, "id" | "paths" | "masker">) {}

  /** The first calls of a range, among those that are `visible`. */
  async read(range: CallRange, visible: (first: AuditEntry) => boolean): Promise<AuditedCall[]> {
    const { after, before, user, order, limit } = range;
    const summaries = await this.summarise();
    const edgeOf = ({ lowest, highest }: Summary) => (order === "oldest" ? lowest : highest);
    const files = summaries
      .filter(({ lowest, highest }) => highest > (after ?? "") && (before === undefined || lowest < before))
      .filter(({ people }) => !user || people.has(user.toLowerCase()))
      .sort((a, b) => compareIn(order, edgeOf(a), edgeOf(b)));
    const sequels = summaries.flatMap((summary) => summary.sequels);
    const inOrder = (a: { id: string }, b: { id: string }) => compareIn(order, a.id, b.id);

    let found: { id: string; call: AuditedCall }[] = [];
    for (const file of files) {
      const end = found[limit - 1]?.id;
      if (end !== undefined && compareIn(order, end, edgeOf(file)) < 0) break;
      const entries = await this.entriesOf(file.start);
      const firsts = this.firstsAmong(entries).filter(({ id, entry }) => matches(id, entry, range));
      const later = new Map<number | undefined, AuditEntry[]>();
      const chosen = takeWhere(firsts.sort(inOrder), limit, ({ entry }) => visible(entry));
      for (const { entry } of chosen) later.set(entry.n, []);
      for (const entry of [...entries, ...sequels])
        if (entry.call !== entry.n) later.get(entry.call)?.push(entry);
      const calls = chosen.map(({ id, entry }) => ({ id, call: foldCall(entry, later.get(entry.n) ?? []) }));
      found = [...found, ...calls].sort(inOrder).slice(0, limit);
    }
    return found.map(({ call }) => abridged(masked(call, this.machine.masker)));
  }

  /** Reads only the files that have changed since the last time. */
  private async summarise(): Promise<Summary[]> {
    const folder = this.machine.paths.audit;
    const summaries: Summary[] = [];
    for (const start of fileStarts(folder)) {
      const bytes = sizeOf(fileFor(folder, start));
      const known = this.summaries.get(start);
      const summary =
        known?.bytes === bytes ? known : this.summaryOf(start, bytes, await this.entriesOf(start));
      this.summaries.set(start, summary);
      summaries.push(summary);
    }
    this.summaries = new Map(summaries.map((summary) => [summary.start, summary]));
    return summaries;
  }

  private summaryOf(start: number, bytes: number, entries: Linked[]): Summary {
    const ids = this.firstsAmong(entries)
      .map(({ id }) => id)
      .sort();
    // A text that was parsed is a copy, so none of these keeps its file in memory.
    const people = new Set(
      entries.flatMap(({ user, user_id }) => [user.toLowerCase(), user_id.toLowerCase()]),
    );
    const sequels = entries.filter(({ call }) => call < start);
    return { start, bytes, lowest: ids[0] ?? "", highest: ids.at(-1) ?? "", people, sequels };
  }

  private firstsAmong(entries: Linked[]) {
    return entries
      .filter(({ n, call }) => n === call)
      .map((entry) => ({ id: rowId(this.machine.id, entry), entry }));
  }

  /** The daemon's other work gets a turn before each file. */
  private async entriesOf(start: number): Promise<Linked[]> {
    await setImmediate();
    return linkCalls(entriesIn(fileFor(this.machine.paths.audit, start)));
  }
}

function matches(id: string, entry: AuditEntry, range: CallRange): boolean {
  const { user, tool } = range;
  return (
    isWithin(id, range) &&
    (!tool || tool === entry.tool) &&
    (!user || user === entry.user_id || user.toLowerCase() === entry.user.toLowerCase())
  );
}

/** The first items that pass a test, which is made no more often than need be. */
function takeWhere<T>(items: T[], count: number, passes: (item: T) => boolean): T[] {
  const taken: T[] = [];
  for (const item of items) if (taken.length < count && passes(item)) taken.push(item);
  return taken;
}
