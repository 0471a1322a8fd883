import { useState } from "react";
import { count, credits } from "../ui/format.ts";
import { type Series, ticksFor, type Unit } from "./usage-series.ts";

const [TOP, HEIGHT] = [8, 180];
const DATES_SHOWN = 5;
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** Widths are percentages and heights are pixels, so it fits any screen without stretching its text. */
export function Chart({ days, series, unit }: { days: string[]; series: Series[]; unit: Unit }) {
  const [pointed, setPointed] = useState<string>();
  const exact = unit === "credits" ? credits : count;
  const stacked = (day: string, layers = series.length) =>
    series.slice(0, layers).reduce((total, { byDay }) => total + (byDay.get(day) ?? 0), 0);
  const ticks = ticksFor(Math.max(...days.map((day) => stacked(day))));
  const y = (amount: number) => TOP + HEIGHT * (1 - amount / (ticks.at(-1) || 1));
  const x = (slots: number) => `${(slots / days.length) * 100}%`;
  const bar = Math.min(0.72, days.length / 16);
  const every = Math.ceil(days.length / DATES_SHOWN);

  return (
    <figure className="space-y-2 rounded-lg border p-4">
      <div className="pr-2 pl-12">
        <svg
          role="img"
          aria-label={`Daily ${unit}`}
          height={TOP + HEIGHT + 24}
          className="w-full overflow-visible text-[11px]"
          onPointerLeave={() => setPointed(undefined)}
        >
          {ticks.map((tick) => (
            <g key={tick}>
              <line x2="100%" y1={y(tick)} y2={y(tick)} className="stroke-line" shapeRendering="crispEdges" />
              <text x={-8} y={y(tick) + 4} textAnchor="end" className="fill-muted tabular-nums">
                {unit === "credits" ? credits(tick) : COMPACT.format(tick)}
              </text>
            </g>
          ))}
          {days.map((day, at) => (
            <g key={day} onPointerEnter={() => setPointed(day)}>
              <rect
                x={x(at)}
                y={TOP}
                width={x(1)}
                height={HEIGHT}
                className={day === pointed ? "fill-ink/5" : "fill-transparent"}
              />
              {series.map(
                ({ id, colour, byDay }, layer) =>
                  byDay.has(day) && (
                    <rect
                      key={id}
                      x={x(at + (1 - bar) / 2)}
                      y={y(stacked(day, layer + 1))}
                      width={x(bar)}
                      height={y(0) - y(byDay.get(day) ?? 0)}
                      className={`fill-current ${colour}`}
                    />
                  ),
              )}
              {at % every === 0 && (
                <text x={x(at + 0.5)} y={y(0) + 18} textAnchor="middle" className="fill-muted">
                  {DAY.format(Date.parse(day))}
                </text>
              )}
            </g>
          ))}
        </svg>
      </div>
      <figcaption className="flex flex-wrap gap-x-4 gap-y-1 text-xs">
        {series.map(({ id, name, colour, byDay }) => (
          <span key={id} className="wrap-anywhere flex items-center gap-1.5">
            <span className={`size-2 shrink-0 rounded-xs bg-current ${colour}`} />
            {name}
            {pointed && <span className="text-muted tabular-nums">{exact(byDay.get(pointed) ?? 0)}</span>}
          </span>
        ))}
        {pointed && (
          <span className="ml-auto font-medium">
            {DAY.format(Date.parse(pointed))}: {exact(stacked(pointed))} {unit}
          </span>
        )}
      </figcaption>
    </figure>
  );
}
