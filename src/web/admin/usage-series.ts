import type { UsageRow } from "../../protocol/routes/admin.ts";

export type Unit = "credits" | "tokens";
export type Total = Omit<UsageRow, "day">;

/** One colour of the chart. */
export interface Series {
  id: string;
  name: string;
  /** A text colour's class. */
  colour: string;
  byDay: Map<string, number>;
}

const DAY_MS = 86_400_000;
const COLOURS = [
  "text-accent",
  "text-chart-2",
  "text-chart-3",
  "text-chart-4",
  "text-chart-5",
  "text-chart-6",
];
const ZERO = { calls: 0, estimated_calls: 0, input: 0, cached_input: 0, cache_write: 0, output: 0, cost: 0 };
const SUMMED = Object.keys(ZERO) as (keyof typeof ZERO)[];

/** Cached tokens are counted in `input` already. */
function amountOf({ cost, input, output }: Total, unit: Unit): number {
  return unit === "credits" ? cost : input + output;
}

export function sum(rows: Total[], id: string, name: string): Total {
  const total = { id, name, ...ZERO };
  for (const row of rows) for (const field of SUMMED) total[field] += row[field];
  return total;
}

/** The total for each person, model or machine, largest first and under its latest name. */
export function totalsOf(rows: UsageRow[], unit: Unit): Total[] {
  const totals = new Map<string, Total>();
  for (const row of rows) totals.set(row.id, sum([totals.get(row.id) ?? [], row].flat(), row.id, row.name));
  return [...totals.values()].sort((a, b) => amountOf(b, unit) - amountOf(a, unit));
}

/** The chart's series: the largest totals get a colour each, and the rest share one. */
export function seriesOf(rows: UsageRow[], unit: Unit): Series[] {
  const own = totalsOf(rows, unit).flatMap(({ id, name }, rank): Series[] => {
    const colour = COLOURS[rank];
    return colour ? [{ id, name, colour, byDay: new Map() }] : [];
  });
  const others: Series = { id: "", name: "Others", colour: "text-muted", byDay: new Map() };
  for (const row of rows) {
    const { byDay } = own.find(({ id }) => id === row.id) ?? others;
    byDay.set(row.day, (byDay.get(row.day) ?? 0) + amountOf(row, unit));
  }
  return others.byDay.size > 0 ? [...own, others] : own;
}

export function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

export function daysBetween(from: string, to: string): string[] {
  const start = Date.parse(from);
  return Array.from({ length: (Date.parse(to) - start) / DAY_MS + 1 }, (_day, at) =>
    dayOf(start + at * DAY_MS),
  );
}

/** Round values for the axis, from zero to at least `peak`. */
export function ticksFor(peak: number): number[] {
  const rough = Math.max(1, peak / 4);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  return Array.from({ length: Math.ceil(peak / step) + 1 }, (_tick, at) => at * step);
}
